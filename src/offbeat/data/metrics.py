"""What kind of number a column holds: an amount that adds up, a rate with a denominator, or a bare average."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    name: str
    adds_up: bool = True
    per: str | None = None
    """A rate's denominator, or an average's weight."""
    top: str | None = None
    """A rate's numerator, where a column holds it: the rate is `scale * top / per`."""
    scale: float = 1.0
    counts_rows: bool = False
    """Whether the column is ours: a 1 for each row of a log of events."""
    counts_distinct: bool = False
    """Whether the metric is the number of different values that its column has in a period."""
    is_plain_mean: bool = False
    """Whether `per` is ours: a weight of 1 for each row of an average that has no other."""
    is_cumulative: bool = False
    """Whether the user's column is a running total, whose increments are what is judged."""
    unit: str | None = None
    """A currency's sign or code, "%", or "s" for seconds."""
    lower_is_better: bool = False
    is_outlay: bool = False
    """Whether it is money spent, of which neither more nor less is good news by itself."""
    is_position: bool = False
    """Whether it is a place in a ranking, such as that of a page in search results."""
    familiar_name: str | None = None
    """What people call a rate that is no column of theirs, such as "order value"."""
    before: "Metric | None" = None
    """In a list of two periods, the same metric in the older one."""
    trials: str | None = None
    """In a list of one period, what an amount is a share of, as clicks are of impressions."""
    ranking: str | None = None
    """The column of positions that such a share depends on."""
    is_secondary: bool = False
    """Whether a list has the metric mainly to account for another, as it has impressions beside clicks."""

    @property
    def is_derived(self) -> bool:
        """Whether the named column holds only the numerator of the rate that is judged."""
        return self.top == self.name

    @property
    def is_predicted(self) -> bool:
        """Whether, in a list, other columns say what to expect of each row."""
        return bool(self.before or self.trials or self.per)

    @property
    def title(self) -> str:
        """What is judged, which may not be what the column holds."""
        if self.is_derived:
            return f"{self.name} per {self.per}"
        return "change in " * self.is_cumulative + "distinct " * self.counts_distinct + self.name
