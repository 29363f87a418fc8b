import inspect
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from invented import DATA, EXAMPLES, stacked, traffic

import offbeat
from offbeat.cli import main, output
from offbeat.cli.arguments import COMMANDS

SESSIONS = str(EXAMPLES / "sessions.csv")
COMMAND = [sys.executable, "-m", "offbeat"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    traffic(factors={139: 0}).write_csv("down.csv")
    traffic().write_csv("quiet.csv")
    return lambda *arguments: (main(arguments), *capsys.readouterr())


def test_a_bare_file_is_scanned_in_plain_words(run):
    status, out, err = run(str(EXAMPLES / "search_console.csv"))
    assert status == 0 and "higher on 16 Apr 2025" in out
    assert max(map(len, out.splitlines())) <= 80 and "Note:" in err and "Note:" not in out


def test_compare_serves_scripts(run):
    assert pl.read_csv(io.StringIO(run("compare", SESSIONS, "--format", "csv", "--all")[1])).height == 365
    answer = json.loads(run("compare", SESSIONS, "--format", "json", "--methods", "esd,hampel")[1])
    assert list(answer) == ["outliers", "notes"] and answer["outliers"][0]["esd"] is True


def test_check_has_three_statuses(run, monkeypatch):
    Path("events.csv").write_text("date,name\n2024-05-19,Migration\n")
    assert run("check", "quiet.csv")[0] == run("check", "down.csv", "--events", "events.csv")[0] == 0
    status, out, _ = run("check", "down.csv", "--format", "json")
    assert status == 1 and json.loads(out)["incidents"][0]["start"] == "2024-05-19"
    assert run("check", "quiet.csv", "--max-age", "2d")[0] == 2
    monkeypatch.setattr("offbeat.verbs.check.find", lambda *_: 1 / 0)
    assert run("check", "down.csv")[0] == 2


def test_explain_names_the_segment(run):
    stacked(a=traffic(factors={139: 0.2}), b=traffic(seed=1)).write_parquet("site.parquet")
    causes = json.loads(run("explain", "site.parquet", "--start", "2024-05-19", "--format", "json")[1])["causes"]
    assert [cause["page"] for cause in causes] == ["a"]


@pytest.mark.parametrize("name", ["clean.csv", "clean.parquet"])
def test_clean_writes_the_whole_table(run, name):
    assert run("clean", "down.csv", "--ids", "1", "--output", name)[:2] == (0, "")
    cleaned = offbeat.read(name)
    assert cleaned.height == 140 and cleaned["visits"][-1] > 500 and cleaned["visits_original"][-1] == 0


@pytest.mark.parametrize("source", ["down.csv", "./down.csv", "d*.csv", "."])
@pytest.mark.parametrize("flag", ["--output", "--html"])
def test_the_input_is_never_overwritten(run, source, flag):
    before = Path("down.csv").read_bytes()
    status, _, err = run("clean", source, flag, "down.csv")
    assert status == 2 and "overwrite" in err and Path("down.csv").read_bytes() == before


def test_none_of_several_inputs_is_overwritten(run):
    Path("shop.db").write_bytes(b"")
    for sources, target in (["quiet.csv", "down.csv"], "down.csv"), (["sqlite:///shop.db"], "shop.db"):
        status, _, err = run("clean", *sources, "--output", target)
        assert status == 2 and "overwrite" in err


def test_files_may_stand_among_the_flags(run):
    assert run("check", "quiet.csv", "--value", "visits", "down.csv")[0] == 1
    assert "alone" in run("check", "quiet.csv", "-")[2] and "'other'" in run("check", "quiet.csv", "other")[2]


@pytest.mark.parametrize("flags", [["--no-time"], ["--time=False"]])
def test_the_rows_can_be_a_list(run, flags):
    assert json.loads(run("down.csv", *flags, "--format", "json", "--all")[1])["points"][-1]["time"] == 139


def test_a_metric_can_be_overruled(run):
    assert "'visits' averaged" in run("quiet.csv", "--every", "W", "--treat", "visits=average")[2]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("redirect", "statuses"),
    [("2>/dev/full", [0, 1, 2]), ("2>&-", [0, 1, 2]), (">&-", [2, 2, 2]), (">/dev/full 2>&1", [2, 2, 2])],
)
def test_broken_streams_neither_make_nor_hide_an_incident(run, redirect, statuses):
    for name, status in zip(["quiet.csv", "down.csv", "nowhere.csv"], statuses, strict=True):
        done = subprocess.run(["sh", "-c", f'"$@" {redirect}', "sh", *COMMAND, "check", name], capture_output=True)
        assert done.returncode == status and b"Note" not in done.stdout


def test_a_library_that_exits_is_a_failure(run, monkeypatch):
    for code in 1, "Goodbye":
        monkeypatch.setattr("offbeat.cli.commands.write", lambda *_, code=code: sys.exit(code))
        assert run("check", "quiet.csv")[0] == 2


@pytest.mark.skipif(os.name != "posix", reason="calls the C library")
def test_native_code_that_exits_is_a_failure(run):
    script = "import ctypes, offbeat.cli as cli; cli.parse = lambda _: ctypes.CDLL(None).exit(1); cli.program()"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 2


def test_a_report_and_a_chart_are_written(run):
    assert run("down.csv", "--html", "report.html", "--plot", "chart.svg")[0] == 0
    assert "19 May 2024" in Path("report.html").read_text("utf-8") and Path("chart.svg").read_text("utf-8").startswith(
        "<svg"
    )


def test_read_prints_the_tidy_table(run):
    status, out, err = run("read", str(DATA / "exports" / "gsc_performance.zip"), "--format", "csv")
    assert (
        status == 0 and out.startswith("Date,Clicks,Impressions,CTR,Position\n2025-09-01,683,") and "Chart.csv" in err
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.csv"], "nowhere.csv"),
        (["quiet.csv", "--value", "clicks"], "'date', 'visits'"),
        (["quiet.csv", "--every", "fortnight"], "--every takes"),
        (["quiet.csv", "--colour"], "--colour"),
        (["quiet.csv", "--output", "no/such/folder.csv"], "Cannot write"),
        (["quiet.csv", "--plot", "chart.bmp"], "PNG"),
        (["explain", "quiet.csv"], "--start"),
        ([str(DATA / "exports" / "bad_ambiguous_dates.csv")], "--dayfirst"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, arguments, words):
    status, out, err = run(*arguments)
    assert (status, out) == (2, "") and words.lower() in err.splitlines()[-1].lower() and "Traceback" not in err


def test_ctrl_c_leaves_no_file(run, monkeypatch):
    def interrupted(_, stream):
        stream.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr("offbeat.report.export.write_csv", interrupted)
    assert run("quiet.csv", "--output", "out.csv")[0] == 130
    assert sorted(path.name for path in Path().iterdir()) == ["down.csv", "quiet.csv"]


def test_progress_shows_only_on_a_terminal(run, monkeypatch):
    stacked(a=traffic(), b=traffic(50), c=traffic(30)).write_csv("three.csv")
    monkeypatch.setattr(output, "PATIENCE_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    assert "Working" not in run("three.csv", "--by", "page")[2]
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Working" in run("three.csv", "--by", "page")[2]


@pytest.mark.parametrize("verb", COMMANDS)
def test_help_has_examples_and_every_keyword(run, verb):
    status, out, _ = run(verb, "--help")
    assert status == 0 and f"examples:\n  offbeat {verb} " in out
    keywords = list(inspect.signature(getattr(offbeat, "scan" if verb == "clean" else verb)).parameters)[1:]
    assert [name for name in keywords if name != "options" and f"--{name.replace('_', '-')}" not in out] == []


def test_version(run):
    assert run("--version")[:2] == (0, f"offbeat {offbeat.__version__}\n")


def test_standard_input_and_a_terminal_that_is_not_utf8():
    text = traffic(factors={9: 5}).rename({"visits": "訪問"}).write_csv().encode()
    done = subprocess.run(
        [*COMMAND, "-"], input=text, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0 and b"spike  ?? " in done.stdout


def test_a_closed_pipe_ends_quietly():
    with subprocess.Popen([*COMMAND, "read", SESSIONS], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, "read", SESSIONS], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (
        done.returncode == 2 and done.stderr == "offbeat: Cannot write to standard output: No space left on device.\n"
    )


def test_a_small_run_imports_nothing_heavy():
    script = f"import sys, offbeat.cli; offbeat.cli.main([{SESSIONS!r}]); print(*sys.modules)"
    loaded = set(subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split())
    assert "offbeat.model" in loaded
    assert not loaded & {"pandas", "pyarrow", "altair", "holidays", "fastexcel", "babel", "jinja2", "scipy.stats"}
