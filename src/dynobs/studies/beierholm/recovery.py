"""The parameter recovery of Beierholm et al.'s Appendix 1."""

import pandas as pd

from dynobs.studies.beierholm import paper
from dynobs.studies.beierholm.simulations import Plan, learner, own_values
from dynobs.studies.simulation.recovery import recover

_COLUMNS = {
    "model": "model",
    "parameter": "parameter",
    "n": "n",
    "percent_error_q1": "bias_q1",
    "percent_error_median": "median_bias",
    "percent_error_q3": "bias_q3",
    "absolute_percent_error_q1": "error_q1",
    "absolute_percent_error_median": "median_error",
    "absolute_percent_error_q3": "error_q3",
    "coverage": "coverage",
}


def recovery(plan: Plan) -> dict[str, pd.DataFrame]:
    """Each learner fitted to its own responses on the fast walk. Errors are in percent."""
    trials = plan.design(paper.WALK_2, paper.RECOVERY_REPLICATES, "recovery")
    studies = [
        recover(
            learner(name),
            trials,
            [own_values(name, values) for values in paper.RECOVERY_SETS],
            1 if plan.quick else paper.RECOVERY_REPLICATES,
            plan.method,
            figures=False,
            seed=plan.seed_for("recovery"),
            jobs=plan.jobs,
        )
        for name in paper.LEARNERS
    ]
    estimates, summary, notes, failures = (
        pd.concat([study.tables[name] for study in studies], ignore_index=True)
        for name in ("estimates", "recovery", "notes", "failures")
    )
    failed = failures.rename(columns={"reason": "note"})[notes.columns]
    return {
        "recovery": estimates,
        "recovery_bias": summary[list(_COLUMNS)].rename(columns=_COLUMNS),
        "recovery_notes": pd.concat([notes, failed], ignore_index=True),
    }
