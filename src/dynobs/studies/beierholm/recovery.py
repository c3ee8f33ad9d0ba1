"""The parameter recovery of Beierholm et al.'s Appendix 1."""

import pandas as pd

from dynobs.studies.beierholm import paper
from dynobs.studies.beierholm.findings import fit_quietly
from dynobs.studies.beierholm.simulations import Plan, learner, own_values

QUARTILES = {"lower": 0.25, "median": 0.5, "upper": 0.75}


def recovery(plan: Plan) -> dict[str, pd.DataFrame]:
    """Each estimate's `bias` in percent of the truth, and the quartiles of that and its size."""
    sets = paper.RECOVERY_SETS[:1] if plan.quick else paper.RECOVERY_SETS
    parts = [
        _recovered(name, own_values(name, values), number, plan)
        for name in paper.LEARNERS
        for number, values in enumerate(sets, start=1)
    ]
    fits, notes = (pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True))
    fits["bias"] = 100 * (fits["estimate"] / fits["true"] - 1)
    groups = fits.assign(error=fits["bias"].abs()).groupby(["model", "parameter"], sort=False)
    quartiles = {
        f"{name}_{column}": groups[column].quantile(level)
        for column in ("bias", "error")
        for name, level in QUARTILES.items()
    }
    return {
        "recovery": fits,
        "recovery_bias": pd.DataFrame(quartiles).reset_index(),
        "recovery_notes": notes,
    }


def _recovered(
    name: str, values: dict[str, float], number: int, plan: Plan
) -> tuple[pd.DataFrame, pd.DataFrame]:
    trials = plan.design(paper.WALK_2, paper.RECOVERY_REPLICATES, "recovery")
    seed = plan.seed_for("recovery", name, number)
    answered = learner(name).simulate(trials, values, seed)
    fit = fit_quietly(learner(name), answered, plan.method, seed, plan.jobs)
    table = fit.summary()
    return table.assign(set=number, true=table["parameter"].map(values)), fit.notes().assign(
        set=number
    )
