"""Find outliers in web analytics and any other numbers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from offbeat.errors import DataWarning, InputError

# Imported now, since a later import of the package `watch` would take the function's place. It loads nothing heavy.
from offbeat.watch import watch

if TYPE_CHECKING:
    from offbeat.verbs.check import check
    from offbeat.verbs.classic import (
        Outliers,
        adjusted_boxplot,
        dixon,
        esd,
        grubbs,
        hampel,
        modified_zscore,
        tukey,
        zscore,
    )
    from offbeat.verbs.compare import Comparison, compare
    from offbeat.verbs.explain import Explanation, explain
    from offbeat.verbs.read import read
    from offbeat.verbs.scan import Scan, scan
    from offbeat.watch.outcome import Watch

__version__ = "0.2.0"
__all__ = [
    "Comparison",
    "DataWarning",
    "Explanation",
    "InputError",
    "Outliers",
    "Scan",
    "Watch",
    "adjusted_boxplot",
    "check",
    "compare",
    "dixon",
    "esd",
    "explain",
    "grubbs",
    "hampel",
    "modified_zscore",
    "read",
    "scan",
    "tukey",
    "watch",
    "zscore",
]

_MODULES = {
    "check": ("check",),
    "compare": ("compare", "Comparison"),
    "explain": ("explain", "Explanation"),
    "read": ("read",),
    "scan": ("scan", "Scan"),
}


def __getattr__(name: str) -> Any:
    """Import each verb on first use, so that `offbeat --help` is instant and `zscore` needs no dataframes."""
    if name == "spark":
        return import_module("offbeat.spark")
    if name == "Watch":
        return import_module("offbeat.watch.outcome").Watch
    if name not in __all__:
        raise AttributeError(f"module 'offbeat' has no attribute {name!r}")
    module = next((module for module, names in _MODULES.items() if name in names), "classic")
    return getattr(import_module(f"offbeat.verbs.{module}"), name)


def __dir__() -> list[str]:
    return __all__
