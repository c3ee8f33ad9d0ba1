"""The whole of Beierholm et al. (2020), on simulated observers or on a user's trials."""

from functools import partial

from dynobs.report import figures
from dynobs.studies.beierholm import paper, simulations
from dynobs.studies.beierholm.claims import CLAIMS
from dynobs.studies.beierholm.grid import grid_posteriors
from dynobs.studies.beierholm.paper import BAYESIAN, EXPONENTIAL, LOG, SEQUENCES, SINUSOID
from dynobs.studies.beierholm.sections import add_experiments
from dynobs.studies.draft import Draft
from dynobs.studies.findings import select
from dynobs.studies.reproducing import Paper
from dynobs.studies.stacking import joined, stacked, together


def _report(draft: Draft, parts: dict) -> list[str]:
    found = {name: parts[name].complete() for name in SEQUENCES if name in parts}
    draft.tables |= together({name: each.tables for name, each in found.items()}, "sequence")
    skipped = stacked({name: each.skipped for name, each in found.items()}, "sequence")
    draft.skipped(skipped.query("sequence == 'jumps' or not analysis.str.startswith('jump')"))
    add_experiments(draft, found)
    draft.simulated = True
    _add_controls(draft, parts)
    _add_five_dots(draft, parts)
    _add_accuracy(draft, parts)
    sizes = ", ".join(
        f"{len(each.weights['subject'].unique())} on {n}" for n, each in found.items()
    )
    lines = [f"Subjects: {sizes}."]
    lines += [f"{name}: {each.excluded}" for name, each in found.items() if each.excluded]
    if draft.page.simulated:
        gamma = select(draft.tables["numbers"], quantity="gamma")
        pairs = (
            f"{row.median:.2f} against {row.paper} on {row.case}" for row in gamma.itertuples()
        )
        lines.append(
            "A cross-check: the exponential learner's γ, fitted to our Bayesian observers, against "
            f"the γ that the paper fitted to people: {', '.join(pairs)}."
        )
    return lines


def _add_controls(draft: Draft, parts: dict) -> None:
    by_observer = {
        observer: together({n: parts[f"{observer}, {n}"].tables for n in SEQUENCES}, "sequence")
        for observer in simulations.CONTROLS
    }
    draft.tables |= (tables := together(by_observer, "model", "control_"))
    draft.page.section("Simulated controls").text("These observers should show no memory.")
    draft.show(*tables, folded=True)


def _add_five_dots(draft: Draft, parts: dict) -> None:
    studies = {name: parts[f"five dots, {name}"].complete() for name in paper.FIVE_DOT_ADVANTAGE}
    draft.tables |= together(
        {n: each.tables for n, each in studies.items()}, "sequence", "five_dot_"
    )
    panels = {}
    for name, study in studies.items():
        weights = select(study.weights, jump="outer") if name == paper.JUMPS else study.weights
        beliefs = {each: study.fits[each].beliefs() for each in (BAYESIAN, LOG, EXPONENTIAL)}
        course = partial(figures.plot_noise, study.fits[BAYESIAN].trials, beliefs, start=600)
        panels[f"{name}: predicted weights"] = partial(figures.plot_halves, weights)
        panels[f"{name}: the first observer's estimated SD"] = course
    draft.page.section("Simulated clouds of five dots").text(
        "The exponential learner is eq. 11. The log learner is our inference of the rule that the "
        "paper used here. The table of numbers under Claims has the fits of both."
    )
    draft.draw("five_dots", panels, width=10.8)
    draft.fit_notes("five_dot_fit_notes")


def _add_accuracy(draft: Draft, parts: dict) -> None:
    studies = [parts[f"recovery, {name}"].study for name in paper.LEARNERS]
    for name, key in {"recovery": "recovery", "recovery_notes": "notes"}.items():
        draft.tables[name] = joined([study[key] for study in studies])
    draft.tables["recovery"] = draft.tables["recovery"].filter(
        regex="^(model|parameter|n)$|percent"
    )
    draft.page.section("Simulated recovery, and the variational belief")
    draft.show("recovery")
    draft.fit_notes("recovery_notes")
    densities = grid_posteriors(parts["tracking 20 dots"].clouds, paper.MEDIANS[SINUSOID, BAYESIAN])
    draft.draw("grid_filter", {"": partial(figures.plot_noise_posteriors, densities)}, width=9)


PAPER = Paper(
    "Beierholm et al. (2020), reproduced",
    2020,
    CLAIMS,
    paper.CAVEATS,
    (paper.TABLES, paper.FIGURES),
    simulations.subjects,
    simulations.simulations,
    _report,
)
reproduce = PAPER.reproduce
