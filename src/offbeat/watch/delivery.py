"""News as one short message for each address, sent by Apprise."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from offbeat.errors import InputError
from offbeat.reading import hide_secrets
from offbeat.report.wording import listed, plain
from offbeat.watch.configuration import Monitor, filled
from offbeat.watch.memory import News, State

HEADINGS = {
    "new": "New",
    "failed": "Failed",
    "new_level": "New level",
    "recovered": "Recovered",
    "mended": "Working again",
}
"""By `News.status`, the most urgent first."""
MOST_LINES, LONGEST_LINE, LONGEST_TAIL = 10, 400, 150
ROOM_SHARE = 0.7
"""The lines fill no more than this share of what a service takes. Escapes and the count of further lines need room."""
MOST_WAITING = 1000
"""An address that never works does not make the state grow for ever: the oldest lines are dropped."""
_LOGGERS = ("apprise", "urllib3", "requests_oauthlib", "oauthlib")
"""They write addresses, and with them tokens, into the caller's log."""
_MARKDOWN_CHATS = ("Discord", "Guilded", "Mattermost")
"""They show Markdown in what Apprise sends them as plain text. For other services, Apprise does the escaping."""
_ZERO_WIDTH = "\u200b"


def deliver(state: State, monitors: Sequence[Monitor], save: Callable[[], None]) -> list[str]:
    """Send each address what it has not got, and `save` after each success. Gives the failures, as sentences."""
    addresses = {monitor.name: monitor.notify for monitor in monitors}
    everywhere = list(dict.fromkeys(address for own in addresses.values() for address in own))
    tags, failures = {address: _tag(address) for address in everywhere if state.outbox}, []

    def lacking(news: News) -> list[str]:
        return [address for address in addresses.get(news.monitor, everywhere) if tags[address] not in news.reached]

    for place, address in enumerate(everywhere, 1):
        due = [news for news in state.outbox if address in lacking(news)]
        try:
            _send(address, due)
        except InputError as error:
            shown = address if re.fullmatch(r"\$\{\w+\}", address) else _shown(address)
            failures.append(
                f"Cannot notify address {place} ({shown}). {error}" + " Its news is kept for the next run." * bool(due)
            )
            continue
        for news in due:
            news.reached.append(tags[address])
        if due:
            save()
    if state.outbox:
        state.outbox = [news for news in state.outbox if lacking(news)][-MOST_WAITING:]
        save()
    return failures


def _shown(address: str) -> str:
    return hide_secrets(address) if re.match(r"\w+://", address) and not address.lower().startswith("http") else "***"


def _tag(address: str) -> str:
    """What stands for an address in the state. The hash is slow, since an address may hold a weak password."""
    return hashlib.scrypt(address.encode(), salt=b"offbeat", n=2**14, r=8, p=1, dklen=8).hex()


def _send(address: str, due: Sequence[News]) -> None:
    """With nothing due, the address is still checked, so that a mistake in it shows before the day that matters."""
    try:
        import apprise
    except ImportError:
        raise InputError('Messages need the package apprise. Run: pip install "offbeat[watch]"') from None
    url = filled(address)
    with _private_log() as records:
        # Apprise would have the service fetch its logo from the web.
        asset = apprise.AppriseAsset(app_id="offbeat", app_desc="offbeat", image_url_mask="", image_url_logo="")
        service: Any = None
        try:
            service = apprise.Apprise.instantiate(url, asset)
            if service is not None and (not due or _notified(apprise, service, due)):
                return
        except Exception as error:  # Its text may quote the address.
            raise InputError(f"Apprise failed with {type(error).__name__}.") from None
    if service is None:
        raise InputError("Apprise does not understand it. Give one address, such as slack://TokenA/TokenB/TokenC.")
    # Only the status is taken from the log. Any other word of it may be a token.
    status = re.search(r"(?i)(?:error|status|code)[=: ]+([45]\d\d)\b", " ".join(r.getMessage() for r in records))
    raise InputError(f"The service answered {status[1]}." if status else "The service was not reached, or refused.")


def _notified(apprise: Any, service: Any, due: Sequence[News]) -> bool:
    title, body = message(due, service.body_maxlen)
    if service.service_name in _MARKDOWN_CHATS and service.resolve_format("text") == "text":
        body = re.sub(r"[\\*_~`|\[\]]", r"\\\g<0>", body)
    is_bad = any(news.status in ("new", "failed") for news in due)
    return bool(apprise.Apprise([service]).notify(body, title, "warning" if is_bad else "info", body_format="text"))


def message(due: Sequence[News], room: int) -> tuple[str, str]:
    """A title, and a body for a service that takes so many characters. If not all lines fit, the urgent ones do."""
    lines, chosen, used = [_line(news) for news in due], set[int](), 0
    for place in sorted(range(len(due)), key=lambda place: list(HEADINGS).index(due[place].status)):
        used += len(lines[place])
        if not chosen or (len(chosen) < MOST_LINES and used <= ROOM_SHARE * room):
            chosen.add(place)
    body = [lines[place] for place in sorted(chosen)]
    if rest := [news.monitor for place, news in enumerate(due) if place not in chosen]:
        body.append(
            _inert(f"And {len(rest):,} more, of {listed(list(dict.fromkeys(rest)), MOST_LINES)}.", LONGEST_TAIL)
        )
    counts = Counter(news.status for news in due)
    title = ", ".join(f"{counts[status]:,} {word.lower()}" for status, word in HEADINGS.items() if counts[status])
    return f"offbeat: {title}", "\n\n".join(body)


def _line(news: News) -> str:
    return _inert(f"{HEADINGS[news.status]}: {news.text}", LONGEST_LINE)


def _inert(text: str, longest: int) -> str:
    """Text on one line, in which no service finds a mention, a tag or a link that hides its target.

    >>> _inert("@here <!channel> [a](b)", 99).split(_ZERO_WIDTH)
    ['@', 'here <', '!channel> [a]', '(b)']
    """
    text = plain(text)
    text = text if len(text) <= longest else f"{text[: longest - 3]}..."
    return re.sub(r"[@<]|\](?=\()", rf"\g<0>{_ZERO_WIDTH}", text)


@contextmanager
def _private_log() -> Iterator[list[logging.LogRecord]]:
    """What the sending libraries log goes to this list, and to none of the caller's handlers."""
    handler, loggers = BufferingHandler(10**6), list(map(logging.getLogger, _LOGGERS))
    before = [(logger.handlers, logger.propagate) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [handler], False
    try:
        yield handler.buffer
    finally:
        for logger, (handlers, propagate) in zip(loggers, before, strict=True):
            logger.handlers, logger.propagate = handlers, propagate
