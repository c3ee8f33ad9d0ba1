"""The verdict and the report of a search for a design."""

from functools import partial

import numpy as np
import pandas as pd

from dynobs.report.figures.planning import plot_design_scores
from dynobs.report.page import Page
from dynobs.studies.draft import Draft
from dynobs.studies.results import Results
from dynobs.studies.simulation import pages, power_page
from dynobs.studies.simulation.replicates import Scenario
from dynobs.wording import counted

_MOST_BARS = 15
_NEGLIGIBLE = 1e-3  # a difference of log-likelihoods
_TABLES = power_page.TABLES | {
    "designs": "The log-likelihood that the refitted rival is expected to lose on one subject, if "
    "each model is true. The score is the mean of the two. A name lists the settings that the "
    "search changed.",
    "confirmation": "The same, from both models' fits to freshly simulated subjects. The search's "
    "winner is partly lucky; these subjects had no part in choosing it.",
}
_FIGURES = power_page.FIGURES | {
    "designs": "The best designs, and the baseline in grey, with two standard errors each way."
}


def search_results(
    baseline: Scenario, sequences: int, exact: bool, tables: dict[str, pd.DataFrame], figures: bool
) -> Results:
    designs = tables["designs"]
    lines = [_found(designs), *_confirmed(tables), *pages.failures_sentence(tables["failures"])]
    verdict = "\n".join(lines)
    draft = Draft(Page("Design search", verdict, simulated=True), tables, _TABLES, _FIGURES)
    draft.page.section("Designs")
    if figures:
        shown = designs[(designs.index < _MOST_BARS) | designs["baseline"]]
        panel = {"": partial(plot_design_scores, shown)}
        draft.draw("designs", panel, width=9.5, height=1.2 + 0.27 * len(shown))
    draft.show("designs")
    how = (
        "The rival was fitted to the true model's probabilities of all responses"
        if exact
        else "As responses are continuous or affect a model's beliefs, both models were fitted to "
        "sampled responses, which is noisier"
    )
    draft.page.methods(f"{how}, on {sequences:,} sequences for each design and set of values.")
    if "confirmation" in tables:
        draft.page.section("On fresh simulations")
        draft.show("confirmation")
        power_page.show_power(draft, "candidate", figures)
        draft.page.methods(power_page.METHODS)
    pages.close(draft, baseline, f"{baseline.source.describe()}, as the baseline")
    draft.page.methods("A fit to sampled responses has ½ taken off for each free parameter.")
    return draft.results(verdict)


def _score(row: pd.Series) -> str:
    return f"{row['score']:.3g} ± {row['score_se']:.2g}"


def _found(designs: pd.DataFrame) -> str:
    best, usual = designs.iloc[0], designs[designs["baseline"]].iloc[0]
    if best["score"] < _NEGLIGIBLE:
        return f"None of the {len(designs):,} designs tells these models apart."
    lead = f"Of {len(designs):,} designs, the best is {best['candidate']}"
    loss = f"the wrong model is expected to lose {_score(best)} in log-likelihood on a subject"
    if best["baseline"]:
        return f"{lead}, the baseline: {loss}."
    known = usual["score"] > max(2 * usual["score_se"], _NEGLIGIBLE)
    ratio = f", or {best['score'] / usual['score']:.1f} times as much" if known else ""
    return f"{lead}: {loss}, against {_score(usual)} at the baseline{ratio}."


def _confirmed(tables: dict[str, pd.DataFrame]) -> list[str]:
    if "confirmation" not in tables:
        return ["That was not confirmed on fresh simulations."]
    fresh, power = tables["confirmation"], tables["power"]
    usual, best = fresh.iloc[0], fresh.iloc[-1]
    words = f"Fresh simulations give {_score(best)}."
    if len(fresh) > 1:
        gain = best["score"] - usual["score"] > 2 * np.hypot(best["score_se"], usual["score_se"])
        words = (
            f"Fresh simulations {'confirm' if gain else 'do not confirm'} a gain: "
            f"{_score(best)} against {_score(usual)}."
        )
    # The smallest group that is enough at the best design, or else the largest.
    plans = power[power["candidate"] == best["candidate"]].groupby("subjects")
    size = min((n for n, rows in plans if power_page.is_enough(rows)), default=max(plans.groups))
    at_size = dict(list(power[power["subjects"] == size].groupby("candidate")))
    chances = f"With {counted(size, 'subject')}, the chance of a correct verdict is "
    chances += power_page.chances(at_size[best["candidate"]])
    if len(fresh) > 1:
        chances += f". At the baseline it is {power_page.chances(at_size[usual['candidate']])}"
    return [words, f"{chances}."]
