"""What a pooled fit says of the population, in the parameters' own units."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dynobs.inference.diagnostics import Diagnostics
from dynobs.inference.pooled.population import Population
from dynobs.inference.result import Note, SubjectFit
from dynobs.parameters.constraints import bare

_COMPARED = ("mean", "slope")
_ALL_PAIRS = 8  # with more levels or groups, each is compared with the first only


class Quantity(NamedTuple):
    quantity: str  # mean, median, spread, slope, correlation or difference
    of: str
    group: str  # empty without groups

    @property
    def name(self) -> str:
        return f"{self.quantity}[{self.of}{' | ' * bool(self.group)}{self.group}]"


class GroupDraws(NamedTuple):
    population: Population
    centres: np.ndarray  # (chains, draws, size)
    spreads: np.ndarray


def quantities(groups: Mapping[str, GroupDraws]) -> dict[Quantity, np.ndarray]:
    """Draws (chains, draws) of each. A difference is between two means, or two slopes."""
    found = {
        Quantity(quantity, name, group): draws
        for group, own in groups.items()
        for quantity, name, draws in _described(own)
    }
    compared = {(k.of, k.group): draws for k, draws in found.items() if k.quantity in _COMPARED}
    for group, own in groups.items():
        families: dict[tuple[str, str], list[str]] = {}
        for name in own.population.names:
            families.setdefault((bare(name), ""), []).append(name)
        for each in own.population.covariates:
            families.setdefault((bare(each.parameter), each.term), []).append(each.name)
        for first, second in (pair for names in families.values() for pair in _pairs(names)):
            key = Quantity("difference", f"{second} - {first}", group)
            found[key] = compared[second, group] - compared[first, group]
    for name in dict.fromkeys(name for name, _ in compared):
        for first, second in _pairs([group for group in groups if (name, group) in compared]):
            key = Quantity("difference", name, f"{second} - {first}")
            found[key] = compared[name, second] - compared[name, first]
    return found


def _described(draws: GroupDraws) -> Iterator[tuple[str, str, np.ndarray]]:
    population, centres, spreads = draws
    for index, name in enumerate(population.names):
        mean, sd = population.moments(index, centres[..., index], np.exp(spreads[..., index]))
        yield "mean", name, mean
        yield "median", name, population.value(index, centres[..., index])
        yield "spread", name, sd
    for index, covariate in enumerate(population.covariates):
        yield "slope", covariate.name, population.slope(index, centres)
    for name in population.families:
        yield "correlation", name, population.correlation(name, spreads)


def _pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    pairs = list(combinations(names, 2))
    return pairs if len(names) <= _ALL_PAIRS else pairs[: len(names) - 1]


def population_result(
    keys: Sequence[Quantity],
    draws: np.ndarray,
    diagnostics: Diagnostics,
    scores: dict[str, int],
    notes: Sequence[Note],
) -> SubjectFit:
    flat = np.concatenate(draws)
    numbers = {"estimate": np.median(flat, axis=0), "sd": flat.std(axis=0, ddof=1)}
    columns = {name: values.tolist() for name, values in (numbers | diagnostics._asdict()).items()}
    labels = {field: [getattr(key, field) for key in keys] for field in Quantity._fields}
    parameters = {"parameter": [key.name for key in keys], **labels, **columns}
    parameters["reaches_zero"] = [key.quantity == "spread" for key in keys]
    return SubjectFit(parameters, scores, tuple(notes), draws)
