"""The manual's examples run, and it leaves nothing out."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from offbeat.cli import main
from offbeat.cli.arguments import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.state"))
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@each_page
@pytest.mark.filterwarnings("ignore::offbeat.DataWarning")
def test_python_examples(page):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


@each_page
def test_commands_on_the_example_files(page, capsys):
    for block in blocks(page, "console"):
        for command, shown in re.findall(
            r"^\$ (?:python dev.py )?offbeat (.*examples/.*)\n((?:[^$].*\n|\n)*)", block, re.MULTILINE
        ):
            assert main(shlex.split(command)) == shown.startswith("new ")  # An open alert gives 1.
            assert shown.strip() in capsys.readouterr().out


def test_the_readme_shows_the_example_monitor():
    assert blocks(ROOT / "README.md", "toml") == [(ROOT / "examples" / "offbeat.toml").read_text("utf-8")]


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("verb", COMMANDS)
def test_the_reference_has_every_command_and_flag(verb):
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    flags = [f"`--{name.replace('_', '-')}`" for name in COMMANDS[verb].options | COMMANDS[verb].output]
    assert [word for word in [f"`offbeat {verb} FILE", *flags] if word not in reference] == []
