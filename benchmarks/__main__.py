"""Measure speed and memory, and print the tables of docs/performance.md: python -m benchmarks [SECTION ...]"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path

# Memory goes first: a child's peak counts what its parent held when it was started.
SECTIONS = ("memory", "peers", "shapes", "sizes", "features", "watching")

if unknown := set(sys.argv[1:]) - set(SECTIONS):
    sys.exit(f"Unknown section {unknown.pop()!r}; choose from {', '.join(SECTIONS)}.")
for section in (section for section in SECTIONS if section in (sys.argv[1:] or SECTIONS)):
    with tempfile.TemporaryDirectory() as folder:
        import_module(f"benchmarks.{section}").main(Path(folder))
    print()
