"""A Parquet file that is too large to hold, dealt out by its keys into parts that can be held one at a time."""

import weakref
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import polars as pl
import polars.selectors as cs

from offbeat.reading.formats import PARQUET
from offbeat.reading.sources import File

PART_CELLS = 16_000_000
_BATCHES_PER_PART = 4


class Parts:
    """Rows with the same keys are in one part, in their order. The parts wait, compressed, in a file with no name."""

    def __init__(self, scan: pl.LazyFrame, keys: Sequence[int], height: int, count: int) -> None:
        self.height, self.count = height, count
        self._file = TemporaryFile()  # noqa: SIM115 (it lives as long as the parts do)
        weakref.finalize(self, self._file.close)
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)
        """Where each part's pieces start in the file, and their sizes."""
        part = pl.sum_horizontal(pl.nth(key).hash(key) % count for key in keys) % count
        scan = scan.with_columns(cs.string().cast(pl.Categorical))
        for batch in scan.collect_batches(chunk_size=height // count // _BATCHES_PER_PART + 1):
            # Text is stored as its codes, which keep their meaning while a column of their type exists.
            self._blank, numbers = batch.clear(), batch.select(part).to_series()
            for (number,), piece in batch.with_columns(cs.categorical().to_physical()).group_by(numbers.alias("\0")):
                packed = piece.write_ipc(None, compression="zstd").getvalue()
                self._pieces[number].append((self._file.tell(), self._file.write(packed)))

    @classmethod
    def of(cls, source: Any, keys: Sequence[str]) -> "Parts | None":
        """None unless the source is one large Parquet file that has these columns, and there is room on the disk."""
        with suppress(OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            if isinstance(source, str) and (path := Path(source)).is_file() and File("", path).read(4) == PARQUET:
                scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
                names, height = (
                    [name.casefold() for name in scan.collect_schema()],
                    scan.select(pl.len()).collect().item(),
                )
                if (count := height * len(names) // PART_CELLS + 1) > 2:
                    return cls(scan, [names.index(key.casefold()) for key in keys], height, count)
        return None

    def read(self, number: int) -> pl.DataFrame:
        if not self._pieces[number]:
            return self._blank
        found, kinds = pl.concat(starmap(self._piece, self._pieces[number]), rechunk=True), self._blank.dtypes
        return found.with_columns(pl.nth(i).cat.to(kind) for i, kind in enumerate(kinds) if kind == pl.Categorical)

    def _piece(self, start: int, size: int) -> pl.DataFrame:
        self._file.seek(start)
        return pl.read_ipc(self._file.read(size))
