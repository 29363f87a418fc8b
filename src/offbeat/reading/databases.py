"""SQLite and DuckDB files, opened for reading only, and what all databases share: the query and its rows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.cells import Hints, RawTable, masked, unmasked
from offbeat.reading.names import distinct_names, listing
from offbeat.reading.nesting import flattened
from offbeat.reading.numbers import whole_if_possible
from offbeat.reading.sources import File

_BATCH = 100_000
_QUOTED = r"""(?s)--[^\n]*|/\*.*?\*/|\b[eE]'(?:[^'\\]|\\.)*'|'[^']*'|"[^"]*"|`[^`]*`|\$(\w*)\$.*?\$\1\$"""
_READS = r"(?i)[\s(]*(select|with|from|values|table|pivot|unpivot)\b[^;]*[;\s]*"
_WRITES = r"(?i)\b(into|delete\s+from|update\s+\S+\s+set)\b"
_TABLES = {
    "sqlite": "select 'main', name, type = 'table' from sqlite_master "
    "where type in ('table', 'view') and name not glob 'sqlite_*'",
    "duckdb": "select table_schema, table_name, table_type = 'BASE TABLE' from information_schema.tables",
}


def check_query(sql: str) -> None:
    """Catch a statement that would write. Where offbeat opens the database, that is read-only as well."""
    bare = re.sub(_QUOTED, lambda found: " " if found[0][0] in "-/" else "_", sql)
    if not re.fullmatch(_READS, bare) or re.search(_WRITES, bare):
        raise InputError("offbeat only reads, so `sql=` must be a single query that starts with SELECT or WITH.")


def library(name: str) -> ModuleType:
    """A library of the extra `watch`."""
    try:
        return import_module(name)
    except ImportError:
        raise InputError(f'This database needs the package {name}. Run: pip install "offbeat[watch]"') from None


def database_table(file: File, kind: str, hints: Hints) -> RawTable:
    """The result of the user's query, or the table that they named, or the only one."""
    if hints.sql is not None:
        check_query(hints.sql)
    with _on_disk(file) as path:
        driver = import_module("sqlite3") if kind == "sqlite" else library("duckdb")
        try:
            with closing(_connect(driver, path)) as connection:
                name, sql = ("", hints.sql) if hints.sql else _whole_table(connection, kind, hints.table)
                return result_table(fetch(connection, sql), name)
        except driver.Error as error:
            raise InputError(f"The database says: {reason(error)}") from None


def fetch(connection: Any, sql: str) -> pl.DataFrame:
    """Run a query on a connection of DuckDB or of any driver that follows Python's DB-API."""
    if type(connection).__module__.lstrip("_").startswith("duckdb"):
        result = connection.sql(sql)
        # Named by position, since two columns of a result may share a name.
        # Polars cannot take an interval, so that becomes seconds.
        forms = ("epoch(#{0}) as c{0}" if str(kind) == "INTERVAL" else "#{0} as c{0}" for kind in result.types)
        places = ", ".join(form.format(place) for place, form in enumerate(forms, 1))
        return _named(pl.DataFrame(result.project(places)).get_columns(), result.columns)
    with closing(connection.cursor()) as cursor:
        cursor.execute(sql)
        return rows_of(cursor, [column[0] for column in cursor.description])


def rows_of(cursor: Any, names: Sequence[str]) -> pl.DataFrame:
    batches = []
    while rows := cursor.fetchmany(_BATCH):
        rows = [tuple(row.values()) for row in rows] if isinstance(rows[0], Mapping) else rows
        batches.append(_named(list(map(_column, zip(*rows, strict=True))), names))
    return pl.concat(batches, how="vertical_relaxed") if batches else pl.DataFrame()


def result_table(frame: pl.DataFrame, name: str = "") -> RawTable:
    if frame.is_empty():
        raise InputError(f"The table {name!r} has no rows." if name else "The query returned no rows. Check `sql=`.")
    columns = {
        unmasked(column.name): whole_if_possible(column.cast(pl.Float64)) if column.dtype == pl.Decimal else column
        for column in flattened(frame)
    }
    return RawTable(pl.DataFrame(columns), member=name, has_types=True)


def reason(error: BaseException) -> str:
    """A driver's message on one line, without the query that it quotes."""
    return " ".join(re.split(r"\n\s*LINE \d", str(error))[0].split())


def _named(columns: list[pl.Series], names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(map(masked, distinct_names(names)), columns, strict=True)))


def _column(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if Decimal in kinds:
        numbers = pl.Series([None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
        return whole_if_possible(numbers)
    if len(kinds) < 2 or kinds == {int, float}:
        try:
            if (column := pl.Series(cells, strict=False)).dtype != pl.Object:
                return column
        except (TypeError, ValueError, pl.exceptions.PolarsError):
            pass
    # UUIDs, and SQLite's columns of mixed types, go through text and are typed as a file's cells are.
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


@contextmanager
def _on_disk(file: File) -> Iterator[Path]:
    if isinstance(file.data, Path):
        yield file.data
        return
    with TemporaryDirectory() as folder:
        Path(folder, "database").write_bytes(file.data)
        yield Path(folder, "database")


def _connect(driver: Any, path: Path) -> Any:
    if driver.__name__ == "sqlite3":
        return driver.connect(f"{path.as_uri()}?mode=ro", uri=True)
    # Left to itself, DuckDB downloads the extensions that a query needs.
    return driver.connect(path, read_only=True, config={"autoinstall_known_extensions": False})


def _whole_table(connection: Any, kind: str, wanted: str | None) -> tuple[str, str]:
    """A table's name and the query for all of it. The query holds the catalogue's spelling, never the user's."""
    rows = sorted(connection.execute(_TABLES[kind]).fetchall())
    places = {name if schema == "main" else f"{schema}.{name}": (schema, name, stored) for schema, name, stored in rows}
    if not places:
        raise InputError("The database has no tables.")
    if wanted is None:
        found = [label for label, (_, _, stored) in places.items() if stored] or list(places)
    else:
        spellings = {label: (label.casefold(), name.casefold()) for label, (_, name, _) in places.items()}
        found = [wanted] if wanted in places else [label for label in places if wanted.casefold() in spellings[label]]
    if len(found) != 1:
        cause = "The database has several tables" if wanted is None else f"There is no table {wanted!r}"
        raise InputError(f"{cause}. Write a query with `sql=`, or with `table=` pick one of: {listing(list(places))}.")
    return found[0], "select * from " + ".".join('"' + part.replace('"', '""') + '"' for part in places[found[0]][:2])
