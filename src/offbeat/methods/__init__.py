"""The classic outlier tests, on blocks of series: one row for each series, NaN for a missing value.

A kernel takes a `Sample` and its options, and gives a `Verdict`. A row that cannot be judged gets no flags and a
doubt, never an error, and no row's result depends on the other rows.
"""

from collections.abc import Callable

from offbeat.methods.bands import adjusted_boxplot, hampel, modified_zscore, tukey, zscore
from offbeat.methods.deviates import esd, grubbs, grubbs_statistic
from offbeat.methods.gaps import dixon
from offbeat.methods.quantiles import robust_scale, row_medians, row_quantiles
from offbeat.methods.sample import Sample
from offbeat.methods.verdict import Steps, Verdict

__all__ = [
    "METHODS",
    "Sample",
    "Steps",
    "Verdict",
    "adjusted_boxplot",
    "dixon",
    "esd",
    "grubbs",
    "grubbs_statistic",
    "hampel",
    "modified_zscore",
    "robust_scale",
    "row_medians",
    "row_quantiles",
    "tukey",
    "zscore",
]

METHODS: dict[str, Callable[..., Verdict]] = {
    "zscore": zscore,
    "tukey": tukey,
    "grubbs": grubbs,
    "esd": esd,
    "dixon": dixon,
    "modified_zscore": modified_zscore,
    "adjusted_boxplot": adjusted_boxplot,
    "hampel": hampel,
}
