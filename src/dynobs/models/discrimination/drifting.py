"""The GLM whose weights take a Gaussian random walk over trials (Roy et al. 2021).

The walk is hidden, so two questions have two answers. A response's probability, and so the
likelihood, comes from a *filter*, which knows only the earlier responses. The weights' paths come
from a *smoother*, which knows them all (see `drift_smoother`).
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from dynobs.checks import flag, real_number
from dynobs.errors import InputError
from dynobs.models.discrimination.drift_smoother import Paths, Walk, smooth
from dynobs.models.discrimination.glm import Glm, RegressionObserver
from dynobs.models.graph import Argument, Quantity
from dynobs.models.learning import Learner
from dynobs.models.loops import item
from dynobs.numerics import WIDTH
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, empty_lanes, load, maximum, minimum, sqrt, store
from dynobs.numerics.special import exp
from dynobs.parameters import Parameter, scale
from dynobs.parameters.constraints import bare, look_up

_DRIFT, _SESSION_DRIFT = 0.01, 0.2  # typical SDs of a step, in logits for each SD of a regressor


def start_filter(constants: Any, offset: Lanes) -> Any:
    """Room for the weights' mean departure, its covariance with the log odds, and its own."""
    size = constants.shape[1]
    state = empty_lanes(size * (size + 5) // 2, offset)
    state[:] = 0.0
    return state


def step_filter(
    state: Any,
    constants: Any,
    row: float,
    response: float,
    offset: Lanes,
    variances: Any,
    floor: Lanes,
    ceiling: Lanes,
) -> Any:
    """Predict this trial's log odds, and only then learn from its response.

    The weights are kept Gaussian (assumed-density filtering). Log odds of mean m and variance v
    predict as m/√(1 + πv/8) would. The derivatives of the response's log-probability by m then
    give the new means and covariances. `constants` are the regressors (rows, weights).
    """
    t, size = np.uintp(row), constants.shape[1]
    mean, variance, place = offset, 0.0 * offset, 2 * size * WIDTH
    for i in range(size):
        regressor, gain = constants[t, i], 0.0 * offset
        mean += regressor * load(state, i * WIDTH)
        for j in range(i):
            entry, other = load(state, place + j * WIDTH), (size + j) * WIDTH
            gain += constants[t, j] * entry
            store(state, other, load(state, other) + regressor * entry)
        own = load(state, place + i * WIDTH) + item(variances, i)
        store(state, place + i * WIDTH, own)
        store(state, (size + i) * WIDTH, gain + regressor * own)
        variance += regressor * (2.0 * gain + regressor * own)
        place += (i + 1) * WIDTH
    damping = 1.0 / sqrt(1.0 + (math.pi / 8) * variance)
    if not math.isnan(response):
        ratio = exp(minimum(300.0, maximum(-300.0, damping * mean)))
        before, after = ratio / (1.0 + ratio), ceiling * ratio / (floor + ceiling * ratio)
        slope = damping * (after - before)
        curvature = damping * slope * (after + before - 1.0)
        place = 2 * size * WIDTH
        for i in range(size):
            gain = load(state, (size + i) * WIDTH)
            store(state, i * WIDTH, load(state, i * WIDTH) + slope * gain)
            gain *= curvature
            for j in range(i + 1):
                store(state, place, load(state, place) - gain * load(state, (size + j) * WIDTH))
                place += WIDTH
    return state, damping * mean


_FILTER = Learner(start_filter, step_filter, reports=("log_odds",))


@inline
def _step_variance(
    drift: Lanes, session_drift: Lanes, steps: Lanes, is_new: Lanes, initial: Lanes
) -> Lanes:
    return drift * drift * steps + session_drift * session_drift * is_new + initial


@inline
def _asymptotes(to_zero: Lanes, to_one: Lanes, is_one: Lanes) -> tuple[Lanes, Lanes]:
    """The response's probability at log odds of −∞ and of +∞."""
    is_zero = 1.0 - is_one
    return is_one * to_one + is_zero * (1.0 - to_one), is_one * (1.0 - to_zero) + is_zero * to_zero


class _Weight(NamedTuple):
    name: str  # of the parameter that it starts from
    start: Quantity
    regressor: np.ndarray


class DriftingObserver(RegressionObserver):
    model: "DriftingGlm"
    held: tuple[np.ndarray, np.ndarray] | None = None  # values and their paths; see `given_paths`

    @cached_property
    def weights(self) -> list[_Weight]:
        formula, found = self.model.formula, []
        if formula.intercept:
            found.append(_Weight("intercept", self["intercept"], np.ones(len(self.rows))))
        return found + [_Weight(name, *own) for name, own in self.terms(formula, "w_").items()]

    @cached_property
    def regressors(self) -> np.ndarray:
        return np.column_stack([weight.regressor for weight in self.weights])

    @cached_property
    def offset(self) -> Quantity:
        """The log odds if the weights kept their starting values."""
        return self.graph.weighted_sum([(each.start, each.regressor) for each in self.weights])

    @cached_property
    def variances(self) -> Quantity:
        """Of each weight's step into each trial. The weights also drift on lost trials."""
        later, parts = np.arange(len(self.rows)) > 0, []
        given = {
            "steps": later * (1.0 + self.rows.lost),
            "is_new": 1.0 * (later & self.rows.starts),
        }
        for weight in self.weights:
            given["initial"] = ~later * self._initial_sd(weight.name) ** 2
            own = {k: self[_named(k, weight.name)] for k in ("drift", "session_drift")}
            parts.append(self.graph.apply(_step_variance, None, None, 0, **own, **given))
        return self.graph.stack(parts)

    def _initial_sd(self, name: str) -> float:
        if not isinstance(self.model.initial_sd, str):
            return self.model.initial_sd
        record = self.space.records[bare(name)]
        is_set = look_up(self.model.constraints.fixed, name) is not None or not record.off
        return 0.0 if is_set else record.link_prior[1]

    @cached_property
    def asymptotes(self) -> list[Quantity]:
        (_, to_zero, to_one), is_one = self.guessing, 1.0 * (self.rows.response == 1)
        return self.graph.apply(_asymptotes, width=2, to_zero=to_zero, to_one=to_one, is_one=is_one)

    def decision_variable(self) -> Quantity:
        given: dict[str, Argument] = {"offset": self.offset, "variances": self.variances}
        given |= {"row": np.arange(float(len(self.rows))), "response": self.rows.response}
        given |= dict(zip(("floor", "ceiling"), self.asymptotes, strict=True))
        return _FILTER.run(self.graph, self.rows, given, True, self.regressors)["log_odds"]

    def drawn_z(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A simulation draws the walk itself, and needs no filter."""
        if self.held:
            return np.einsum("tk,tk->t", self.regressors, self.held[1])
        offset, variances = self.graph.evaluate(values, self.offset, self.variances)
        paths = np.cumsum(np.sqrt(variances) * rng.standard_normal(variances.shape), axis=0)
        return offset + np.einsum("tk,tk->t", self.regressors, paths)

    def given_paths(self, values: np.ndarray) -> Self:
        changed = copy.copy(self)
        changed.held = values, self.paths(values).means
        return changed

    def with_responses(self, response: np.ndarray) -> Self:
        changed = super().with_responses(response)
        changed.held = self.held
        return changed

    def respond(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Held paths keep their own lapse, since their size depends on it."""
        return super().respond(self.held[0] if self.held else values, rng)

    def paths(self, values: np.ndarray) -> Paths:
        """A start that is fitted is also uncertain, so here it takes its prior."""
        quantities = self.offset, self.variances, *self.asymptotes
        offset, variances, *asymptotes = self.graph.evaluate(values, *quantities)
        starts = np.column_stack(self.graph.evaluate(values, *(k.start for k in self.weights)))
        shift = np.zeros(len(self.weights))
        for place, weight in enumerate(self.weights):
            if (entry := weight.start.entries[0]) < len(self.space.free):
                centre, spread = self.space.free[entry].link_prior
                shift[place] = centre - starts[0, place]
                variances[0, place] += spread**2
        floor, ceiling = np.where(np.isnan(self.rows.response), 1.0, asymptotes)
        found = smooth(Walk(self.regressors, variances, shift, offset, floor, ceiling))
        return found._replace(means=starts + found.means)

    def beliefs(self, values: np.ndarray) -> dict[str, np.ndarray]:
        found, paths = super().beliefs(values), self.paths(values)
        for weight, mean, sd in zip(self.weights, paths.means.T, paths.sds.T, strict=True):
            name = "w_" + weight.name.removeprefix("w_")
            found |= {name: mean, f"{name}_sd": sd}
        return found

    def scores(self, values: np.ndarray) -> dict[str, float]:
        return {"log_evidence": self.paths(values).log_evidence}

    @cached_property
    def short_cut(self) -> None:
        return None

    def check_maximum(self, weights: np.ndarray, values: np.ndarray) -> list[str]:
        """Only the first trials inform the starting weights, and that is not separation."""
        return []


def _named(kind: str, weight: str) -> str:
    """All levels of a term share their drift."""
    return f"{kind}_{bare(weight).removeprefix('w_')}"


class DriftingGlm(Glm):
    """The weights start from `intercept` and `w_TERM`, and take steps of SD `drift_TERM`.

    `session_steps` adds a step of SD `session_drift_TERM` between sessions. With `initial_sd`,
    the starting weights are not fitted, but drawn round 0 with that SD, as in psytrack.
    "prior" gives each the SD of its default prior.
    """

    name = "drifting-glm"
    description = "Logistic regression whose weights drift from trial to trial"
    observer = DriftingObserver
    uses_history = True

    def configure(  # type: ignore[override]
        self, formula: str = "stimulus", session_steps: bool = False, initial_sd: float | str = 0.0
    ) -> None:
        super().configure(formula)
        self.session_steps = flag("session_steps", session_steps)
        self.initial_sd = (
            initial_sd if initial_sd == "prior" else real_number("initial_sd", initial_sd, 0, 1e4)
        )
        if not (self.formula.intercept or self.formula.terms):
            raise InputError("The formula has no term, so there is no weight to drift.")
        if not self._options.get("carry_over", True):
            raise InputError("Drifting weights always carry over. Try session_steps=True.")
        self.carry_over = True

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        own, found = super().parameters(trials), self.regressors(trials)
        sizes = {"intercept": 1.0} if self.formula.intercept else {}
        sizes |= {f"w_{k}": found[k].size if found else 1.0 for k in self.formula.terms}
        if self.initial_sd:
            own = [replace(each, off=True) if each.name in sizes else each for each in own]
        drifts = [
            scale(_named(kind, name), f"SD of {name}'s step {when}", "logits", typical / size, 1.5)
            for kind, when, typical in (
                ("drift", "on each trial", _DRIFT),
                ("session_drift", "between sessions", _SESSION_DRIFT),
            )
            for name, size in sizes.items()
        ]
        is_off = (k >= len(sizes) and not self.session_steps for k in range(len(drifts)))
        drifts = [replace(k, neutral=0.0, off=off) for k, off in zip(drifts, is_off, strict=True)]
        return [*own, *drifts]

    def for_held_out_trials(self) -> Self:
        """Only the first trials inform a starting weight, and they may be the held-out ones."""
        return self if self.initial_sd else self.with_options(initial_sd="prior")

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        is_new = self.rows(trials).starts & (np.arange(len(trials)) > 0)
        return {name: is_new for name in self.records if name.startswith("session_drift_")}

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        drifts = {
            k.name: float(f"{2 * k.typical:.1g}") for k in self.parameters(trials) if k.is_scale
        }
        return super().usual_values(trials) | drifts
