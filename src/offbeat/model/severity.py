"""Which incidents are major: those that cost much against the whole."""

import numpy as np

from offbeat.data.masks import Flags, cells
from offbeat.model.fitted import FittedModel
from offbeat.model.incidents import MISSING, OUTAGE, STUCK
from offbeat.model.windows import Block, divided, mean

MAJOR_SHARE = 0.2
"""A major incident gains or loses at least this share of a usual period."""
PLAIN_PEAK, SURE_FALL = 3.5, 10
"""Among hours or minutes it must cost a whole day, or peak at so many standard deviations. A fall with such a score
need only be an outage, or cost that share of a day."""
FEWEST_EVENTS = 15
"""However small the whole, fewer events than this are never major."""


def costs(model: FittedModel) -> dict[str, Block | Flags]:
    """Each incident's `cost`, its `share` of its series' usual period, whether it `is_plain`, and if so `major`."""
    found, block = model.incidents, model.block
    lines, row = np.unique(found.series, return_inverse=True)
    known = np.isfinite(block.values[lines])
    values, weight = np.where(known, block.values[lines], 0), known.astype(float)
    amounts = values if block.weights is None else values * block.weights[lines]
    deviation = np.sqrt(mean((values - mean(values, weight)) ** 2, weight))[row, 0]
    share = divided(found.cost, mean(np.abs(amounts), weight)[row, 0])
    # While a value is stuck, none of it can be believed.
    share = np.where(found.kind == STUCK, found.steps, share)

    number, place = cells(found.series, found.start, found.end)
    peak = np.zeros(len(row))
    np.maximum.at(peak, number, np.nan_to_num(np.abs(block.values[place] - model.expected[place])))
    is_heavy = (found.kind == OUTAGE) | (share >= MAJOR_SHARE * model.rhythm.per_day)
    is_plain = (peak > PLAIN_PEAK * deviation) | (is_heavy & (found.score < -SURE_FALL))
    is_plain |= (
        (model.rhythm.per_day == 1) | (share >= model.rhythm.per_day) | ((found.kind == MISSING) & found.ongoing)
    )
    is_counted = (model.scaled.grain > 0) & ~model.scaled.lumpy & (block.weights is None)
    is_enough = ~is_counted[found.series, 0] | (found.cost >= FEWEST_EVENTS) | (found.kind == STUCK)
    is_plain &= is_enough
    sizes = {"cost": found.cost, "share": share, "is_counted": is_counted[found.series, 0]}
    return sizes | {"is_plain": is_plain, "major": (share >= MAJOR_SHARE) & is_plain}
