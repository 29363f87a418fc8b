"""The commands and their options, which carry the names of the library's keywords."""

import argparse
import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from offbeat import __version__
from offbeat.errors import InputError

Options = dict[str, dict[str, Any]]

_SEVERAL = {"action": "append", "metavar": "COLUMN"}
READING: Options = {
    "value": {**_SEVERAL, "help": "a metric; repeat it, or use commas, for several (default: every numeric column)"},
    "table": {"metavar": "NAME", "help": "the zip member, sheet or title, where the file has several tables"},
    "dayfirst": {"action": argparse.BooleanOptionalAction, "help": "whether 03/04/2025 is 3 April"},
    "decimal": {"metavar": "MARK", "help": "the decimal mark: '.' or ','"},
    "threads": {"type": int, "metavar": "N", "help": "how many threads to use (default: one for each CPU)"},
}
SERIES: Options = {
    "time": {"metavar": "COLUMN", "help": "the date column, or a counter"},
    "by": {**_SEVERAL, "help": "a column that separates unrelated series"},
    "events": {"metavar": "FILE", "help": "known events: a date, or a start and an end, and a name"},
}
COMPARING: Options = {
    "methods": {
        "action": "append",
        "metavar": "NAMES",
        "help": "any of zscore, tukey, grubbs, esd, dixon, modified_zscore, adjusted_boxplot and hampel "
        "(default: the first three)",
    },
    "threshold": {"type": float, "help": "the z-score's limit (default: 3)"},
    "k": {"type": float, "help": "Tukey's fences lie this many IQRs out (default: 1.5)"},
    "alpha": {"type": float, "help": "the significance level of the formal tests (default: 0.05)"},
}
SCANNING: Options = {
    "segments": {**_SEVERAL, "help": "a column that splits one total into parts, such as page or device"},
    "per": {"metavar": "COLUMN", "help": "judge the metric as a rate, with this denominator"},
    "every": {"metavar": "PERIOD", "help": "first sum the rows by hour, day, week or month"},
    "period": {"type": int, "metavar": "N", "help": "the length of the season (default: from the data)"},
    "holidays": {"metavar": "COUNTRY", "help": "keep public holidays out of the baseline, as in US or DE-BY"},
    "false_alarms": {"type": float, "metavar": "N", "help": "false incidents to put up with in a clean year"},
}
CHECKING: Options = {
    "last": {"type": int, "metavar": "N", "help": "how many of the newest periods to judge (default: 1)"},
    "max_age": {"metavar": "AGE", "help": "fail if the newest period ended longer ago than this, as in 36h or 2d"},
}
EXPLAINING: Options = {
    "start": {"required": True, "metavar": "DATE", "help": "the first day of the period, as in 2025-03-10"},
    "end": {"metavar": "DATE", "help": "its last day (default: the same as --start)"},
}
CLEANING: Options = {
    "how": {"choices": ["expected", "clip", "drop"], "help": "what becomes of a glitch (default: expected)"},
    "ids": {"action": "append", "metavar": "IDS", "help": "only these incidents, as in 1,4"},
    "severity": {"choices": ["major", "minor"], "help": "only incidents of this severity"},
}
WRITING: Options = {
    "format": {"choices": ["table", "csv", "json"], "help": "(default: by the suffix of --output, else table)"},
    "output": {"metavar": "FILE", "help": "write here, not to standard output"},
}
EVERY_ROW: Options = {"all": {"action": "store_true", "help": "every point in place of the short table"}}
DRAWING: Options = {
    "html": {"metavar": "FILE", "help": "also write a report: one page that works offline"},
    "plot": {"metavar": "FILE", "help": "also write a chart as PNG, SVG or PDF"},
}


class Command(NamedTuple):
    summary: str
    options: Options
    """Those that go to the library."""
    output: Options
    examples: tuple[str, ...]


COMMANDS = {
    "scan": Command(
        "Find incidents, allowing for trend and seasons. `offbeat FILE` means this.",
        READING | SERIES | SCANNING,
        WRITING | EVERY_ROW | DRAWING,
        ("Performance.zip --html report.html", "site.parquet --value clicks --segments page,device --holidays US"),
    ),
    "compare": Command(
        "Show what each classic method flags, side by side.",
        READING | SERIES | COMPARING,
        WRITING | EVERY_ROW | DRAWING,
        ("sessions.csv", "pages.csv --by page --methods tukey,hampel --format csv"),
    ),
    "check": Command(
        "Judge the newest period from the past alone. Exit status is 1 on an unexplained incident.",
        READING | SERIES | SCANNING | CHECKING,
        WRITING | EVERY_ROW | DRAWING,
        ("daily.csv --max-age 2d", "site.parquet --segments page --format json"),
    ),
    "explain": Command(
        "Name the segments that account for a period's change.",
        EXPLAINING | READING | SERIES | SCANNING,
        WRITING | DRAWING,
        ("site.parquet --start 2025-03-10 --end 2025-03-16 --segments page,device",),
    ),
    "clean": Command(
        "Write the table without its spikes, drops and outages.",
        READING | SERIES | SCANNING | CLEANING,
        WRITING | EVERY_ROW | DRAWING,
        ("daily.csv --output clean.csv", "daily.csv --how clip --severity major > clean.csv"),
    ),
    "read": Command(
        "Print the tidy table that offbeat finds in a file.",
        READING,
        WRITING | EVERY_ROW,
        ("Performance.zip --table Pages", "export.xlsx --format csv"),
    ),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See '{self.prog} --help'.")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="offbeat",
        description="Find outliers in web analytics and any other numbers.",
        epilog="examples:\n  offbeat export.csv\n  offbeat compare export.csv\n  offbeat check --help",
    )
    parser.add_argument("--version", action="version", version=f"offbeat {__version__}")
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND", parser_class=_Parser)
    for verb, command in COMMANDS.items():
        examples = "".join(f"\n  offbeat {verb} {example}" for example in command.examples)
        own = verbs.add_parser(verb, help=command.summary, description=command.summary, epilog=f"examples:{examples}")
        own.add_argument("file", metavar="FILE", help="an export, a folder or glob of files, or - for standard input")
        for name, settings in (command.options | command.output).items():
            own.add_argument(_flag(name), **settings)
    if not arguments:
        parser.print_help()
        parser.exit(2)
    is_bare = arguments[0] not in (*COMMANDS, "-h", "--help", "--version")
    if is_bare and (meant := get_close_matches(arguments[0], COMMANDS, 1, 0.8)) and not Path(arguments[0]).exists():
        parser.error(f"there is no command or file {arguments[0]!r}; the nearest command is {meant[0]!r}")
    return parser.parse_args(["scan", *arguments] if is_bare else arguments)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def as_flags(message: str) -> str:
    """A message with the library's keywords as the command's flags.

    >>> as_flags("Pass `dayfirst=False`, `max_age=` or `every='day'`.")
    'Pass --no-dayfirst, --max-age or --every day.'
    """

    def flag(match: re.Match[str]) -> str:
        name, value = match[1], match[2].strip("'\"")
        if value in ("", "True", "False"):
            return _flag(f"no_{name}" if value == "False" else name)
        return f"{_flag(name)} {value if value.isalnum() else repr(value)}"

    return re.sub(r"`([a-z_]+)=([^`]*)`", flag, message)
