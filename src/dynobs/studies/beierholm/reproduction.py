"""The whole of Beierholm et al. (2020), on simulated observers or on a user's trials."""

from collections.abc import Callable, Mapping
from functools import partial

import pandas as pd

from dynobs import analysis
from dynobs.analysis.weights import has_jumps
from dynobs.report.page import Page
from dynobs.streams import resolve_seed
from dynobs.studies.beierholm import (
    behaviour_claims,
    captions,
    model_claims,
    paper,
    sections,
    simulations,
)
from dynobs.studies.beierholm.findings import (
    JUMPS,
    Findings,
    analyse_behaviour,
    analyse_fits,
    apply_inclusion,
)
from dynobs.studies.beierholm.reasons import explained
from dynobs.studies.beierholm.simulation_studies import SimulationStudies
from dynobs.studies.beierholm.simulations import Plan, learner
from dynobs.studies.claims import Claim, add_claims, claims_table, claims_verdict
from dynobs.studies.draft import Draft
from dynobs.studies.results import Results
from dynobs.studies.stacking import together
from dynobs.trials import refuse, require

TITLE = "Beierholm et al. (2020), reproduced"


def reproduce(
    data: pd.DataFrame | None = None,
    quick: bool = False,
    seed: int | None = 2020,
    jobs: int | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Results:
    """Run the paper's analyses, fits and simulations, and judge its claims (table `claims`).

    `data` takes the place of the simulated experiments. Its column `sequence` names each row's
    design; without one, the table is taken as the sequence that it most resembles. `quick` is a
    small run that tests the pipeline, and not the claims.
    """
    plan, simulated = Plan(resolve_seed(seed), quick, jobs), data is None
    found, studies = _experiments(data, plan), SimulationStudies(plan)
    steps = {f"Fitting {name}": partial(_study, each, plan) for name, each in found.items()}
    _run({**steps, **studies.steps()}, progress or (lambda *_: None))
    claims = claims_table(
        explained(_claims(found), quick, simulated) + explained(studies.claims, quick, True)
    )
    verdict = _verdict(claims, found, plan, simulated)
    tables = (
        together({name: each.tables for name, each in found.items()}, "sequence") | studies.tables
    )
    page = Page(TITLE, verdict, simulated)
    draft = Draft(page, {"claims": claims} | tables, captions.TABLES, captions.FIGURES)
    add_claims(draft.page, claims)
    draft.page.text(f"The paper's figures come in the order {', '.join(paper.EXPERIMENTS)}.")
    sections.add_skipped(draft, found, expected=list(JUMPS))
    sections.add_sequences(draft, found)
    studies.add_sections(draft)
    draft.page.methods(f"Lapses were fixed at 0, as in the paper. The seed was {plan.seed}.")
    return draft.results(verdict)


def _experiments(data: pd.DataFrame | None, plan: Plan) -> dict[str, Findings]:
    if data is None:
        return {
            name: Findings(name, simulations.experiment(name, plan)) for name in paper.EXPERIMENTS
        }
    require(data, ["time", "response", *learner(paper.BAYESIAN).columns], "This reproduction")
    if "sequence" not in data:
        data = data.assign(sequence=_resembled(data))
    known = data["sequence"].isin(list(paper.EXPERIMENTS)).to_numpy()
    refuse(data, ~known, "sequence", f"is not one of {', '.join(paper.EXPERIMENTS)}")
    parts = {name: data[data["sequence"] == name] for name in paper.EXPERIMENTS}
    return {
        name: apply_inclusion(Findings(name, rows)) for name, rows in parts.items() if len(rows)
    }


def _resembled(data: pd.DataFrame) -> str:
    if has_jumps(data):
        return paper.JUMPS
    power = analysis.noise_spectrum(data)["amplitude"] ** 2
    if power[0] > 0.98 * power.sum():
        return paper.SINUSOID
    return paper.WALK_1 if analysis.find_period(data) > 60 else paper.WALK_2


def _study(found: Findings, plan: Plan) -> None:
    models = [learner(name) for name in paper.LEARNERS]
    seed = plan.seed_for("fits", found.name)
    analyse_fits(analyse_behaviour(found), models, plan.method, seed, plan.jobs)


def _run(steps: Mapping[str, Callable], progress: Callable[[str, int, int], None]) -> None:
    for done, (label, step) in enumerate(steps.items()):
        progress(label, done, len(steps))
        step()
    progress("Drawing the figures", len(steps), len(steps))


def _claims(found: Mapping[str, Findings]) -> list[Claim]:
    return [
        *behaviour_claims.asymmetry_claims(found),
        *behaviour_claims.past_noise_claims(found),
        *model_claims.comparison_claims(found),
        *model_claims.parameter_claims(found),
    ]


def _verdict(
    claims: pd.DataFrame, found: Mapping[str, Findings], plan: Plan, simulated: bool
) -> str:
    sizes = ", ".join(f"{len(each.fits[0].subjects)} on {name}" for name, each in found.items())
    lines = [claims_verdict(claims)]
    if simulated:
        lines.append(
            f"All subjects are simulated Bayesian learners at the paper's medians: {sizes}. They "
            "show what the paper's model predicts, and are no evidence about people."
        )
    else:
        lines.append(
            f"The subjects are yours: {sizes}. The controls, the five-dot study, the learners' "
            "accuracy and the recovery are simulated."
        )
        lines += [f"{name}: {each.excluded}" for name, each in found.items() if each.excluded]
    if plan.quick:
        lines.append("This quick run tests the pipeline, and is too small to judge the claims.")
    return "\n".join(lines)
