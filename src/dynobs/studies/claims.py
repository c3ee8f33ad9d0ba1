"""A paper's claims, judged in many cohorts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dynobs.errors import InputError
from dynobs.studies.findings import Findings

ALPHA = 0.05
# A claim holds if it meets its criterion in this share of the cohorts: the usual aim for power.
LEAST_RATE = 0.8
KINDS = {
    "simulation": "a result of the paper's own simulations, which must reproduce",
    "prediction": "something that people did, and that the model should do too",
    "control": "an observer who lacks an effect must not be found to have it",
    "check": "true by construction in a simulation, such as getting back the generating values",
    "people": "it needs human data, and is judged only on your own trials",
}
OUTCOMES = ["claim", "case", "ours", "holds"]

Outcome = tuple[str, bool]  # our result in words, and whether it meets the criterion
Judge = Callable[[Any], Outcome]


@dataclass(frozen=True)
class Claim:
    """What is claimed, the paper's figure, and the criterion that `judge` applies.

    `cases` names parts of a cohort, and the claim must hold in each. With `jointly`, the judge
    gets them all at once, as a list. Tables show only what follows the comma in a case's name.
    """

    kind: str
    claim: str
    paper: str
    criterion: str
    judge: Judge
    cases: Sequence[str]
    jointly: bool = False

    def outcomes(self, parts: Mapping[str, Findings]) -> Iterator[tuple[Any, ...]]:
        """A row of `OUTCOMES` for each case. `holds` is None where no test could be made."""
        cases: dict[str, Any] = {
            name.split(", ")[-1]: parts[name] for name in self.cases if name in parts
        }
        if self.jointly:
            cases = {", ".join(cases): list(cases.values())} if len(cases) > 1 else {}
        for name, case in cases.items():
            try:
                ours, holds = self.judge(case)
                yield self.claim, name, ours, bool(holds)
            except InputError as error:
                yield self.claim, name, f"not tested. {error}", None


def claims_table(claims: Iterable[Claim], outcomes: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim, from `OUTCOMES` with a column `cohort`. `ours` is the first cohort's.

    `holds` is empty for a claim that was never tested, and `rate` for one tested only once.
    """
    rows = [
        {"claim": each.claim, "kind": each.kind, "paper": each.paper, "criterion": each.criterion}
        | _tally(outcomes[outcomes["claim"] == each.claim])
        for each in claims
    ]
    columns = ["claim", "kind", "paper", "ours", "criterion", "holds", "rate", "rate_by_case"]
    table = pd.DataFrame(rows, columns=columns).astype({"holds": "boolean", "rate": float})
    return table.sort_values("kind", key=lambda kinds: kinds.map(list(KINDS).index), kind="stable")


def _tally(outcomes: pd.DataFrame) -> dict[str, Any]:
    first = outcomes[outcomes["cohort"] == 1]
    ours = [f"{row.case}: " * (len(first) > 1) + row.ours for row in first.itertuples()]
    found: dict[str, Any] = {"ours": "; ".join(ours) or "not tested"}
    if outcomes["holds"].notna().any():
        met = outcomes["holds"].eq(True)  # a cohort whose test could not be made counts against
        by_cohort = met.groupby(outcomes["cohort"]).all()
        by_case = met.groupby(outcomes["case"], sort=False).mean()
        found["holds"] = by_cohort.mean() >= LEAST_RATE
        if len(by_cohort) > 1:
            found["rate"] = by_cohort.mean()
            if len(by_case) > 1 and not met.all():
                found["rate_by_case"] = "; ".join(f"{n}: {r:.2f}" for n, r in by_case.items())
    return found


def count_by_kind(table: pd.DataFrame) -> str:
    """How many claims of each kind hold, in a sentence or two."""
    kinds = table.dropna(subset="holds").groupby("kind", sort=False)["holds"]
    counts = ", ".join(f"{kind} {holds.sum()} of {len(holds)}" for kind, holds in kinds)
    untested = table["holds"].isna().sum()
    return f"Claims that hold, by kind: {counts}." + f" Not tested: {untested}." * bool(untested)


def matches(share: float, *quantities: str) -> Judge:
    """A judge of whether each of these `numbers` is within this share of the paper's."""

    def judge(found: Findings) -> Outcome:
        pairs = [found.numbers[name] for name in quantities]
        holds = all(abs(ours - printed) <= share * abs(printed) for printed, ours in pairs)
        return listed((ours for _, ours in pairs), ".3g"), holds

    return judge


def listed(values: Iterable[float], form: str = "g") -> str:
    return ", ".join(format(value, form) for value in values)


def p_words(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def statistic_words(row: pd.Series) -> str:
    """A row of an ANOVA, of t-tests or of rank tests, as a paper would give it."""
    if "F" in row:
        return f"F({row['df1']:.3g}, {row['df2']:.4g}) = {row['F']:.1f}, {p_words(row['p'])}"
    if "t" in row:
        return f"t({row['df']:.0f}) = {row['t']:.1f}, {p_words(row['p'])}"
    return f"median {row['median']:+.3f}, {p_words(row['p'])}"
