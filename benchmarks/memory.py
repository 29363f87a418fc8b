"""Peak memory of the command on large Parquet files."""

import sys
import time

from benchmarks.measure import command, duration, print_table, process

FILES = {"100,000 × 365": 100_000, "274,000 × 365": 274_000}


def main(folder):
    def rows():
        for name, series in FILES.items():
            # Written by another process, whose memory then has no part in the measurement.
            process("-m", __name__, series, path := folder / "big.parquet")
            began = time.perf_counter()
            peak = command("scan", path, "--by", "page", "--output", folder / "incidents.csv")
            yield name, f"{series * 365:,}", duration(time.perf_counter() - began), f"{peak / 1e9:.2f} GB"

    print_table(["`offbeat scan big.parquet --by page`, date order", "rows", "time", "peak memory"], rows())


if __name__ == "__main__":
    from benchmarks.tables import pages

    pages(int(sys.argv[1]), order="date").write_parquet(sys.argv[2])
