"""Messages: once to each address, as text, and with no secret left behind."""

import json
import logging
import smtplib
import socket
from email import message_from_string, policy
from unittest.mock import MagicMock

import pytest
import requests
from invented import day, stacked, traffic
from monitored import chat

from offbeat.cli import main

OUTAGE = traffic(130, factors={range(101, 104): 0.02})
TOKEN = "Zx9SecretToken42"


def titles(service):
    return [message["title"].removeprefix("offbeat: ") for message in service.messages]


def test_each_address_gets_each_piece_of_news_once(site, service):
    with chat() as other:
        site.given(OUTAGE, top=f'notify = ["{service.address}", "{other.address}"]')
        service.status = 503
        for morning in (102, 103):
            result = site.on(morning)
            assert result.passed is None and "address 1" in result.failures[0] and "503" in result.failures[0]
        service.status = 200
        assert [site.on(morning).passed for morning in (105, 105, 106)] == [True] * 3
    assert (titles(service), titles(other)) == (["1 new, 1 recovered"], ["1 new", "1 recovered"])


def test_news_waits_for_an_address_to_be_mended(site, service):
    assert "does not understand" in site.given(OUTAGE, top='notify = "slak://a"').on(102).failures[0]
    site.given(OUTAGE, top=f'notify = "{service.address}"').on(103)
    assert titles(service) == ["1 new"]


def test_an_address_is_checked_on_quiet_days_too(site):
    (failure,) = site.given(OUTAGE, top='notify = "${NO_SUCH_URL}"').on(100).failures
    assert "NO_SUCH_URL is not set" in failure


def test_a_monitor_may_have_its_own_address(site, service):
    with chat() as other:
        site.given(OUTAGE, f'notify = "{other.address}"', top=f'notify = "{service.address}"').on(102)
    assert (titles(service), titles(other)) == ([], ["1 new"])


def test_a_broken_monitor_is_told_once_and_hides_nothing(site, service):
    site.given(OUTAGE, top=f'notify = "{service.address}"').on(100)
    (site.folder / "data.parquet").unlink()
    assert [site.on(morning).passed for morning in (101, 103, 105)] == [None] * 3
    site.holds(OUTAGE)
    site.on(106)
    assert titles(service) == ["1 failed", "1 new, 1 working again"]


def test_much_news_makes_one_short_message(site, service):
    table = stacked(**{f"/page-{number}": traffic(102, number, factors={101: 0}) for number in range(40)})
    site.given(table, 'by = "page"', top=f'notify = "{service.address}"').on(102)
    (message,) = service.messages
    assert message["title"] == "offbeat: 40 new" and message["message"].endswith("And 30 more, of site.")


def test_without_an_address_no_socket_is_opened(site, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    assert site.given(OUTAGE).alerts(102) == [("new",)]


LABEL = "@everyone <!channel> <at>ann</at> <b>x</b> [a](http://b.example) *c*\n# d"


@pytest.fixture
def sent(site, monkeypatch):
    """What Apprise would put on the wire for an address. No request leaves the process."""

    def wire(address):
        post = MagicMock(return_value=MagicMock(status_code=200, content=b"ok", text="ok", headers={}))
        monkeypatch.setattr(socket, "socket", None)
        monkeypatch.setattr(requests.Session, "request", post)
        monkeypatch.setattr(smtplib, "SMTP", smtp := MagicMock())
        smtp.return_value.sendmail.return_value = {}
        assert site.given(stacked(**{LABEL: OUTAGE}), 'by = "page"', f'notify = "{address}"').on(102).failures == ()
        return (
            json.loads(post.call_args.kwargs["data"]) if post.called else smtp.return_value.sendmail.call_args.args[2]
        )

    return wire


def pings_or_links(text):
    return [word for word in ("@everyone", "<!channel>", "<at>", "<b>", "](", "\n# d") if word in text]


def test_labels_stay_text_in_slack(sent):
    payload = sent("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ")
    text = payload["attachments"][0]["text"]
    assert payload["mrkdwn"] is False and "everyone" in text and "<" not in text and pings_or_links(text) == []


def test_labels_stay_text_in_teams(sent):
    card = sent("workflows://127.0.0.1:443/abc123/def456")["attachments"][0]["content"]
    text = card["body"][-1]["text"]
    assert "entities" not in card["msteams"] and r"\*c\*" in text and pings_or_links(text) == []


@pytest.mark.parametrize("option", ["", "?format=markdown"])
def test_labels_stay_text_in_discord(sent, option):
    payload = sent(f"discord://{'1' * 18}/{'t' * 64}{option}")
    text = payload["embeds"][0]["description"] if option else payload["content"]
    assert r" \*c\*" in text and pings_or_links(text) == []


@pytest.mark.parametrize("option", ["", "&format=html"])
def test_labels_stay_text_in_mail(sent, option):
    mail = message_from_string(
        sent(f"mailto://127.0.0.1?from=a@example.com&to=b@example.com{option}"), policy=policy.default
    )
    text = mail.get_body().get_content()
    assert "everyone" in text and pings_or_links(text) == []


@pytest.mark.parametrize("is_in_file", [True, False], ids=["in the file", "from the environment"])
def test_no_secret_is_shown_sent_logged_or_stored(site, service, capsys, caplog, monkeypatch, is_in_file):
    with chat() as refusing, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        refusing.status, port = 401, closed.getsockname()[1]
        values = {
            "HOOK": f"json://ann:{TOKEN}@127.0.0.1:{refusing.server_port}/{TOKEN}?key={TOKEN}",
            "DOWN": f"json://127.0.0.1:{port}/{TOKEN}",
            "ODD": f"slak://{TOKEN}",
            "BARE": TOKEN,
            "URL": f"postgresql://ann:{TOKEN}@127.0.0.1:{port}/shop",
            "TYPO": f"postgresql:/ann:{TOKEN}@127.0.0.1/shop",
            "DSN": f"host=127.0.0.1 password={TOKEN}",
            "WEB": f"https://127.0.0.1:{port}/export.csv?token={TOKEN}",
        }
        for name, value in values.items():
            monkeypatch.setenv(name, value)
        written = {name: value if is_in_file else f"${{{name}}}" for name, value in values.items()}
        addresses = [service.address, *(written[name] for name in ("HOOK", "DOWN", "ODD", "BARE"))]
        sources = [written["URL"], written["TYPO"], written["DSN"], written["WEB"], "${BARE}"]
        sources.append(f"postgresql://ann:${{BARE}}@127.0.0.1:{port}/shop")
        more = "".join(
            f'[[monitor]]\nname = "m{n}"\ndata = "{data}"\nsql = "select 1"\n' for n, data in enumerate(sources)
        )
        site.given(OUTAGE, more, top=f"notify = {addresses}")
        caplog.set_level(1)
        logging.getLogger("apprise").addHandler(caplog.handler)
        try:
            for form in ("table", "json"):
                assert main(["watch", str(site.path), "--as-of", str(day(102)), "--format", form]) == 2
        finally:
            logging.getLogger("apprise").removeHandler(caplog.handler)
    said = "".join(capsys.readouterr())
    assert titles(service) == ["1 new, 6 failed"] and "answered 401" in said
    assert TOKEN not in said + caplog.text + str(service.messages) + site.state.read_text("latin-1")
