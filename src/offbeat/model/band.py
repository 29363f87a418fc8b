"""The band of ordinary values around each expected value, and each point's score."""

import numpy as np
from scipy import special

from offbeat.methods import row_quantiles
from offbeat.model.decomposition import Decomposition
from offbeat.model.forecasting import Forecast
from offbeat.model.incidents import Band
from offbeat.model.noise import Noise, Shape
from offbeat.model.peers import Peers
from offbeat.model.scaling import Scaled
from offbeat.model.smoothing import Smoothed
from offbeat.model.windows import Block, count

MOST_FREEDOM = 100
"""However long a row is, the shape of its far tails is an assumption, so they are those of Student's t with this."""
KEENNESS, KEENEST = 105, 0.04
"""A forecast has one period of evidence on a fall, so falls get so many times the false alarms, up to this chance."""
HIGH_QUANTILE, HEADROOM, HEADROOM_POINTS = 0.99, 1.7, 40
"""A band ends by 1.7 times this quantile of the row, with more room in a row of n points: 40 / n times."""
HEADROOM_FROM = 3
"""Where the limit is over one deviation beyond this, that room is raised to the power of the excess."""
PEERS_KEENNESS = 3
"""The same among peers. It is lower because their forecast allows for no shocks and its noise is known well."""
PEERS_POWER = 1 / 3
"""The Box-Cox power that makes gamma noise nearly normal (Wilson and Hilferty, 1931)."""
RARE_ZEROS, ZERO_MARGIN = 0.02, 1.25
"""Zero lies below the band if the row is zero no more often than this where so many times the Poisson limit is due."""


def band_of(scaled: Scaled, parts: Decomposition, smoothed: Smoothed, ahead: Forecast | None, tail: Block) -> Band:
    """`tail` is the chance that a normal point may have of lying beyond either side."""
    logs, scale = smoothed.expected, smoothed.scale
    if ahead:
        is_later = np.arange(logs.shape[1]) > ahead.last
        logs, scale = (
            np.where(is_later | (ahead.excursion != 0), ahead.expected, logs),
            np.where(is_later, ahead.scale, scale),
        )
    expected, values = scaled.from_logs(logs), np.nan_to_num(scaled.values)
    shape, normal = Shape(smoothed.noise, expected), -special.ndtri(tail).astype(np.float32)
    freedom = 1 / (1 / smoothed.freedom + 1 / MOST_FREEDOM)
    # Counting noise is known and not estimated, so it neither shrinks in a calm spell nor grows in a short history.
    known = shape.poisson * (scaled.grain > 0)
    estimated = np.maximum(scale**2, shape.poisson) - known
    unsure = normal * np.sqrt(parts.extra_variance) * (expected + scaled.offset) / shape.centre

    def width_at(chance: Block, given: Block) -> Block:
        return np.sqrt(
            special.stdtrit(freedom, chance).astype(np.float32) ** 2 * estimated + normal**2 * known + given**2
        )

    fall = shape.score_of_fall(unsure)
    width, low = width_at(tail, unsure / shape.deviation), width_at(tail, fall)
    if ahead:
        low = np.where(is_later, width_at(np.minimum(tail * KEENNESS, np.maximum(tail, KEENEST)), fall), low)

    highest = np.maximum(row_quantiles(np.where(parts.learn, values, np.nan), HIGH_QUANTILE)[:, None], expected)
    event = scaled.grain / scaled.exposure
    ceiling = highest * (HEADROOM + HEADROOM_POINTS / count(parts.learn)) ** np.maximum(
        normal - HEADROOM_FROM, 1
    ) + normal**2 * (event + scaled.rounding + 1e-5)
    above = np.minimum(width, shape.score(ceiling))
    # However noisy a series is, nothing at all is an outage where it has always had plenty.
    has_plenty = expected > np.maximum(ZERO_MARGIN * -np.log(tail).astype(np.float32) * event, 1 / 20)
    usual = has_plenty & parts.learn
    has_plenty &= (
        (count(usual & (values == 0)) <= 1 + RARE_ZEROS * count(usual))
        & (parts.extra_variance < 1 / 4)
        & (scaled.origin == 0)
    )
    below = np.where(has_plenty, np.minimum(low, -shape.score(np.maximum(event / 2, expected / 1000))), low)
    score = shape.score(values)
    return Band(expected, shape.value(-below), shape.value(above), score * normal / np.where(score > 0, above, below))


def among_peers(own: Band, scaled: Scaled, peers: Peers, tail: Block) -> Band:
    """The band around the peers' forecast, wherever that is itself normal: if they have all fallen, so has this one."""
    expected = (peers.expected / scaled.unit).astype(np.float32)
    used = (scaled.grain > 0) & (own.lower <= expected) & (expected <= own.upper)
    noise = Noise(scaled, scaled.grain, peers.relative.astype(np.float32), np.full_like(scaled.grain, PEERS_POWER))
    shape, below, above = (
        Shape(noise, expected),
        -special.ndtri(np.minimum(tail * PEERS_KEENNESS, 1 / 4)),
        -special.ndtri(tail),
    )
    score = shape.score(np.nan_to_num(scaled.values))
    band = expected, shape.value(-below), shape.value(above), np.where(score > 0, score, score * above / below)
    return Band(*(np.where(used, *pair) for pair in zip(band, own, strict=True)))
