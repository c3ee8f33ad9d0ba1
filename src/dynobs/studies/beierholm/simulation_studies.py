"""The parts of the reproduction that are always simulated: their tables, claims and sections."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from dynobs.report import figures
from dynobs.studies.beierholm import paper, simulation_claims, simulations
from dynobs.studies.beierholm.behaviour_claims import control_claims
from dynobs.studies.beierholm.findings import Findings, analyse_behaviour
from dynobs.studies.beierholm.grid import grid_comparison, grid_posteriors
from dynobs.studies.beierholm.recovery import recovery
from dynobs.studies.beierholm.simulations import FiveDots, Plan
from dynobs.studies.claims import Claim
from dynobs.studies.draft import Draft
from dynobs.studies.stacking import together

OBSERVERS = {paper.INSTANTANEOUS: "the instantaneous learner", paper.STATIC: "the static observer"}
CONTROL_TESTS = ("anova", "noise_tests", "noise_tests_centred")
GRID_OBSERVER = paper.EXPERIMENTS[paper.SINUSOID].bayesian


@dataclass(eq=False)
class SimulationStudies:
    """Run the `steps` first; they fill in the tables and claims."""

    plan: Plan
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    claims: list[Claim] = field(default_factory=list)
    five_dots: dict[str, FiveDots] = field(default_factory=dict)

    def steps(self) -> dict[str, Callable[[], None]]:
        return {
            "Controls": self._controls,
            "Clouds of five dots": self._five_dots,
            "Accuracy of the learners": self._accuracy,
            "Parameter recovery": self._recovery,
        }

    def add_sections(self, draft: Draft) -> None:
        draft.page.section("Simulated controls").text("These observers should show no memory.")
        draft.show(*(f"control_{name}" for name in CONTROL_TESTS), folded=True)
        draft.page.section("Simulated clouds of five dots")
        draft.draw("five_dots", self._five_dot_panels(), width=10.8)
        draft.show("five_dot_medians", folded=True)
        draft.fit_notes("five_dot_notes")
        draft.page.section("Simulated accuracy and recovery")
        draft.show("simulated_tracking_error", "recovery_bias")
        draft.fit_notes("recovery_notes")
        posteriors = grid_posteriors(self._clouds(), GRID_OBSERVER)
        draft.draw("grid_filter", {"": partial(figures.plot_noise_posteriors, posteriors)}, width=9)

    def _controls(self) -> None:
        tables = {}
        for observer, words in OBSERVERS.items():
            found = {}
            for name in paper.EXPERIMENTS:
                trials = simulations.control(observer, name, self.plan)
                found[name] = analyse_behaviour(Findings(name, trials), CONTROL_TESTS)
            self.claims += control_claims(words, found)
            tables[observer] = together(
                {name: each.tables for name, each in found.items()}, "sequence"
            )
        self.tables |= together(tables, "model", "control_")

    def _five_dots(self) -> None:
        for name in paper.FIVE_DOT_ADVANTAGE:
            self.five_dots[name] = simulations.five_dots(name, self.plan)
        tables = {name: study.tables for name, study in self.five_dots.items()}
        self.tables |= together(tables, "sequence", "five_dot_")
        self.claims += simulation_claims.five_dot_claims(
            *(self.tables[f"five_dot_{name}"] for name in ("medians", "advantage", "adaptation"))
        )

    def _accuracy(self) -> None:
        errors = simulations.tracking(self.plan)
        comparison = grid_comparison(self._clouds(), GRID_OBSERVER)
        self.tables |= {"simulated_tracking_error": errors, "simulated_grid_filter": comparison}
        self.claims += simulation_claims.tracking_claims(errors)
        self.claims += simulation_claims.grid_claims(comparison)

    def _recovery(self) -> None:
        self.tables |= recovery(self.plan)
        self.claims += simulation_claims.recovery_claims(self.tables["recovery_bias"])

    def _clouds(self) -> pd.DataFrame:
        return self.plan.design(paper.SINUSOID, 1, "grid")

    def _five_dot_panels(self) -> dict[str, Callable]:
        panels: dict[str, Callable] = {}
        for name, study in self.five_dots.items():
            rows = study.tables["weights"]
            shown = rows[rows["jump"] == "outer"] if "jump" in rows else rows
            course = partial(figures.plot_noise, study.clouds, study.beliefs, start=300)
            panels[f"{name}: predicted weights"] = partial(figures.plot_halves, shown)
            panels[f"{name}: estimated SD"] = course
        return panels
