"""Written by `python dev.py fit`, from real daily series of 16 sources."""

LEVEL = (0.457, 0.458, 0.755)
"""The next level, from the moves of `autoregression.terms`. The mean of each series' own weights."""
SPREAD = (-0.043, 0.091, 0.281, 0.305, -0.081, 0.274, -0.115)
"""The logarithm of the next error's scale, from `Forecast.evidence`. Laplace maximum likelihood."""
OUTLOOK = (0.309, 0.105, 0.297, 0.495, -0.336, 1.336, 0.353)
"""The level of the month ahead, from `Outlook.evidence`. Least absolute deviations."""
RANGE = (-3.113, 4.038)
"""The 2.5% and 97.5% quantiles of a month's error, in units of `Total.deviation`."""
SHIFT = (-6.282, 1.006, 1.403, 1.618, 1.012, -2.154, 1.205, 2.515, 0.509)
"""The log odds that a candidate is a planted shift and not a series' own wandering. Logistic regression."""
