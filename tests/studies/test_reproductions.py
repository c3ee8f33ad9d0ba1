import gc
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.models.observer import Observer
from dynobs.studies import beierholm, charlton
from dynobs.studies.beierholm.simulations import Reproduced
from dynobs.studies.charlton.simulations import SIGMA, STEP, stand_in
from dynobs.studies.claims import Claim, claims_table, count_by_kind
from dynobs.studies.findings import Findings, step
from dynobs.studies.reproducing import Cohort, Paper
from tests.analysis.linear_observer import observed

PAPERS = {
    "beierholm2020": beierholm.reproduction.PAPER,
    "charlton2023": charlton.reproduction.PAPER,
}
BEIERHOLM = PAPERS["beierholm2020"]


def pinned(name):
    """The claims of the full run at the default seed."""
    return pd.read_csv(Path(__file__).with_name(f"{name}.csv"), dtype={"holds": "boolean"})


@pytest.mark.parametrize("name", PAPERS)
def test_a_cohort_agrees_with_the_claims_that_always_or_never_hold(name):
    paper, rates = PAPERS[name], pinned(name).set_index("claim")["rate"]
    assert set(rates.index) == {claim.claim for claim in paper.claims}
    outcomes = paper.judge(paper.parts(Cohort(paper.year, 2)))
    assert outcomes["holds"].notna().all()
    certain = rates[rates.isin([0, 1])]
    met = outcomes.groupby("claim")["holds"].all()[certain.index]
    assert met.to_dict() == certain.eq(1).to_dict()


@pytest.mark.skipif("DYNOBS_FULL" not in os.environ, reason="takes minutes; set DYNOBS_FULL=1")
@pytest.mark.parametrize("name", PAPERS)
def test_the_full_run_has_the_pinned_claims(name):
    columns = ["claim", "kind", "holds"]
    assert PAPERS[name].reproduce().tables["claims"][columns].equals(pinned(name)[columns])


@pytest.mark.parametrize("name", PAPERS)
def test_the_docs_have_the_reports_caveats_and_the_pinned_counts(name):
    text = (Path(__file__).parents[2] / "docs" / f"{name}.md").read_text("utf-8")
    bullets = re.split(r"\n- ", text.split("## Departures and limits")[1])[1:]
    assert [" ".join(each.split()) for each in bullets] == list(PAPERS[name].caveats)
    for kind, holds in pinned(name).dropna(subset="holds").groupby("kind")["holds"]:
        assert re.search(rf"\| `{kind}` \|.*\| {holds.sum()} of {len(holds)} \|", text)


@pytest.mark.parametrize("name", PAPERS)
def test_a_quick_run_says_everywhere_that_it_is_simulated(name):
    results = PAPERS[name].reproduce(quick=True, jobs=1)
    assert results.page.simulated and "no evidence about people" in results.verdict
    assert {figure.get_supxlabel() for figure in results.figures.values()} == {"Simulated data"}
    assert results.tables["skipped"].empty


class Toy(Findings):
    def __init__(self, number):
        super().__init__()
        self.number = number

    @step
    def numbers(self):
        if self.number == 20:
            raise dynobs.InputError("Too few.")
        return {"number": (3, self.number)}


def up_to(limit, kind="prediction", case="subjects"):
    def judge(toy):
        return str(toy.number), toy.numbers["number"][1] <= limit

    return Claim(kind, f"{kind} {limit}", "", "", judge, [case])


@pytest.mark.parametrize("own", [False, True])
def test_a_claim_holds_in_four_fifths_of_the_cohorts_and_people_need_data(own):
    claims = [up_to(16), up_to(15), up_to(20, "simulation", "model"), up_to(1, "people")]
    toy = Paper(
        *("Toy", 1, claims, ["A caveat."], ({}, {})),
        subjects=lambda cohort, data: {"subjects": Toy(cohort.number)},
        simulations=lambda cohort: {"model": Toy(cohort.number)},
        report=lambda draft, parts: [],
    )
    results = toy.reproduce(pd.DataFrame() if own else None)
    table = results.tables["claims"]
    assert table["kind"].tolist() == ["simulation", "prediction", "prediction", "people"]
    assert table["holds"].tolist() == ([True] * 4 if own else [True, True, False, pd.NA])
    np.testing.assert_equal(
        table["rate"].values, [0.95, *([np.nan] * 2 if own else [0.8, 0.75]), np.nan]
    )
    assert results.tables["numbers"].iloc[-1].tolist() == ["model", "number", 3, 10, 1, 19]
    assert "A caveat." in results.page.html() and results.page.simulated != own


def test_a_claim_must_hold_in_every_case_of_a_cohort():
    outcomes = pd.DataFrame({"cohort": [1, 1, 2, 2], "case": ["a", "b"] * 2, "ours": "x"})
    outcomes = outcomes.assign(claim="control 1", holds=[True, False, True, True])
    table = claims_table([up_to(1, "control")], outcomes)
    assert table[["rate", "rate_by_case"]].iloc[0].tolist() == [0.5, "a: 1.00; b: 0.50"]
    assert count_by_kind(table) == "Claims that hold, by kind: control 0 of 1."


def test_cohorts_are_independent():
    first, second = (BEIERHOLM.subjects(Cohort(1, n, True), None)["random-walk-2"] for n in (1, 2))
    assert not np.allclose(first.spectrum["amplitude"], second.spectrum["amplitude"], atol=0.05)


@pytest.mark.parametrize("memory", [0.0, 0.5])
def test_claims_and_controls_tell_memory_from_none(memory):
    found = Reproduced(observed(memory=memory), sequence="sinusoid")
    outcomes = BEIERHOLM.judge({"sinusoid": found, "causal-inference, sinusoid": found})
    holds = outcomes.set_index("claim")["holds"]
    assert holds.filter(like="The weight is lower while").tolist() == [memory > 0]
    assert holds.filter(like="At a given SD").tolist() == [memory > 0]
    assert holds.filter(like="the static observer").tolist() == [memory == 0] * 3


@pytest.mark.parametrize(
    ("wins", "undecided"), [([0.91, 1, 1, 0.99], False), ([0.99, 0.2], True), ([0.6, 0.9], True)]
)
def test_learners_are_told_apart_if_one_always_leads(wins, undecided):
    class Compared:
        def __init__(self, win):
            self.exceedance = lambda *_: win

    [claim] = [each for each in BEIERHOLM.claims if "told apart" in each.claim]
    assert claim.judge(list(map(Compared, wins)))[1] == undecided


def test_the_stand_ins_with_a_veridical_cue_have_the_papers_bias():
    assert SIGMA["low"] - SIGMA["high"] == pytest.approx(0.303)
    trials = dynobs.design("context-test", trials=100_000, step=STEP, contrasts="low", seed=1)
    assumed = {name: stand_in(1.0)[name] for name in ("hazard", "cue_concentration")}
    params = assumed | {"sigma": SIGMA["low"]}
    trials = dynobs.model("ideal-observer").simulate(trials, params, seed=1)
    fit = dynobs.fit(dynobs.model("sdt", fixed={"lapse": 0}), trials, "ml")
    assert charlton.normalised_bias(fit)["normalised_bias"][0] == pytest.approx(0.31, abs=0.025)


def test_a_users_table_replaces_the_experiments_and_exclusions_are_named():
    model = dynobs.model("exponential-learner")
    trials = dynobs.design("sinusoid", subjects=3, seed=1)
    trials = model.simulate(trials, model.example(trials), seed=1).drop(columns="period")
    guesses = trials.auditory.clip(-10, 10).where(
        np.arange(len(trials)) % 2 > 0, trials.visual_nominal
    )
    trials["response"] = trials.response.mask(trials.subject == 2, guesses)
    results = beierholm.reproduce(trials, quick=True, jobs=1)
    assert not results.page.simulated
    assert "2 on sinusoid" in results.verdict and "inclusion criterion: 2." in results.verdict
    assert results.tables["noise_slopes"].included.tolist() == [True, False, True]
    assert set(results.tables["scores"].subject) == {1, 3}
    claims = results.tables["claims"].set_index("claim")
    assert claims.loc["Most subjects meet the inclusion criterion", "ours"] == "2 of 3"
    assert claims.loc["The jumps' position matters", "holds"] is pd.NA


def test_a_table_that_is_no_such_experiment_is_refused():
    with pytest.raises(dynobs.InputError, match="needs a column 'time'"):
        beierholm.reproduce(pd.DataFrame({"response": [1]}))
    with pytest.raises(dynobs.InputError, match="'sine' is not one of sinusoid"):
        beierholm.reproduce(observed(subjects=1).assign(sequence="sine"))


@pytest.mark.parametrize("paper", PAPERS.values(), ids=list(PAPERS))
def test_a_finished_cohort_is_freed_without_the_cycle_collector(paper):
    """The command line seldom collects cycles, so twenty cohorts in them would take gigabytes."""

    def observers():
        return sum(issubclass(type(each), Observer) for each in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = observers()
        paper.judge(paper.parts(Cohort(2020, 2, quick=True)))
        assert observers() == before
    finally:
        gc.enable()
