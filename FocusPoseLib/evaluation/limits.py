"""From what the networks say of sound exams to thresholds and factors. Nothing here runs a network."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from FocusPoseLib.errors import InputError
from FocusPoseLib.estimation.figures import NINETY_PERCENT, Estimate

# The sound real views are a few dozen, so one in some dozens of new ones would be worse than the worst of them.
REAL_MARGIN = 1.25
FADING_MARGIN = 1.1  # where a view does not drop out at the threshold, but fades about it
LOST_VIEW_COST = 2.0  # of refusing a usable view, against letting another through to the checks that follow


@dataclass
class Samples:
    simulated: list[float] = field(default_factory=list)
    real: list[float] = field(default_factory=list)

    def percentiles(self, percent: float) -> list[float]:
        """Of each kind that has any. The real ones are too few to be pooled with the rest."""
        if not (self.simulated or self.real):
            raise InputError("Too few views were traced to calibrate on; raise --count, or train for longer")
        return [float(np.percentile(values, percent)) for values in (self.simulated, self.real) if values]

    def ceiling(self, margin: float = REAL_MARGIN) -> float:
        """Passed by one simulated view in a hundred at most, and clear of every real one."""
        return max(self.percentiles(99) + [margin * value for value in self.real])

    def floor(self) -> float:
        return min(self.percentiles(1) + [value / REAL_MARGIN for value in self.real])


def holding_factor(ratios: Sequence[float], share: float = 0.9) -> float:
    """What that share of new ratios will not pass: their quantile, raised to allow for how few these are."""
    return float(np.quantile(ratios, min(share * (1 + 1 / len(ratios)), 1), method="inverted_cdf"))


def shared_spread(measured: Sequence[tuple[Estimate, float]], as_share: bool = True, held: float = 0.9) -> float:
    """The SD, as a share of the figure or in its unit, that these estimates lack to hold their truths."""

    def missing(estimate: Estimate, truth: float) -> float:
        margin = max(estimate.high - estimate.value, estimate.value - estimate.low)  # one end may be cut off
        spread = float(np.sqrt(max((truth - estimate.value) ** 2 - margin**2, 0)) / NINETY_PERCENT)
        return spread / abs(estimate.value) if as_share else spread

    # Not raised for how few these are: with a few dozen cines, that would let one mistraced heart set every interval.
    return float(np.quantile([missing(*each) for each in measured], held))


def refusal_threshold(usable: Samples, others: Samples) -> float:
    """The `refusal_score` with the least cost, where simulated and real files count alike.
    Errors are counted softly, which puts it in the middle of a gap and not beside one file."""
    thresholds = np.linspace(-4.6, 4.6, 93)  # log odds; 1% to 99%

    def refused(samples: Samples) -> np.ndarray:
        kinds = [logit(np.clip(scores, 1e-6, 1 - 1e-6)) for scores in (samples.simulated, samples.real) if scores]
        return np.mean([expit(2 * (odds[:, None] - thresholds)).mean(axis=0) for odds in kinds], axis=0)

    return float(expit(thresholds[np.argmin(LOST_VIEW_COST * refused(usable) - refused(others))]))
