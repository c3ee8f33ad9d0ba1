"""Claims that are judged case by case, and the wording of their figures."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import pandas as pd

from dynobs.studies.claims import Claim

Case = TypeVar("Case")
Outcome = tuple[str, bool]  # our figure in words, and whether it meets the criterion
ALPHA = 0.05


class Untested(Exception):
    """The analysis that a claim rests on could not be made."""


def in_each(
    cases: Mapping[str, Case],
    claim: str,
    paper: str,
    criterion: str,
    judge: Callable[[Case], Outcome],
    only: Iterable[str] | None = None,
) -> list[Claim]:
    """One claim that must hold in every case, or in `only` those; none if there is no such case."""
    names = [name for name in cases if only is None or name in only]
    outcomes = [_attempt(judge, cases[name]) for name in names]
    ours = "; ".join(
        f"{name}: {words}" + (" (fails)" if not holds and len(names) > 1 else "")
        for name, (words, holds) in zip(names, outcomes, strict=True)
    )
    return (
        [Claim(claim, paper, ours, criterion, all(holds for _, holds in outcomes))] if names else []
    )


def _attempt(judge: Callable[[Case], Outcome], case: Case) -> Outcome:
    try:
        return judge(case)
    except Untested as error:
        return f"not tested. {error}", False


def near(ours: float, theirs: float, share: float) -> bool:
    return bool(abs(ours - theirs) <= share * abs(theirs))


def listed(values: Iterable[float], form: str = "g") -> str:
    return ", ".join(format(value, form) for value in values)


def p_words(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def f_words(row: pd.Series) -> str:
    return f"F({row['df1']:.3g}, {row['df2']:.4g}) = {row['F']:.1f}, {p_words(row['p'])}"


def t_words(row: pd.Series) -> str:
    return f"t({row['df']:.0f}) = {row['t']:.1f}, {p_words(row['p'])}"
