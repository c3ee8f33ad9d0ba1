"""The search for the design that best tells models apart, and its report."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from dynobs.checks import whole_number
from dynobs.designs import design_settings
from dynobs.errors import InputError, unknown
from dynobs.inference.settings import make_settings
from dynobs.inference.workers import Progress, Runner, Store
from dynobs.report.figures.planning import plot_design_scores
from dynobs.report.page import Page
from dynobs.studies.draft import Draft
from dynobs.studies.results import Results
from dynobs.studies.simulation import groups, pages, power
from dynobs.studies.simulation import tables as tabulate
from dynobs.studies.simulation.replicates import (
    MOST_REPLICATES,
    Models,
    Record,
    Scenario,
    listed_models,
    run_scenarios,
)
from dynobs.studies.simulation.separation import sampled_differences, separate
from dynobs.studies.stacking import stacked, together
from dynobs.wording import counted

MOST_CANDIDATES = 10_000
_MOST_BARS = 15
_NEGLIGIBLE = 1e-3  # a difference of log-likelihoods
_TABLES = power.TABLES | {
    "designs": "The log-likelihood that the refitted rival is expected to lose on one subject, if "
    "each model is true. The score is the mean of the two. A name lists the settings that the "
    "search changed.",
    "confirmation": "The same, from both models' fits to freshly simulated subjects. The search's "
    "winner is partly lucky; these subjects had no part in choosing it.",
}
_FIGURES = power.FIGURES | {
    "designs": "The best designs, and the baseline in grey, with two standard errors each way."
}


def search_design(
    models: Models,
    design: str | Sequence[str],
    space: Mapping[str, Sequence[Any]] | None = None,
    params: Any = None,
    sequences: int = 4,
    replicates: int = 100,
    subjects: int | Sequence[int] = power.SUBJECTS,
    *,
    design_options: dict[str, Any] | None = None,
    criterion: str | None = None,
    figures: bool = True,
    seed: int | None = None,
    jobs: int | None = None,
    client: Any = None,
    progress: Progress | None = None,
    store: Store | None = None,
    **settings: Any,
) -> Results:
    """Find the design that best tells two models apart.

    A design's score is the log-likelihood that the refitted rival is expected to lose on one
    subject, averaged over which model is true. The baseline is the first design with only
    `design_options`. It sets the count of trials for all.

    Parameters
    ----------
    models
        The two models.
    design
        A design's name, or a list of names.
    space
        The values to try, by the name of a setting. Every combination is scored.
    params, subjects, design_options, criterion, figures
        As in `power`.
    sequences
        The number of trial sequences over which a score is averaged.
    replicates
        The fresh subjects of each model on whom the baseline and the best design are then tried. 0
        skips that.
    seed
        The seed of the random numbers.
    jobs, client, progress, store
        As in `dynobs.fit`.
    **settings
        Other settings of the fits.

    Returns
    -------
    Results
        The tables `designs`, `confirmation` and `power`.

    Examples
    --------
    >>> rivals = ["exponential-learner", "bayesian-learner"]
    >>> dynobs.studies.search_design(rivals, "sinusoid", {"n_dots": [5, 20]})  # doctest: +SKIP
    """
    models = listed_models(models)
    if len(models) != 2:
        raise InputError(f"A search for a design takes two models, not {len(models)}.")
    sequences = whole_number("sequences", sequences, 2, MOST_REPLICATES)
    if replicates != 0:
        whole_number("replicates, unless 0,", replicates, power.FEWEST_REPLICATES, MOST_REPLICATES)
    sizes = groups.counts_of("subjects", subjects, 1, groups.MOST_SUBJECTS)
    fitting = make_settings(seed=seed, **{"method": "ml", "intervals": False} | settings)
    scenarios = {}
    for name, (base, options) in _candidates(design, space or {}, design_options or {}).items():
        try:
            scenarios[name] = Scenario.checked(models, base, options, params, fitting, criterion)
        except InputError as error:
            raise InputError(f"In {name}: {error}") from None
    baseline, usual = next(iter(scenarios.items()))
    runner = Runner(jobs, client, progress, store)
    # One purpose, so all candidates share their random numbers and their ranks are steadier.
    scored = run_scenarios(runner, "search", scenarios, sequences, separate)
    designs = _scores(scored, usual.labels).assign(baseline=lambda t: t["candidate"] == baseline)
    failures = _failures(scored)
    if designs["score"].isna().all():
        raise tabulate.all_failed(failures)
    designs = designs.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    tables = {"designs": designs, "failures": failures}
    if replicates:
        finalists = {name: scenarios[name] for name in (baseline, designs["candidate"].iloc[0])}
        pools = run_scenarios(runner, "confirmation {}", finalists, replicates)
        tables |= _confirmation(pools, usual, sizes)
        tables["failures"] = _failures({n: own + pools.get(n, []) for n, own in scored.items()})
    exact = all(record.get("exact", True) for own in scored.values() for record in own)
    return _results(usual, sequences, exact, tables, figures)


def _candidates(
    design: str | Sequence[str], space: Mapping[str, Sequence[Any]], held: dict[str, Any]
) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each distinct design and its options, by name, the baseline first."""
    names = [design] if isinstance(design, str) else design
    if isinstance(design, pd.DataFrame) or not names:
        raise InputError("A search varies the settings of named designs. Name one or more.")
    known = {key: None for name in names for key in design_settings(name)}
    for key in [*space, *held]:
        if key not in known:
            raise unknown("setting of the design", key, known)
    for key, values in space.items():
        if isinstance(values, str) or not np.iterable(values) or not len(values):
            raise InputError(f"The search needs a list of values for {key}, not {values!r}.")
    if len(names) * math.prod(map(len, space.values())) > MOST_CANDIDATES:
        raise InputError(f"That is more than {MOST_CANDIDATES:,} designs. Try fewer values.")
    # Designs differ in their usual length, and more trials would pass for a better design.
    held, found = {"trials": design_settings(names[0])["trials"]} | held, {}
    for name, chosen in [(names[0], {}), *_combinations(names, space)]:
        usual = {key: held.get(key, value) for key, value in design_settings(name).items()}
        changed = {key: value for key, value in chosen.items() if value != usual[key]}
        label = ", ".join([name, *(f"{key}={value}" for key, value in changed.items())])
        found[label] = name, usual | changed
    if len(found) < 2:
        raise InputError("There is nothing to search: give other values, or a second design.")
    return found


def _combinations(
    names: Sequence[str], space: Mapping[str, Sequence[Any]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    for name in names:
        own = {key: values for key, values in space.items() if key in design_settings(name)}
        for values in product(*own.values()):
            yield name, dict(zip(own, values, strict=True))


def _scores(records: dict[str, list[Record]], labels: list[str]) -> pd.DataFrame:
    """A row a candidate: the mean difference if each model is true, and the mean of the two."""
    rows = [
        (name, record["model"], difference)
        for name, own in records.items()
        for record in own
        for difference in record.get("differences", {}).values()
    ]
    table = pd.DataFrame(rows, columns=["candidate", "model", "value"]).astype({"value": float})
    cells = table.groupby(["candidate", "model"])["value"]
    means, errors = (
        each.unstack().reindex(index=list(records), columns=labels)
        for each in (cells.mean(), cells.sem())
    )
    scores = {
        "score": means.mean(axis=1, skipna=False),
        "score_se": (errors**2).sum(axis=1, skipna=False) ** 0.5 / len(labels),
    }
    return pd.DataFrame(scores).join(means.add_prefix("if ")).rename_axis("candidate").reset_index()


def _failures(records: dict[str, list[Record]]) -> pd.DataFrame:
    return stacked(
        {name: tabulate.failures_table(own) for name, own in records.items()}, "candidate"
    )


def _confirmation(
    pools: dict[str, list[Record]], scenario: Scenario, sizes: list[int]
) -> dict[str, pd.DataFrame]:
    labels, criterion, seed = scenario.labels, scenario.criterion, scenario.settings.seed
    parts = {
        name: {
            "power": groups.power_table(own, labels, criterion, sizes, seed),
            "scores": tabulate.record_tables(own)["scores"],
        }
        for name, own in pools.items()
    }
    sampled = {
        name: [
            record | {"differences": sampled_differences(record["model"], record["scores"])}
            for record in own
            if not record["failures"]
        ]
        for name, own in pools.items()
    }
    return {"confirmation": _scores(sampled, labels)} | together(parts, "candidate")


def _results(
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
        power.show_power(draft, "candidate", figures)
        draft.page.methods(power.METHODS)
    pages.add_methods(draft, baseline, f"{baseline.source.describe()}, as the baseline")
    draft.page.methods("A fit to sampled responses has ½ taken off for each free parameter.")
    return draft.results()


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
    fresh, chance = tables["confirmation"], tables["power"]
    usual, best = fresh.iloc[0], fresh.iloc[-1]
    words = f"Fresh simulations give {_score(best)}."
    if len(fresh) > 1:
        gain = best["score"] - usual["score"] > 2 * np.hypot(best["score_se"], usual["score_se"])
        words = (
            f"Fresh simulations {'confirm' if gain else 'do not confirm'} a gain: "
            f"{_score(best)} against {_score(usual)}."
        )
    # The smallest group that is enough at the best design, or else the largest.
    plans = chance[chance["candidate"] == best["candidate"]].groupby("subjects")
    size = min((n for n, rows in plans if power.is_enough(rows)), default=max(plans.groups))
    at_size = dict(list(chance[chance["subjects"] == size].groupby("candidate")))
    chances = f"With {counted(size, 'subject')}, the chance of a correct verdict is "
    chances += power.chances(at_size[best["candidate"]])
    if len(fresh) > 1:
        chances += f". At the baseline it is {power.chances(at_size[usual['candidate']])}"
    return [words, f"{chances}."]
