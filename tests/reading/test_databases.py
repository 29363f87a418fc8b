"""SQLite and DuckDB files, open connections, and a real PostgreSQL on the loopback address."""

import gzip
import io
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pytest
import sqlalchemy
import sqlalchemy.orm

from offbeat import InputError
from offbeat.reading import connections, hide_secrets, is_source, read_file

DAILY = [
    "create table daily (day date, region text, orders integer, revenue decimal(9, 2))",
    "insert into daily values ('2025-01-07', '50%:a', null, 2.25), ('2025-01-06', 'uk', 5, 1.50)",
]
ROWS = [(date(2025, 1, 6), "uk", 5, 1.5), (date(2025, 1, 7), "50%:a", None, 2.25)]
QUERY = "-- the shop's days; all of them\nselect * from daily where region like '%' and region <> 'into;:x';"
PASSWORD = "s3cr@t/pw"
ESCAPED = "s3cr%40t%2Fpw"


def run(connection, statements):
    with closing(connection):
        for statement in statements:
            connection.execute(statement)
        connection.commit()


@pytest.fixture(params=[sqlite3, duckdb], ids=["sqlite", "duckdb"])
def driver(request):
    return request.param


@pytest.fixture
def shop(driver, tmp_path):
    path = tmp_path / "shop #1 50%.data"
    run(driver.connect(path), DAILY)
    return path


def test_a_file_is_told_by_its_content(shop):
    before = shop.read_bytes()
    for options in ({}, {"table": "DAILY"}, {"sql": QUERY}):
        assert read_file(shop, **options).table.rows() == ROWS
    assert read_file(io.BytesIO(gzip.compress(before))).table.rows() == ROWS
    assert (shop.read_bytes(), list(shop.parent.iterdir())) == (before, [shop])


def test_one_of_several_tables_must_be_named(driver, shop):
    run(driver.connect(shop), ['create table "odd"" name" as select 7 as n', "create view recent as select 8 as n"])
    assert read_file(shop, table='odd" name').table.rows() == [(7,)]
    assert read_file(shop, table="recent").table.rows() == [(8,)]
    for table in (None, "daily; drop table daily"):
        with pytest.raises(InputError, match=r"pick one of: 'daily', 'odd\" name', 'recent'"):
            read_file(shop, table=table)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("delete from daily", "only reads"),
        ("select 1; delete from daily", "only reads"),
        ("with x as (select 1) delete from daily", "only reads"),
        ("select nothing_here from daily", "The database says.*nothing_here"),
        ("select * from daily where orders > 99", "no rows"),
    ],
)
def test_queries_that_give_no_table(driver, shop, sql, message):
    with pytest.raises(InputError, match=message):
        read_file(shop, sql=sql)
    with closing(driver.connect(shop)) as connection:
        with pytest.raises(InputError, match=message):
            read_file(connection, sql=sql)
        assert read_file(connection, sql=QUERY).table.rows() == ROWS


def test_results_with_sums_and_repeated_names(shop):
    table = read_file(shop, sql="select sum(orders) as n, sum(revenue) as n from daily").table
    assert (table.schema, table.rows()) == ({"n": pl.Int64, "n_2": pl.Float64}, [(5, 3.75)])


def test_duckdbs_own_types():
    sql = "select timestamptz '2025-01-06 10:00:00Z' as t, interval 3 minute as stay, {'kind': 'phone'} as device"
    with duckdb.connect() as connection:
        rows = read_file(connection, sql=sql).table.to_dicts()
    assert rows == [{"t": datetime(2025, 1, 6, 10, tzinfo=UTC), "stay": 180, "device.kind": "phone"}]


def test_a_missing_file_is_never_created(tmp_path):
    for source in (tmp_path / "no.db", f"sqlite:///{tmp_path}/no.db", f"duckdb:///{tmp_path}/no.db"):
        with pytest.raises(InputError, match="no file"):
            read_file(source, sql="select 1")
    assert not list(tmp_path.iterdir())


def test_sqlalchemy_and_sqlite_urls(tmp_path):
    run(sqlite3.connect(tmp_path / "shop.db"), DAILY)
    url = f"sqlite:///{tmp_path}/shop.db"
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection, sqlalchemy.orm.Session(engine) as session:
        for source in (url, engine, connection, session):
            assert is_source(source)
            assert read_file(source, sql=QUERY).table.rows() == ROWS
        with pytest.raises(InputError, match="`sql=`"):
            read_file(connection)


def test_sql_is_only_for_databases():
    with pytest.raises(InputError, match="Leave out `sql=`"):
        read_file(io.StringIO("a\n1\n"), sql="select 1")


def test_absent_libraries_are_named_and_sqlite_needs_none(driver, shop, monkeypatch):
    for name in ("duckdb", "sqlalchemy"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(InputError, match=r"sqlalchemy.*offbeat\[watch\]"):
        read_file("postgresql://127.0.0.1/shop", sql="select 1")
    if driver is sqlite3:
        assert read_file(shop).table.rows() == ROWS
    else:
        with pytest.raises(InputError, match=r"duckdb.*offbeat\[watch\]"):
            read_file(shop)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def postgresql():
    """The URL of a server of our own."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if programs is None:
        pytest.skip("needs Debian's PostgreSQL in /usr/lib/postgresql")
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's own folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [programs.with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL, timeout=120)

        port = free_port()
        call("initdb", "-U", "ann", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "--pwfile=password", "-N")
        options = f"-h 127.0.0.1 -p {port} -k '' -c timezone=Europe/Berlin -c fsync=off"
        call("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            url = f"postgresql://ann:{ESCAPED}@127.0.0.1:{port}/postgres"
            run(psycopg.connect(url), [*DAILY, "create sequence tickets"])
            yield url
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")


def refusal(source, sql="select 1"):
    """The message, after a check that no error in its chain shows any part of the password."""
    with pytest.raises(InputError) as caught:
        read_file(source, sql=sql)
    error = caught.value
    while error:
        assert not any(piece in repr(error) for piece in ("s3cr", "t/pw", "t%2Fpw"))
        error = error.__cause__ or error.__context__
    return str(caught.value)


def test_postgresql_dates_decimals_and_nulls(postgresql):
    for url in (postgresql, postgresql.replace("postgresql:", "postgres:")):
        reading = read_file(url, sql=QUERY)
        assert (reading.table.rows(), reading.time) == (ROWS, "day")
        assert reading.table.dtypes == [pl.Date, pl.String, pl.Int64, pl.Float64]
        assert "s3cr" not in reading.name + " ".join(reading.notes)
    with psycopg.connect(postgresql, row_factory=psycopg.rows.dict_row) as connection:
        assert read_file(connection, sql=QUERY).table.rows() == ROWS
        assert not connection.closed


def test_postgresql_zones_and_other_types(postgresql):
    sql = """select at::timestamptz, at::timestamp as plain, 1 / 3.0 as third, 'NaN'::numeric as nan, null as empty,
        md5('a')::uuid as id, '{"a": {"b": 2}}'::jsonb as j, array[1, 2] as list
        from (values ('2025-03-30 00:30Z'), ('2025-03-30 01:30Z')) as t (at)"""
    table = read_file(postgresql, sql=sql).table
    assert [time.isoformat() for time in table["at"]] == ["2025-03-30T01:30:00+01:00", "2025-03-30T03:30:00+02:00"]
    assert table["at"][0] == datetime(2025, 3, 30, 0, 30, tzinfo=UTC)
    assert table.select("plain", "third", "empty", "j.a.b").row(0) == (datetime(2025, 3, 30, 0, 30), 1 / 3, None, 2)
    assert table["id"][0] == "0cc175b9-c0f1-b6a8-31c3-99e269772661"


def test_postgresql_is_read_only(postgresql):
    assert "read-only" in refusal(postgresql, "select nextval('tickets')")


def test_postgresql_with_nothing_to_give(postgresql):
    assert "no rows" in refusal(postgresql, "select * from daily where false")
    assert 'relation "lost" does not exist' in refusal(postgresql, "select * from lost")
    assert "`sql=`" in refusal(postgresql, None)


def test_postgresql_refuses_a_login(postgresql):
    assert "password authentication failed" in refusal(postgresql.replace(ESCAPED, ESCAPED + "x"))


def test_a_server_that_is_down_or_silent(monkeypatch):
    assert "refused" in refusal(f"postgresql://ann:{ESCAPED}@127.0.0.1:{free_port()}/shop")
    monkeypatch.setitem(connections._TIMEOUTS["psycopg"], "connect_timeout", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "timeout" in refusal(f"postgresql://ann@127.0.0.1:{silent.getsockname()[1]}/shop?password={ESCAPED}")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"postgresql://ann:{PASSWORD}@127.0.0.1/shop", "%40"),
        (f"postgresql://ann:{ESCAPED}@127.0.0.1:port/shop", "not like"),
        (f"nosuchbase://ann:{ESCAPED}@127.0.0.1/shop", "No driver"),
        (f"host=127.0.0.1 password={PASSWORD}", "no file"),
        (f"ann:{PASSWORD}@127.0.0.1/shop", "no file"),
        (f"postgresql:/ann:{PASSWORD}@127.0.0.1/shop", "no file"),
        (f"https://127.0.0.1/export.csv?token={ESCAPED}", "never uses the network"),
        ([f"postgresql://ann:{ESCAPED}@127.0.0.1/shop", "a.csv"], "no file"),
    ],
)
def test_a_mistyped_address_keeps_its_secret(source, message):
    assert message in refusal(source)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann@db:5432/shop?sslmode=require", "postgresql://***@db:5432/shop?sslmode=require"),
        ("mysql+pymysql://ann:a@b/c?d#e@db/shop", "mysql+pymysql://ann:***@db/shop"),
        ("postgresql://db/shop?password=a@b&port=1", "postgresql://db/shop?password=***&port=1"),
        ("mssql+pyodbc:///?odbc_connect=PWD%3Dx", "mssql+pyodbc:///?odbc_connect=***"),
        ("https://hooks.example/services/T1/B2?x=y", "https://hooks.example/***"),
        ("tgram://123:abc/456", "tgram://***"),
        ("exports/shop.csv", "exports/shop.csv"),
        ("exports/keyword=tea/a.csv", "exports/keyword=tea/a.csv"),
    ],
)
def test_hide_secrets(url, shown):
    assert hide_secrets(url) == shown
