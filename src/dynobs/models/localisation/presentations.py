"""Several reports of one presentation, which share their measurements.

Each row is scored given the earlier reports of its presentation, so the rows' log-likelihoods sum
to the logarithm of their joint probability. Each report lapses, or not, on its own.
"""

import weakref
from collections.abc import Callable, Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dynobs.errors import RowError
from dynobs.models.graph import Quantity
from dynobs.models.localisation.reports import CUES
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, where
from dynobs.trials import refuse

if TYPE_CHECKING:
    from dynobs.models.localisation.observer import PlaceObserver

# Which of a row's own report, and of the first and the second earlier one, are no guesses.
_SUBSETS = list(product((False, True), repeat=3))[1:]
_CHANCES = ("second", "first", "both", "own", "with_second", "with_first", "with_both")
_ADVICE = "If the column 'presentation' means something else, rename it"


class Presentations:
    """The presentations of one observer's rows."""

    def __init__(self, observer: "PlaceObserver") -> None:
        # In a cycle of references, each observer's tables would outlive their fit.
        self._observer, rows, asked = weakref.proxy(observer), observer.rows, observer.asked
        self._kind = np.where(asked.unity, 2, asked.of_light)
        self.any_shared = len(rows.first_rows) < len(rows)
        if self.any_shared:
            self._check_rows()
        elif "presentation" in rows.table:
            self._refuse_scattered()
        scored = np.flatnonzero(observer.scored)
        self._earlier = np.full((2, len(rows)), -1)
        for back, earlier in enumerate(self._earlier, 1):
            is_shared = rows.trial[scored[back:]] == rows.trial[scored[:-back]]
            earlier[scored[back:][is_shared]] = scored[:-back][is_shared]
        self.later = self._earlier[0] >= 0  # the rows that follow another report

    def _check_rows(self) -> None:
        rows = self._observer.rows
        again = pd.Index(3 * rows.trial + self._kind).duplicated()
        problem = "is one presentation, which can have only one report of each kind (auditory, "
        refuse(rows.table, again, "presentation", f"{problem}visual and unity). {_ADVICE}")
        for cue in CUES:
            places = np.nan_to_num(rows.numbers(cue), nan=np.inf)
            problem = f"differs from the first row of its presentation. {_ADVICE}"
            refuse(rows.table, places != places[rows.first_rows][rows.trial], cue, problem)

    def _refuse_scattered(self) -> None:
        """Rows that are not adjacent would be scored, unnoticed, as if they were independent."""
        rows = self._observer.rows
        stimuli = {cue: rows.numbers(cue) for cue in CUES}
        keys = rows.table[["presentation"]].assign(session=np.cumsum(rows.starts), **stimuli)
        scattered = keys.duplicated() & ~keys.assign(kind=self._kind).duplicated()
        problem = "has other reports further up. Sort the table so that the rows of a presentation "
        bad = (scattered & keys["presentation"].notna()).to_numpy()
        refuse(rows.table, bad, "presentation", f"{problem}are adjacent. {_ADVICE}")

    def shared(self, name: str, quantity: Quantity, active: np.ndarray | bool) -> np.ndarray:
        """Each row's entry of a parameter that a presentation has once, from its `active` rows."""
        rows = self._observer.rows
        active = active & ~self._observer.undefined
        entries = np.maximum.reduceat(np.where(active, quantity.entries, -1), rows.first_rows)
        entries = np.where(entries[rows.trial] < 0, quantity.entries, entries[rows.trial])
        if (differs := active & (entries != quantity.entries)).any():
            raise RowError(
                rows.table.index[differs.argmax()],
                "presentation",
                f"{name} differs between the reports of this presentation, but they share their "
                "measurements and their inference. Let it depend only on columns that are the "
                "same on all rows of a presentation.",
            )
        return entries

    def _reports(self, subset: Sequence[bool]) -> np.ndarray:
        own = np.where(self._observer.scored, np.arange(len(self._kind)), -1)
        chosen, reports = np.array([own, *self._earlier])[list(subset)], np.full((len(own), 3), -1)
        whole = np.flatnonzero((chosen >= 0).all(axis=0))
        reports[whole, self._kind[chosen[:, whole]]] = chosen[:, whole]
        return reports

    def conditional(
        self, chances: Callable[[list[np.ndarray]], list[Quantity]], floor: np.ndarray
    ) -> Quantity:
        """P(a row's report | the earlier ones), before its own lapse.

        `chances` gives the joint probability, before lapses, for each of some arrays (rows, 3).
        They hold the rows that report the sound, the light and unity, or −1 for none. `floor` is
        added to each report's probability, so that none is impossible.
        """
        if not self.later.any():
            return chances([self._reports((True, False, False))])[0]
        given = dict(zip(_CHANCES, chances([*map(self._reports, _SUBSETS)]), strict=True))
        observer, own, lapse = self._observer, given["own"], self._observer["lapse"]
        # A subset that a row lacks gets no weight, so any entry can stand for it.
        arguments: dict = {name: each.where(each.entries >= 0, own) for name, each in given.items()}
        for name, rows in zip(("first", "second"), self._earlier, strict=True):
            arguments[f"{name}_lapse"] = Quantity(lapse.entries[np.maximum(rows, 0)], lapse.stages)
            arguments[f"{name}_guess"] = np.where(rows >= 0, observer.guess[rows], -1.0)
            arguments[f"{name}_floor"] = np.where(rows >= 0, floor[rows], 0.0)
        return observer.graph.apply(_given_earlier, self.later, **arguments).where(self.later, own)


@inline
def _weights(lapse: Lanes, guess: Lanes, floor: Lanes) -> tuple[Lanes, Lanes]:
    """Of an earlier report being meant, and being a guess. A `guess` below 0 marks no report."""
    return where(guess < 0.0, 0.0, 1.0 - lapse), where(guess < 0.0, 1.0, lapse * guess + floor)


@inline
def _given_earlier(
    own: Lanes,
    first: Lanes,
    second: Lanes,
    both: Lanes,
    with_first: Lanes,
    with_second: Lanes,
    with_both: Lanes,
    first_lapse: Lanes,
    first_guess: Lanes,
    first_floor: Lanes,
    second_lapse: Lanes,
    second_guess: Lanes,
    second_floor: Lanes,
) -> Lanes:
    meant, guessed = _weights(first_lapse, first_guess, first_floor)
    also_meant, also_guessed = _weights(second_lapse, second_guess, second_floor)
    joint = also_guessed * (guessed * own + meant * with_first)
    joint += also_meant * (guessed * with_second + meant * with_both)
    earlier = also_guessed * (guessed + meant * first)
    return joint / (earlier + also_meant * (guessed * second + meant * both))
