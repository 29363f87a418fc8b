"""Peak memory of the command on large and awkward files."""

import sys
import time

from benchmarks.measure import command, duration, print_table, process

SCAN = ("scan", "--by", "page")
JOBS = {
    "`scan --by page`, Parquet, 36.5 million rows in date order": (SCAN, "parquet", 100_000, "date"),
    "the same rows, shuffled": (SCAN, "parquet", 100_000, "shuffled"),
    "`scan --by page`, Parquet, 100 million rows in date order": (SCAN, "parquet", 274_000, "date"),
    "`read`, 59 MB of nested JSON": (("read",), "json", 1400),
    "`read`, a small workbook with one cell in its last row and column": (("read",), "xlsx"),
}


def main(folder):
    def rows():
        for name, ((verb, *flags), kind, *shape) in JOBS.items():
            # Written by another process, whose memory then has no part in the measurement.
            process("-m", __name__, path := folder / f"big.{kind}", *shape)
            began = time.perf_counter()
            peak = command(verb, path, *flags, "--output", folder / "output.csv", may_refuse=kind == "xlsx")
            yield name, duration(time.perf_counter() - began), f"{peak / 1e9:.2f} GB"

    print_table(["command", "time", "peak memory"], rows())


def write(path, series=1, order="key"):
    import xlsxwriter

    from benchmarks import tables

    if path.endswith("parquet"):
        tables.pages(int(series), order=order).write_parquet(path)
    elif path.endswith("json"):
        tables.nested(int(series)).write_json(path)
    else:
        with xlsxwriter.Workbook(path) as book:
            tables.pages(1).write_excel(book, sheet := book.add_worksheet())
            sheet.write("XFD1048576", "x")


if __name__ == "__main__":
    write(*sys.argv[1:])
