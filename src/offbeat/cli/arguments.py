"""The commands and their options, which carry the names of the library's keywords."""

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from offbeat import __version__
from offbeat.errors import InputError, flag_of
from offbeat.verbs.options import (
    Checked,
    CheckOptions,
    CleanOptions,
    CompareOptions,
    ExplainOptions,
    Options,
    ReadOptions,
    WatchOptions,
)

Flags = dict[str, dict[str, Any]]

_FILES = "exports, folders or globs of files; a database's file or URL; or - for standard input"
WRITING: Flags = {
    "format": {"choices": ["table", "csv", "json"], "help": "(default: by the suffix of --output, else table)"},
    "output": {"metavar": "FILE", "help": "write here, not to standard output"},
}
EVERY_ROW: Flags = {"all": {"action": "store_true", "help": "every point in place of the short table"}}
DRAWING: Flags = {
    "html": {"metavar": "FILE", "help": "also write a report: one page that works offline"},
    "plot": {"metavar": "FILE", "help": "also write a chart as PNG, SVG or PDF"},
}


class Command(NamedTuple):
    summary: str
    declared: tuple[type[Checked], ...]
    """The options that go to the library."""
    output: Flags
    examples: tuple[str, ...]
    files: str = _FILES

    @property
    def options(self) -> Flags:
        flags = {}
        for option in (option for declared in self.declared for option in fields(declared)):
            flags[option.name] = _as_flag(option.metadata)
            if off := option.metadata.get("off"):
                flags[option.name]["type"] = lambda text: False if text in ("False", "false") else text
                flags[f"no_{option.name}"] = {"dest": option.name, "action": "store_const", "const": False, "help": off}
        return flags


def _as_flag(declared: Mapping[str, Any]) -> dict[str, Any]:
    settings = {"help": declared["help"].replace("%", "%%")}
    if declared.get("type") is bool:
        return settings | {"action": argparse.BooleanOptionalAction}
    settings |= {"metavar": declared["metavar"], "type": declared.get("type", str)}
    if declared.get("several"):
        settings |= {
            "action": "extend",
            "type": partial(_split, declared["metavar"].startswith("COLUMN"), settings["type"]),
        }
    return settings


def _split(are_columns: bool, convert: Callable[[str], Any], text: str) -> list[Any]:
    """The parts of a list with commas. A comma and a space are part of a column's name, as in "Revenue, net"."""
    try:
        return [convert(part) for part in re.split(r",(?! )" if are_columns else r",\s*", text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"takes whole numbers, not {text!r}") from None


COMMANDS = {
    "scan": Command(
        "Find incidents, allowing for trend and seasons. `offbeat FILE` means this.",
        (Options,),
        WRITING | EVERY_ROW | DRAWING,
        ("Performance.zip --html report.html", "site.parquet --value clicks --segments page,device --holidays US"),
    ),
    "compare": Command(
        "Show what each classic method flags, side by side.",
        (CompareOptions,),
        WRITING | EVERY_ROW | DRAWING,
        ("sessions.csv", "pages.csv --by page --methods tukey,hampel --format csv"),
    ),
    "check": Command(
        "Judge the newest period from the past alone. Exit status is 1 on an unexplained incident.",
        (CheckOptions,),
        WRITING | EVERY_ROW | DRAWING,
        ("daily.csv --max-age 2d", "site.parquet --segments page --format json"),
    ),
    "watch": Command(
        "Run the monitors of a TOML file, and tell each alert once. Exit status is 1 while one is open.",
        (WatchOptions,),
        WRITING,
        ("offbeat.toml", "offbeat.toml --ack 3f9a1c27", "offbeat.toml --replay 2025-01-01"),
        "the file that lists the monitors",
    ),
    "explain": Command(
        "Name the segments that account for a period's change.",
        (ExplainOptions,),
        WRITING | DRAWING,
        ("site.parquet --start 2025-03-10 --end 2025-03-16 --segments page,device",),
    ),
    "clean": Command(
        "Write the table without its spikes, drops and outages.",
        (Options, CleanOptions),
        WRITING | EVERY_ROW | DRAWING,
        ("daily.csv --output clean.csv", "daily.csv --how clip --severity major > clean.csv"),
    ),
    "read": Command(
        "Print the tidy table that offbeat finds in a file.",
        (ReadOptions,),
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
        own.add_argument("files", metavar="FILE", nargs="+", help=command.files)
        for name, settings in (command.options | command.output).items():
            own.add_argument(flag_of(name), **settings)
    if not arguments:
        parser.print_help()
        parser.exit(2)
    is_bare = arguments[0] not in (*COMMANDS, "-h", "--help", "--version")
    if is_bare and (meant := get_close_matches(arguments[0], COMMANDS, 1, 0.8)) and not Path(arguments[0]).exists():
        parser.error(f"there is no command or file {arguments[0]!r}; the nearest command is {meant[0]!r}")
    arguments = ["scan", *arguments] if is_bare else arguments
    if arguments[0] not in COMMANDS:
        parser.parse_args(arguments)  # Prints the help or the version, and exits.
    # Files may stand before, between and after the flags.
    return verbs.choices[arguments[0]].parse_intermixed_args(arguments[1:], argparse.Namespace(verb=arguments[0]))
