"""Set up .venv on first use, then run offbeat or its checks there. Needs only Python 3.11+ and pip.

python dev.py offbeat FILE ...   the command itself
python dev.py test [ARGS]        pytest
python dev.py lint               ruff, mypy and import-linter
python dev.py bench [ARGS]       the speed benchmarks
python dev.py accuracy           the accuracy benchmark
python dev.py fit TABLE          fit the model's coefficients on real series

With --all before the task, PySpark is installed too, so that the Spark tests run.
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

TASKS = {
    "offbeat": ("", [["offbeat"]]),
    "test": ("test", [["pytest"]]),
    "lint": ("test,lint,spark", [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]]),
    "bench": ("bench", [["python", "-m", "benchmarks"]]),
    "fit": ("", [["python", "-m", "benchmarks.fit"]]),
    "accuracy": ("bench", [["python", "-m", "benchmarks.accuracy"]]),
}


def install(extras: str) -> None:
    """Install the project with these extras, unless that was done since its requirements last changed."""
    stamp = ENVIRONMENT / f"installed-{extras}"
    sources = [ROOT / "pyproject.toml", ROOT / "constraints.txt"]
    if stamp.exists() and all(source.stat().st_mtime <= stamp.stat().st_mtime for source in sources):
        return
    print("Installing into .venv; this takes a minute, once.", file=sys.stderr)
    if not SCRIPTS.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    # The pinned versions are those of CI's Python; others may have no builds of them.
    pins = ["--constraint", "constraints.txt"] if sys.version_info[:2] == (3, 11) else []
    pip = [SCRIPTS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *pins]
    if subprocess.call([*pip, "--editable", f".[{extras}]" if extras else "."], cwd=ROOT, stdout=sys.stderr):
        sys.exit(2)
    stamp.touch()


def main(arguments: list[str]) -> int:
    with_spark = arguments[:1] == ["--all"]
    task, *rest = arguments[with_spark:] or [""]
    if task not in TASKS:
        print(__doc__, file=sys.stderr)
        return 2
    extras, commands = TASKS[task]
    install(f"{extras},spark".lstrip(",") if with_spark else extras)
    for program, *options in commands:
        if status := subprocess.call([SCRIPTS / program, *options, *rest], cwd=None if task == "offbeat" else ROOT):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
