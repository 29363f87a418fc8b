"""The access logs of Nginx and Apache."""

import gzip
import io
from datetime import UTC, datetime, timedelta, timezone

import pytest

from offbeat import InputError
from offbeat.reading import read_file, read_files

START = datetime(2025, 1, 6, 23, 59, 50, tzinfo=UTC)


def line(second=0, request="GET /a HTTP/1.1", reply="200 512", rest=' "-" "curl/8"', zone=UTC):
    time = (START + timedelta(seconds=second)).astimezone(zone)
    return f'192.0.2.1 - - [{time:%d/%b/%Y:%H:%M:%S %z}] "{request}" {reply}{rest}\n'


def read(text):
    return read_file(io.BytesIO(text.encode("latin-1")))


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (line(), ("/a", 200, 512, None, "curl/8")),
        (line(rest=""), ("/a", 200, 512, None, None)),
        (line(rest="").replace("\n", "\r\n"), ("/a", 200, 512, None, None)),
        (line(reply="304 -", rest=' "https://example.com/" "A B"'), ("/a", 304, 0, "https://example.com/", "A B")),
        (line(request="GET /find?q=a&token=b HTTP/2.0"), ("/find", 200, 512, None, "curl/8")),
        (line(request="-", reply="408 0"), (None, 408, 0, None, "curl/8")),
        (line(request='GET /\\"x HTTP/1.1', rest=' "-" "a\\\\"'), ("/\\x22x", 200, 512, None, "a\\x5C")),
        (line(rest=' "-" "caf\xe9" "203.0.113.9" 0.004'), ("/a", 200, 512, None, "caf\ufffd")),
        ("shop.example:443 " + line().replace("192.0.2.1 - -", "::1 - ann lee"), ("/a", 200, 512, None, "curl/8")),
    ],
)
def test_fields(text, row):
    reading = read(text)
    assert reading.table.columns == ["time", "path", "status", "bytes", "referrer", "agent"]
    assert (reading.table.rows(), reading.time, reading.is_log, reading.notes) == ([(START, *row)], "time", True, ())


def test_lines_that_end_as_on_an_old_mac():
    assert read((line() + line(1)).replace("\n", "\r")).table.height == 2


def test_malformed_lines_are_counted():
    reading = read('cut off" 200\n' + line(2) + "\n" + line(1) + 'a " b " c\n' + line(0) + line(3)[:50])
    assert reading.table["time"].to_list() == [START + timedelta(seconds=second) for second in range(3)]
    assert reading.notes == ("Left out 3 malformed lines of the log, the first at line 1.",)
    assert reading.where(0) == "line 6"


@pytest.mark.parametrize("hours", [2, -3.5])
def test_the_logs_own_clock_is_kept(hours):
    zone = timezone(timedelta(hours=hours))
    assert read(line(zone=zone)).table["time"][0].isoformat() == START.astimezone(zone).isoformat()


def test_rotated_logs_are_one_table_and_their_lines_may_repeat(tmp_path):
    (tmp_path / "access.log.2.gz").write_bytes(gzip.compress((line(0) * 2 + line(5)).encode()))
    (tmp_path / "access.log.1").write_text(line(5) + line(4) + line(9) * 3)
    (tmp_path / "access.log").write_text(line(9) * 2 + line(12))
    (tmp_path / "access.log-20250101").write_text("")
    (tmp_path / "error.log").write_text('2025/01/06 10:00:00 [error] 7#7: *1 open() "/a" failed, client: ::1\n' * 9)
    [reading] = read_files(tmp_path)
    assert (reading.table.height, reading.is_log) == (11, True)
    assert "error.log" in " ".join(reading.notes) and "access.log-20250101" in " ".join(reading.notes)


def test_a_log_that_was_copied_while_it_grew_counts_once(tmp_path):
    lines = [line(second // 2) for second in range(100)]
    (tmp_path / "access.log").write_text("".join(lines[:61]))
    (tmp_path / "access.log.1").write_text("".join(lines))
    assert read_file(tmp_path).table.height == 100


def test_logs_from_winter_and_summer_keep_their_clocks(tmp_path):
    (tmp_path / "access.log.1").write_text(line(zone=timezone(timedelta(hours=1))))
    (tmp_path / "access.log").write_text(line(180 * 86_400, zone=timezone(timedelta(hours=2))))
    assert [f"{time:%H:%M%z}" for time in read_file(tmp_path).table["time"]] == ["00:59+0100", "01:59+0200"]


def test_the_logs_of_two_sites_are_apart(tmp_path):
    for site, first in (("shop", 0), ("blog", 1)):
        (tmp_path / f"{site}.log.1").write_text("".join(map(line, range(first, 50, 2))))
        (tmp_path / f"{site}.log").write_text("".join(map(line, range(50 + first, 100, 2))))
    assert [(reading.name, reading.table.height) for reading in read_files(tmp_path)] == [("blog", 50), ("shop", 50)]


def test_a_damaged_log_is_an_error(tmp_path):
    (tmp_path / "access.log").write_text(line())
    (tmp_path / "access.log.2.gz").write_bytes(gzip.compress(line().encode())[:-20])
    with pytest.raises(InputError, match=r"access\.log\.2\.gz"):
        read_files(tmp_path)
