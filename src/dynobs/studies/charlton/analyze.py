"""The paper's analyses of a user's discrimination trials, with a report."""

import pandas as pd

from dynobs.checks import whole_number
from dynobs.errors import InputError
from dynobs.report.page import Page
from dynobs.streams import resolve_seed
from dynobs.studies.charlton import sections
from dynobs.studies.charlton.findings import Findings
from dynobs.studies.charlton.group_tests import ALL, GROWTH, TEST
from dynobs.studies.judging import ALPHA, p_words
from dynobs.studies.results import Results

_FEWEST_SUBJECTS = 5  # below this, no signed-rank test can reach 0.05


def analyze_contexts(
    trials: pd.DataFrame, seed: int | None = None, jobs: int | None = None, bootstrap: int = 1000
) -> Results:
    """Every analysis of Charlton et al. that suits the table; table `skipped` names the rest."""
    bootstrap = whole_number("bootstrap", bootstrap, 0, 100_000)
    found = Findings(trials, bootstrap, resolve_seed(seed), jobs)
    for name in found.steps():
        found.attempt(name)
    if not found.fits:
        raise InputError(found.skipped["psychometric curves"])
    verdict = "\n".join([*_conclusions(found), _counts(found)])
    draft = sections.new_draft(
        Page("Decision bias under switching contexts", verdict), found.tables
    )
    sections.add_experiment(draft, found)
    return draft.results(verdict)


def _conclusions(found: Findings) -> list[str]:
    lines = [found.skipped["psychometric curves"]] if "sdt" not in found.fits else []
    if "sdt_tests" in found.tables:
        tests = found.tables["sdt_tests"]
        tests = tests[tests["phase"] == TEST] if found.has_test_phase else tests
        lines += _sentences(tests, "aligned bias", "Choices lean towards the context", "bias")
    if "glm_tests" in found.tables:
        grows = "The bias grows with the trials since a switch"
        lines += _sentences(found.tables["glm_tests"], GROWTH, grows, "change from S = 1 to 10")
    if "aic" in found.tables:
        wins = found.tables["aic"]["best"].value_counts()
        lines.append(f"Best AIC: {', '.join(f'{name} in {n}' for name, n in wins.items())}.")
    return lines


def _sentences(tests: pd.DataFrame, test: str, finding: str, quantity: str) -> list[str]:
    lines = []
    for _, row in tests[(tests["test"] == test) & (tests["subjects"] == ALL)].iterrows():
        place = "".join(f" at {key} {row[key]}" for key in ("contrast",) if row[key])
        place += f" in phase {row['phase']}" if row["phase"] not in ("", TEST) else ""
        size = f"median {quantity} is {row['median']:+.3g}"
        if row["n"] < _FEWEST_SUBJECTS:
            lines.append(f"With too few subjects for a test ({row['n']}), the {size}{place}.")
        else:
            lead = finding if row["p"] < ALPHA else f"No clear sign that {finding.lower()}"
            lines.append(f"{lead}{place}: the {size}, one-sided {p_words(row['p'])}.")
    return lines


def _counts(found: Findings) -> str:
    notes = found.tables["fit_notes"]
    counts = {
        "Subjects": found.trials["subject"].nunique(),
        "Responses": found.trials["response"].count(),
        "Subjects with a note on a fit": notes["subject"].nunique(),
        "Analyses skipped": len(found.skipped),
    }
    return " ".join(f"{name}: {count:,}." for name, count in counts.items())
