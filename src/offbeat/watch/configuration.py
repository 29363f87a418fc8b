"""The monitor file: its keys, its paths, and the values that it takes from the environment."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from offbeat.errors import InputError
from offbeat.reading import hide_secrets
from offbeat.reading.sources import as_path, is_url
from offbeat.verbs.options import CheckOptions

_OPTIONS = {declared.name: declared.metadata for declared in fields(CheckOptions)}
_SHARED = ("data", "notify", *_OPTIONS)
"""The keys that a monitor may have, and that the top of the file may give for all."""
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_VERBATIM = ("name", "sql", "notify")
"""Nothing is ever put into a query. A name is shown, and an address is filled in only to send to it."""


@dataclass(frozen=True)
class Monitor:
    name: str
    written: Mapping[str, Any]
    """Its keys as the file has them, with the file's defaults."""
    folder: Path
    notify: tuple[str, ...]
    mistake: str | None = None
    """What is wrong with its name or its addresses."""

    def settled(self) -> tuple[Any, CheckOptions]:
        """Its source and options. A mistake in them is raised here, so that it stops no other monitor."""
        if self.mistake:
            raise InputError(self.mistake)
        _refuse_unknown(self.written, ("name", *_SHARED))
        given = {key: value if key in _VERBATIM else filled(value) for key, value in self.written.items()}
        sources = _texts(given.get("data"))
        if not sources or "-" in sources:
            raise InputError("`data=` must name a file, a folder, a list of files or a database's URL.")
        options = {key: _typed(key, value) for key, value in given.items() if key in _OPTIONS}
        if isinstance(options.get("events"), str):
            options["events"] = self._located(options["events"])
        located = list(map(self._located, sources))
        return located if len(located) > 1 else located[0], CheckOptions(**options)

    def _located(self, source: str) -> str | Path:
        source = as_path(source)
        return source if is_url(source) else self.folder / os.path.expanduser(source)  # noqa: PTH111 (never raises)

    def redacted(self, message: str) -> str:
        """A message without what came from the environment, and without the secrets in the monitor's source."""
        own = repr({key: value for key, value in self.written.items() if key not in _VERBATIM})
        values = {
            f"${{{name}}}": value for name in _VARIABLE.findall(own) if (value := os.environ.get(name, "").strip())
        }
        for variable, value in sorted(values.items(), key=lambda pair: -len(pair[1])):
            for form in (value, repr(value)[1:-1], str(Path(value))):
                message = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", variable, message)
        for source in [*(_texts(self.written.get("data")) or ()), *values]:
            message = hide_secrets(_VARIABLE.sub(lambda found: values.get(found[0], ""), source), message)
        return message


def read_monitors(path: Path) -> list[Monitor]:
    try:
        top = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the monitor file {hide_secrets(str(path))!r}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path.name!r} is not text in UTF-8, as a monitor file must be. Save it so.") from None
    except tomllib.TOMLDecodeError as error:
        hint = "Put text in quotes, and text with a backslash in 'single' ones."
        raise InputError(f"{path.name!r} is not valid TOML: {error}. {hint}") from None
    tables = top.pop("monitor", None)
    _refuse_unknown(top, ("monitor", *_SHARED), f" at the top of {path.name!r}")
    if not (tables and isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        raise InputError(f"{path.name!r} has no monitor. Start each with [[monitor]], then give its name and data.")
    if (defaults := _texts(top.get("notify", []))) is None:
        raise InputError(f"notify in {path.name!r} must be a list of addresses, each in quotes.")
    monitors, seen = [], Counter[str]()
    for place, table in enumerate(tables, 1):
        name, notify, mistake = table.get("name"), _texts(table.get("notify", defaults)), None
        if not (isinstance(name, str) and name.strip()):
            name, mistake = f"monitor {place}", 'It needs a name in quotes, as in name = "orders".'
        elif seen[name]:
            name, mistake = f"monitor {place}", f"An earlier monitor is also called {name!r}. Give each its own name."
        elif notify is None:
            mistake = "`notify=` must be a list of addresses, each in quotes."
        seen[name] += 1
        addresses = tuple(dict.fromkeys(defaults if notify is None else notify))
        monitors.append(Monitor(name, top | table, path.absolute().parent, addresses, mistake))
    return monitors


def filled(value: Any) -> Any:
    """A value of the file, with each ${NAME} in its texts taken from the environment."""

    def looked_up(found: re.Match[str]) -> str:
        # A scheduler gives a secret that it does not have as an empty text.
        if not (text := os.environ.get(found[1], "").strip()):
            raise InputError(f"The environment variable {found[1]} is not set. Set it where offbeat runs.")
        return text

    if isinstance(value, list):
        return list(map(filled, value))
    return _VARIABLE.sub(looked_up, value) if isinstance(value, str) else value


def _texts(value: Any) -> list[str] | None:
    """One text or a list of them as a list, and anything else as None."""
    items = value if isinstance(value, list) else [value]
    return items if all(isinstance(item, str) and item.strip() for item in items) else None


def _typed(key: str, value: Any) -> Any:
    """Options with no check of their own count on the command's parser for their type."""
    declared = _OPTIONS[key]
    wanted = declared.get("type", str)
    if not (declared["check"] or declared["metavar"] == "FILE" or isinstance(value, wanted)):
        raise InputError(f"`{key}=` takes {'true or false' if wanted is bool else 'one text in quotes'}.")
    return value


def _refuse_unknown(keys: Collection[str], known: Collection[str], where: str = "") -> None:
    for key in (key for key in keys if key not in known):
        nearest = get_close_matches(key.lower().replace("-", "_"), known, 1, 0.5)
        fix = f"Did you mean {nearest[0]!r}?" if nearest else f"The keys are {', '.join(known)}."
        raise InputError(f"There is no key {key!r}{where}. {fix}")
