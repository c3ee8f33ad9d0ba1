"""`dynobs demo`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from dynobs.cli.fit import Fitting, fit_and_report
from dynobs.cli.output import SEED, Running, csv_bytes
from dynobs.cli.simulate import simulated

if TYPE_CHECKING:
    from dynobs.inference import Fit
    from dynobs.studies.results import Results

QUESTION = "Do these observers remember the past?"
FAMILIES = {
    "no memory": ["instantaneous-learner"],
    "memory": ["exponential-learner", "bayesian-learner"],
}
TRUTH = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "kappa": 30}


def demo(*, subjects: int = 8, seed: int = SEED, how: Running = Running()) -> int:
    """Simulate a small study, and ask whether its observers remember.

    Parameters
    ----------
    subjects
        Simulated Bayesian learners, with 1,676 trials each.
    seed
        Of the random numbers.
    """
    from dynobs.designs import design
    from dynobs.models import model

    learners = [model(name, fixed={"lapse": 0}) for names in FAMILIES.values() for name in names]
    trials = simulated(learners[-1], design("sinusoid", subjects, seed=seed), TRUTH, seed)
    files = {"trials.csv": csv_bytes(trials)}
    return fit_and_report("demo", learners, trials, Fitting(seed=seed), how, files, report=_answer)


def _answer(fits: list["Fit"]) -> "Results":
    from dynobs.studies.derived import fit_results
    from dynobs.studies.fit_report.words import DECISIVE

    results = fit_results(fits, simulated=True, families=FAMILIES)
    chance = results.tables["families"].set_index("family")["protected_exceedance"]["memory"]
    answer = "The data cannot tell."
    if max(chance, 1 - chance) >= DECISIVE:
        answer = "Yes, they remember." if chance > 0.5 else "No, they do not remember."
    task = (
        "Simulated observers locate a sound that comes with a cloud of dots, whose spread slowly "
        "rises and falls. If they remember earlier clouds, their trust in the dots lags behind."
    )
    results.page.title, results.page.verdict = QUESTION, f"{answer}\n{task}\n{results.verdict}"
    return replace(results, verdict=f"{QUESTION} {answer}\n{results.verdict}")
