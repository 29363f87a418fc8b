"""The access logs of Nginx and Apache, in the common and the combined format."""

import polars as pl

from offbeat.reading.cells import RawTable
from offbeat.reading.dates.times import zoned

_STAMP = len("06/Jan/2025:00:00:01 +0000] ")
_LONGEST_LINE = 100_000
_FIELDS = ("start", "request", "reply", "referrer", "gap", "agent", "rest")
"""What lies between a line's quotes: host - user [time] "request" status bytes "referrer" "agent"."""


def log_table(data: bytes) -> RawTable:
    """One row for each request. The path has no query string, and the visitor's address is left behind."""
    if b"\n" not in data[:_LONGEST_LINE]:
        data = data.replace(b"\r", b"\n")
    # Splitting at quotes is several times as fast as matching a pattern. Nginx writes a quote in a field as \x22.
    if b'\\"' in data:
        data = data.replace(b"\\\\", b"\\x5C").replace(b'\\"', b"\\x22")
    fields = pl.scan_csv(
        '"'.join(_FIELDS).encode() + b"\n" + data,
        separator='"',
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
    )
    stamp, reply = pl.col("start").str.tail(_STAMP), pl.col("reply").str.strip_chars().str.split_exact(" ", 1)
    size = reply.struct[1]
    target = pl.col("request").str.split_exact(" ", 1).struct[1]
    offset = stamp.str.slice(21, 5).cast(pl.Int32, strict=False)
    query = fields.select(
        time=stamp.str.head(20).str.to_datetime("%d/%b/%Y:%H:%M:%S", time_unit="us", strict=False),
        path=target.str.split_exact("?", 1).struct[0],
        status=reply.struct[0].cast(pl.Int64, strict=False),
        bytes=pl.when(size == "-").then(0).otherwise(size.cast(pl.Int64, strict=False)),
        referrer=pl.when(pl.col("referrer") != "-").then("referrer"),
        agent=pl.when(pl.col("agent") != "-").then("agent"),
        offset=(offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)).cast(pl.Int64),
        is_blank=pl.col("start").is_null() & pl.col("request").is_null(),
    )
    rows = query.with_row_index("line", 1).collect(engine="streaming")
    is_whole = pl.all_horizontal(pl.col("time", "status", "bytes", "offset").is_not_null())
    malformed = rows.filter(~is_whole & ~pl.col("is_blank"))["line"]
    rows = rows.filter(is_whole)
    cells = rows.drop("line", "offset", "is_blank").with_columns(time=zoned(rows["time"], rows["offset"]))
    count = f"{len(malformed):,} malformed line{'s' * (len(malformed) > 1)}"
    notes = (f"Left out {count} of the log, the first at line {malformed[0]}.",) if len(malformed) else ()
    return RawTable(cells, rows["line"], has_types=True, is_log=True, notes=notes)
