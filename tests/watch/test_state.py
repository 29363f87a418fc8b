"""The state file: kills, races, damage, versions, and runs that must leave it alone."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from invented import DATA, day, traffic

from offbeat import InputError
from offbeat.watch import state

OUTAGE = traffic(130, factors={range(101, 104): 0.02})


def started(site, morning):
    arguments = [sys.executable, "-m", "offbeat", "watch", site.path, "--as-of", str(day(morning))]
    return subprocess.Popen(arguments, stdout=subprocess.DEVNULL)


def test_the_state_is_one_file_beside_the_monitors(site):
    (site.folder / ".offbeat.state-draft-0123").touch()
    site.given(OUTAGE).on(102)
    assert sorted(path.name for path in site.folder.iterdir()) == ["data.parquet", "offbeat.state", "offbeat.toml"]


def test_a_state_of_version_1_opens(site, service):
    """It was written on the morning of day 102, with an alert that was then accepted and a message not yet sent."""
    shutil.copy(DATA / "state" / "version_1.state", site.state)
    site.given(OUTAGE, top=f'notify = "{service.address}"')
    ((key, *rest),) = site.alerts(103, "key", "status", "accepted", "start")
    assert (key, rest) == ("f3d4ddfa", ["ongoing", True, day(101)])
    assert site.alerts(105, "key", "status") == [(key, "recovered")]
    assert [message["title"] for message in service.messages] == ["offbeat: 1 new", "offbeat: 1 recovered"]


DAMAGE = {
    "empty": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "text": lambda whole: b"{}\n",
    "header": lambda whole: bytes(16) + whole[16:],
    "one letter": lambda whole: whole.replace(b'"accepted":false', b'"accepted":true '),
    "zeros": lambda whole: whole[:4096] + bytes(len(whole) - 4096),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("options", [{}, {"ack": "any"}, {"dry_run": True}], ids=["run", "ack", "dry run"])
def test_a_damaged_state_is_refused_and_left_as_it_is(site, damage, options):
    site.given(OUTAGE).on(102)
    site.state.write_bytes(damaged := DAMAGE[damage](site.state.read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        site.on(103, **options)
    assert site.state.read_bytes() == damaged and len(list(site.folder.iterdir())) == 3


def test_a_newer_state_is_refused_and_left_as_it_is(site):
    site.given(OUTAGE).on(102)
    with closing(sqlite3.connect(site.state)) as database:
        database.executescript("pragma user_version = 2; alter table state rename to other")
    before = site.state.read_bytes()
    with pytest.raises(InputError, match="format 2, from a newer offbeat"):
        site.on(103)
    assert site.state.read_bytes() == before


def test_runs_at_once_send_one_message(site, service):
    site.given(OUTAGE, top=f'notify = "{service.address}"')
    assert [run.wait() for run in [started(site, 102) for _ in range(3)]] == [1, 1, 1]
    assert len(service.messages) == 1


def test_a_run_holds_the_lock_while_it_sends(site, service, monkeypatch):
    monkeypatch.setattr(state, "PATIENCE_SECONDS", 0)
    refusals = []

    def meanwhile():
        with pytest.raises(InputError) as refusal:
            site.on(102)
        refusals.append(str(refusal.value))

    service.on_message = meanwhile
    site.given(OUTAGE, top=f'notify = "{service.address}"').on(102)
    assert len(refusals) == 1 and "Another run" in refusals[0]


def test_a_kill_while_sending_loses_nothing(site, service):
    site.given(OUTAGE, top=f'notify = "{service.address}"')
    service.status, service.on_message = 503, lambda: run.kill()
    (run := started(site, 102)).wait()
    service.status, service.on_message = 200, lambda: None
    assert site.alerts(102) == site.alerts(102) == [("ongoing",)]
    assert [message["title"] for message in service.messages] == ["offbeat: 1 new"]


def test_a_kill_in_the_middle_of_a_write_leaves_the_earlier_state(site):
    site.given(OUTAGE).on(102)
    before = site.state.read_bytes()
    half_written = (
        "import os, sqlite3, sys; database = sqlite3.connect(sys.argv[1]); database.execute('pragma cache_size = 1'); "
        "database.execute('update state set document = hex(randomblob(999999))'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", half_written, site.state])
    assert site.state.read_bytes() != before
    assert site.alerts(103) == [("ongoing",)]


def test_an_earlier_morning_is_judged_alone_and_changes_nothing(site, service):
    site.given(OUTAGE, top=f'notify = "{service.address}"').news([102, 105])
    before, result = site.state.read_bytes(), site.on(103)
    assert result.alerts.select("status", "end").rows() == [("new", day(102))] and "no memory" in result.notes[0]
    assert (site.state.read_bytes(), len(service.messages)) == (before, 2)


def test_dry_runs_store_and_send_nothing(site, service):
    site.given(OUTAGE, top=f'notify = "{service.address}"')
    replay = site.on(110, replay=day(100))
    assert replay.alerts.select("morning", "status").rows() == [(day(102), "new"), (day(105), "recovered")]
    assert replay.monitors.rows() == [("site", 11, 2, 1, None)] and replay.passed
    assert site.on(102, dry_run=True).passed is False
    assert not site.state.exists() and service.messages == []
    site.on(102)
    before = site.state.read_bytes()
    assert site.on(105, dry_run=True).alerts["status"].to_list() == ["recovered"]
    assert site.state.read_bytes() == before
