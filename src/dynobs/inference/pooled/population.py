"""The population: subjects' parameters are normal on the real line, with priors on its moments.

Coordinates are each parameter's own transform, scaled so that its prior is a standard normal
(exactly so for a normal, log-normal or uniform prior). In them, the population's centre is
N(0, 1) and its SD half-normal(1). The levels of one parameter share a correlation between
subjects, which is uniform over its range. A *spread* vector holds log SDs and then logits of
those correlations. A covariate of the subjects, in units of its SD, shifts a parameter's centre
by a slope that is N(0, 1) too. A vector of *centres* holds the slopes last.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from dynobs.inference.pooled.spreads import MOST_LOGIT, Layout
from dynobs.parameters import Parameter
from dynobs.parameters.constraints import bare

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(48)


class Covariate(NamedTuple):
    parameter: str
    term: str
    scores: np.ndarray  # each subject's value, less the mean and over the SD
    sd: float

    @property
    def name(self) -> str:
        return f"{self.parameter}:{self.term}"


class Population:
    def __init__(
        self,
        records: Sequence[Parameter],
        held: Sequence[Sequence[str]],
        covariates: Sequence[Covariate] = (),
    ) -> None:
        """`held` lists the names that each subject has."""
        self.records, self.names = records, [record.name for record in records]
        self.size, self.covariates = len(records), covariates
        self.n_centres = self.size + len(covariates)
        low, high = np.array([_one_sd_each_way(record) for record in records]).T
        self._centre, self._unit = (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
        # Levels that no subject has two of, such as those of a grouping, stay independent.
        paired = {name for own in held for name in _repeated([bare(each) for each in own])}
        self.families = {
            name: [index for index, each in enumerate(self.names) if bare(each) == name]
            for name in dict.fromkeys(map(bare, self.names))
            if name in paired
        }
        self.n_spreads = self.size + len(self.families)
        acts_on = [*range(self.size), *(self.names.index(each.parameter) for each in covariates)]
        design = np.ones((len(held), self.n_centres))
        for index, covariate in enumerate(covariates, self.size):
            design[:, index] = covariate.scores
        self.layout = Layout(np.full(self.size, -1), np.zeros(self.size), np.array(acts_on), design)
        # The design again, as a matrix (subjects · size, centres).
        self._effects = (design[:, None] * np.eye(self.size)[:, acts_on]).reshape(-1, len(acts_on))
        for place, levels in enumerate(self.families.values(), self.size):
            # With k levels, a shared correlation cannot be below −1/(k − 1).
            self.layout.family[levels], self.layout.lowest[levels] = place, -1 / (len(levels) - 1)

    @property
    def middles(self) -> np.ndarray:
        """The point midway between each parameter's limits, if its transform is the probit.

        It is kept near the prior's mass. The other parameters have NaN.
        """
        is_bounded = [record.transform == "probit" for record in self.records]
        return np.where(is_bounded, np.clip(-self._centre / self._unit, -1.5, 1.5), np.nan)

    def expected(self, centres: np.ndarray) -> np.ndarray:
        """Each subject's expected point (chains, subjects, size)."""
        return (self._effects @ centres.T).reshape(-1, self.size, len(centres)).transpose(2, 0, 1)

    def slope(self, index: int, centres: np.ndarray) -> np.ndarray:
        """The change in a parameter's transform for each unit of the covariate of this index."""
        place = self.size + index
        return (
            centres[..., place] * self._unit[self.layout.acts_on[place]] / self.covariates[index].sd
        )

    def value(self, index: int, points: np.ndarray) -> np.ndarray:
        record = self.records[index]
        real = self._centre[index] + self._unit[index] * points
        return np.clip(record.from_real(real)[0], *record.limits)

    def values(self, points: np.ndarray) -> np.ndarray:
        """The parameters at points (..., size)."""
        return np.stack([self.value(i, points[..., i]) for i in range(self.size)], axis=-1)

    def points(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The reverse, for values (n, some parameters). A limit is put at a finite place."""
        records = [self.records[index] for index in which]
        real = [r.to_real(np.clip(v, *r.limits)) for r, v in zip(records, values.T, strict=True)]
        return np.nan_to_num(
            (np.transpose(real) - self._centre[which]) / self._unit[which], posinf=6, neginf=-6
        )

    def correlation(self, family: str, spreads: np.ndarray) -> np.ndarray:
        place, lowest = (each[self.families[family][0]] for each in self.layout[:2])
        return lowest + (1 - lowest) * expit(np.clip(spreads[..., place], -MOST_LOGIT, MOST_LOGIT))

    def correlations(self, spreads: np.ndarray) -> np.ndarray:
        """The matrices (chains, size, size) between subjects."""
        found = np.zeros((len(spreads), self.size, self.size))
        for family, levels in self.families.items():
            found[:, np.c_[levels], levels] = self.correlation(family, spreads)[:, None, None]
        return np.where(np.eye(self.size), 1.0, found)

    def moments(self, index: int, centre: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, ...]:
        """One parameter's mean and SD over subjects, in its own units."""
        values = self.value(index, centre[..., None] + sd[..., None] * _NODES)
        weights = _WEIGHTS / _WEIGHTS.sum()
        mean = values @ weights
        return mean, np.sqrt((values - mean[..., None]) ** 2 @ weights)


def _one_sd_each_way(record: Parameter) -> np.ndarray:
    values = np.clip(record.prior.quantile(ndtr(np.array([-1.0, 1.0]))), *record.limits)
    return np.nan_to_num(record.to_real(values), posinf=6, neginf=-6)


def _repeated(names: list[str]) -> set[str]:
    return {name for name in names if names.count(name) > 1}
