"""Databases that are reached by a URL, or through a connection that the user has opened."""

import re
from typing import Any

import polars as pl

from offbeat.errors import InputError
from offbeat.reading.cells import RawTable
from offbeat.reading.databases import check_query, fetch, library, reason, result_table, rows_of
from offbeat.reading.redaction import hide_secrets

CONNECT_SECONDS = 10
# The probes notice, in about a minute, a server that dies in the middle of a query.
_POSTGRESQL = {"keepalives_idle": 30, "keepalives_interval": 10, "keepalives_count": 3}
_TIMEOUTS = {
    "psycopg": {"connect_timeout": CONNECT_SECONDS} | _POSTGRESQL,
    "psycopg2": {"connect_timeout": CONNECT_SECONDS} | _POSTGRESQL,
    "mysqldb": {"connect_timeout": CONNECT_SECONDS},
    "pymysql": {"connect_timeout": CONNECT_SECONDS},
    "pg8000": {"timeout": CONNECT_SECONDS},
    "pyodbc": {"timeout": CONNECT_SECONDS},
}
"""By driver, the arguments that make it give up on a dead server. The URL's own come first."""


def queried_table(source: Any, sql: str | None) -> RawTable:
    """The result of a query. No error that leaves here holds a secret, or is chained to one that does."""
    url = source if isinstance(source, str) else ""
    if re.match("(?i)(https?|s?ftps?|s3|gs)://", url):
        raise InputError("This is a URL, and offbeat never uses the network for files. Download it and name the copy.")
    if sql is None:
        raise InputError('Say what to read from the database with `sql=`, as in "select day, orders from daily".')
    check_query(sql)
    try:
        return result_table(_from_url(url, sql) if url else _from_connection(source, sql))
    except InputError as error:
        message = str(error)
    except Exception as error:
        message = f"The database says: {hide_secrets(url, reason(getattr(error, 'orig', None) or error))}"
    raise InputError(message)


def _from_url(url: str, sql: str) -> pl.DataFrame:
    sqlalchemy = library("sqlalchemy")
    unescaped = "The URL is not like postgresql://user:password@host:port/name. In a password, write @ as %40."
    try:
        address = sqlalchemy.make_url(re.sub(r"^postgres(ql)?://", "postgresql+psycopg://", url))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(unescaped) from None
    # Or the rest of the password would be looked up as the name of a host.
    if re.search(r"^[^:]*://[^:/]*:[^@]*@[^@]*@", re.sub(r"\?[\w.-]+=.*", "", url)):
        raise InputError(unescaped)
    if address.get_backend_name() in ("sqlite", "duckdb"):
        raise InputError("Name a SQLite or DuckDB database by the path of its file.")
    try:
        timeouts = _TIMEOUTS.get(address.get_driver_name(), {})
        arguments = {name: value for name, value in timeouts.items() if name not in address.query}
        engine = sqlalchemy.create_engine(address, connect_args=arguments, poolclass=sqlalchemy.NullPool)
    except sqlalchemy.exc.NoSuchModuleError:
        raise InputError(
            f"No driver for {address.drivername!r} is installed. Install its SQLAlchemy dialect."
        ) from None
    except ImportError as error:
        extra = '"offbeat[watch]"' if address.get_driver_name() == "psycopg" else error.name
        raise InputError(f"This database needs the driver {error.name}. Run: pip install {extra}") from None
    return _from_connection(engine, sql)


def _from_connection(connection: Any, sql: str) -> pl.DataFrame:
    if hasattr(connection, "raw_connection"):
        # Closing the connection rolls back whatever a database with no read-only mode may have done.
        with connection.connect() as opened:
            if opened.dialect.name == "postgresql":
                opened.execution_options(postgresql_readonly=True)
            elif opened.dialect.name in ("mysql", "mariadb"):
                opened.exec_driver_sql("start transaction read only")
            return _from_connection(opened, sql)
    if hasattr(connection, "get_bind"):
        connection = connection.connection()
    if not hasattr(connection, "exec_driver_sql"):
        return fetch(connection, sql)
    # With no parameters, a % or a colon in the query is only text.
    with connection.exec_driver_sql(sql, execution_options={"no_parameters": True}) as result:
        return rows_of(result, list(result.keys()))
