"""Running a paper's pipeline on many independent cohorts, and reporting on its claims."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from dynobs.inference.workers import Progress, as_finished, thread_count
from dynobs.report.page import Page
from dynobs.streams import resolve_seed, stream
from dynobs.studies.claims import KINDS, LEAST_RATE, OUTCOMES, Claim, claims_table, count_by_kind
from dynobs.studies.draft import Draft
from dynobs.studies.findings import Findings
from dynobs.studies.results import Results

COHORTS = 20
RULE = (
    f"A claim's rate is the share of {COHORTS} independent cohorts in which it meets its criterion "
    f"in every case. It holds if that rate is at least {LEAST_RATE}. This rule was fixed before "
    "any cohort was run. A rate near it can fall on the other side with another seed."
)
Parts = dict[str, Findings]


@dataclass(frozen=True)
class Cohort:
    """One independent repetition of a whole paper. The report shows the first."""

    seed: int
    number: int = 1
    quick: bool = False
    jobs: int = 1

    @property
    def full(self) -> bool:
        """Whether this cohort gets the paper's slowest methods."""
        return self.number == 1 and not self.quick

    def seed_for(self, *purpose: object) -> int:
        return int(stream(self.seed, "cohort", self.number, *purpose).integers(2**31))


@dataclass(frozen=True)
class Paper:
    """A cohort's parts are its `subjects`, simulated or a user's, and its `simulations`.

    `report` adds the first cohort's sections to a draft, and returns sentences for the verdict.
    """

    title: str
    year: int
    claims: Sequence[Claim]
    caveats: Sequence[str]
    captions: tuple[Mapping[str, str], Mapping[str, str]]  # of tables, and of figures
    subjects: Callable[[Cohort, pd.DataFrame | None], Mapping[str, Findings]]
    simulations: Callable[[Cohort], Mapping[str, Findings]]
    report: Callable[[Draft, dict], list[str]]

    def parts(self, cohort: Cohort, data: pd.DataFrame | None = None) -> Parts:
        """A user's subjects are part of the first cohort alone."""
        subjects = self.subjects(cohort, data) if data is None or cohort.number == 1 else {}
        return {**subjects, **self.simulations(cohort)}

    def judge(self, parts: Parts, people: bool = False) -> pd.DataFrame:
        """The outcome of each claim in each of its cases."""
        claims = [claim for claim in self.claims if people or claim.kind != "people"]
        return pd.DataFrame([row for c in claims for row in c.outcomes(parts)], columns=OUTCOMES)

    def reproduce(
        self,
        data: pd.DataFrame | None = None,
        quick: bool = False,
        seed: int | None = None,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> Results:
        """Run the paper's analyses and simulations in 20 cohorts, and judge its claims.

        Parameters
        ----------
        data
            Your own trials, which take the place of the simulated subjects.
        quick
            Run one small cohort. This tests the pipeline, and is too small to judge the claims.
        seed
            The seed of the random numbers. By default it is the paper's year.
        jobs, progress
            As in `dynobs.fit`.

        Returns
        -------
        Results
            The table `claims` has each claim's `kind`, `rate` and whether it `holds`.

        Examples
        --------
        >>> dynobs.studies.charlton.reproduce(quick=True).tables["claims"]  # doctest: +SKIP
        """
        start = Cohort(
            resolve_seed(self.year if seed is None else seed), 1, quick, thread_count(jobs)
        )
        first, count = self.parts(start, data), 1 if quick else COHORTS
        report = progress or (lambda *_: None)

        def run(number: int) -> tuple[pd.DataFrame, pd.DataFrame]:
            parts = (
                first if number == 1 else self.parts(replace(start, number=number, jobs=1), data)
            )
            return self.judge(parts, people=data is not None).assign(cohort=number), _numbers(parts)

        report("Cohorts", 0, count)
        done = {1: run(1)}  # the slowest cohort shares its work among the threads
        # The steps silence their own warnings, but threads would undo each other's filters.
        with warnings.catch_warnings(action="ignore"):
            for number, future in as_finished(run, range(2, count + 1), start.jobs):
                done[number] = future.result()
                report("Cohorts", len(done), count)
        report("Drawing the figures", count, count)
        outcomes, numbers = zip(*(done[number] for number in sorted(done)), strict=True)
        cohorts = pd.concat(outcomes, ignore_index=True)[["cohort", *OUTCOMES]]
        claims = claims_table(self.claims, cohorts).reset_index(drop=True)
        tables = {
            "claims": claims,
            "cohorts": cohorts,
            "numbers": _over_cohorts(pd.concat(numbers)),
        }
        return self._results(tables, first, start, simulated=data is None)

    def _results(self, tables: dict, first: Parts, cohort: Cohort, simulated: bool) -> Results:
        draft = Draft(Page(self.title, "", simulated), tables, *self.captions)
        _add_claims(draft.page, tables["claims"], tables["numbers"])
        draft.page.section("Departures and limits").items(self.caveats)
        lines = [count_by_kind(tables["claims"]), *self.report(draft, first)]
        if simulated:
            lines.append(
                "All subjects are simulated. They show what the paper's model predicts, and are "
                "no evidence about people."
            )
        else:
            lines.append(
                "Claims about your subjects are judged once, and have no rate. The controls and "
                "the paper's own simulations are simulated."
            )
        if cohort.quick:
            lines.append("This quick run has one small cohort, and cannot judge the claims.")
        draft.page.methods(f"The seed was {cohort.seed}.").verdict = "\n".join(lines)
        return draft.results()


def _numbers(parts: Parts) -> pd.DataFrame:
    known = {case: part.numbers for case, part in parts.items() if part.has("numbers")}
    rows = [(case, name, *pair) for case, each in known.items() for name, pair in each.items()]
    return pd.DataFrame(rows, columns=["case", "quantity", "paper", "ours"])


def _over_cohorts(numbers: pd.DataFrame) -> pd.DataFrame:
    """Each quantity's printed value, and the median and range of ours over the cohorts."""
    groups = numbers.groupby(["case", "quantity"], sort=False)
    ours = groups["ours"].agg(median="median", lowest="min", highest="max")
    return groups[["paper"]].first().join(ours).reset_index()


def _add_claims(page: Page, claims: pd.DataFrame, numbers: pd.DataFrame) -> None:
    page.section("Claims").text(f"{RULE} The column 'ours' and all figures show the first cohort.")
    for kind, rows in claims.groupby("kind", sort=False):
        shown = rows.sort_values("holds", kind="stable").drop(columns="kind")
        shown = shown.dropna(axis=1, how="all")
        page.table(shown, f"{str(kind).capitalize()}: {KINDS[str(kind)]}", folded=False)
    page.table(numbers, "The paper's numbers, beside the median and range of ours over the cohorts")
