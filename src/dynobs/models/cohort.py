"""Many subjects' likelihoods, scored in a few compiled calls.

One subject with few distinct trials takes less time to score than Python takes to ask. So the
programs of subjects that have the same kinds of stage are joined into one, stage by stage.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from dynobs.models.graph import Program
from dynobs.models.likelihood import Likelihood
from dynobs.numerics import WIDTH

_MOST_ENTRIES = 8000  # of a joined table, so that it stays in the cache


class _Part(NamedTuple):
    subjects: list[int]
    columns: np.ndarray  # the places of their free values among everybody's
    program: Program
    counts: Any  # a sparse matrix (subjects, the program's entries)

    def totals(self, values: np.ndarray) -> np.ndarray:
        size = WIDTH * max(1, _MOST_ENTRIES // self.program.size)
        blocks = (values[first : first + size] for first in range(0, len(values), size))
        found = [self.counts @ self.program.run(block[:, self.columns]) for block in blocks]
        return np.hstack(found)[:, : len(values)].T


class Cohort:
    """No subject's total depends on who else is in the cohort."""

    def __init__(self, likelihoods: Sequence[Likelihood]) -> None:
        self._n_subjects, self._parts = len(likelihoods), []
        firsts = np.cumsum([0, *(len(each.space.names) for each in likelihoods)])
        for subjects in _alike([each.scoring.program for each in likelihoods]):
            own = [likelihoods[subject] for subject in subjects]
            program, places = _joined([each.scoring.program for each in own])
            entries = [k[each.scoring.entries] for k, each in zip(places, own, strict=True)]
            cells = np.concatenate([each.counts for each in own]), np.concatenate(entries)
            ends = np.cumsum([0, *map(len, entries)])
            counts = sparse.csr_array((*cells, ends), (len(own), program.size))
            columns = np.concatenate([np.arange(firsts[k], firsts[k + 1]) for k in subjects])
            self._parts.append(_Part(subjects, columns, program, counts))

    def totals(self, values: np.ndarray, each: Callable[..., Any] = map) -> np.ndarray:
        """Log-likelihoods (sets, subjects), for values (sets, each subject's free ones in turn)."""
        result = np.empty((len(values), self._n_subjects))
        found = each(lambda part: part.totals(values), self._parts)
        for part, own in zip(self._parts, found, strict=True):
            result[:, part.subjects] = own
        return result

    @property
    def n_parts(self) -> int:
        return len(self._parts)


def _alike(programs: Sequence[Program]) -> Iterator[list[int]]:
    """Groups of programs that can be joined, and that are small enough together."""
    groups: dict[Hashable, list[int]] = {}
    for number, program in enumerate(programs):
        kinds = tuple(stage.kind for stage in program.stages)
        groups.setdefault(number if None in kinds else kinds, []).append(number)
    for group in groups.values():
        count = max(1, _MOST_ENTRIES // max(programs[number].size for number in group))
        yield from (group[first : first + count] for first in range(0, len(group), count))


def _joined(programs: Sequence[Program]) -> tuple[Program, list[np.ndarray]]:
    """One program for all, and the place in its table of each entry of theirs."""
    if len(programs) == 1:
        return programs[0], [np.arange(programs[0].size)]
    places, end, starts = [np.zeros(each.size, np.intp) for each in programs], 0, []
    for spans in zip(*(each.spans for each in programs), strict=True):
        starts.append(end)
        for own, span in zip(places, spans, strict=True):
            own[span], end = end + np.arange(len(span)), end + len(span)
    layers = zip(*(each.stages for each in programs), strict=True)
    stages = [k[0].joined(k, places, start) for k, start in zip(layers, starts[2:], strict=True)]
    return Program(stages, starts[1], np.concatenate([k.constants for k in programs])), places
