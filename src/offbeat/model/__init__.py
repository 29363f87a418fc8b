"""Every statistic other than the classic tests, on blocks with one series in each row. See docs/model.md."""

from offbeat.model.fitted import FittedModel, fit
from offbeat.model.incidents import KINDS

__all__ = ["KINDS", "FittedModel", "fit"]
