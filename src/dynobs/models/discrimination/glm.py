"""Logistic regressions with a lapse: on any formula, and Charlton et al.'s two.

The dynamic GLM, with C the context and a lag of S − 1 (or log S for the power law), has

    log odds = intercept + w_stimulus·stimulus + w_context·C + w_dynamic·C·(1 − exp(−γ·lag))
               + w_previous_response·(±1) + w_previous_stimulus·previous stimulus.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from dynobs.checks import choice, flag, real_number
from dynobs.models.discrimination.choice_checks import refuse_two_valued_context
from dynobs.models.discrimination.choices import (
    HISTORY,
    SIGMOIDS,
    ChoiceModel,
    ChoiceObserver,
    read_out_parameters,
)
from dynobs.models.discrimination.glm_fitting import ShortCut
from dynobs.models.discrimination.glm_maximum import rise
from dynobs.models.discrimination.scales import symmetric_centre
from dynobs.models.graph import Quantity
from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes
from dynobs.parameters import Parameter, location, scale
from dynobs.parameters.formulas import Formula, Regressors, as_intercept, scaled_to
from dynobs.trials import numbers
from dynobs.trials.contexts import signed_contexts

_LOGITS_PER_SD = 1.7  # a logistic curve of slope 1.7/σ is close to a normal one of SD σ
_STEEP, _MILD = 5.0, 2.0  # prior SDs of a weight, in logits for each SD of its regressor
_WEAK_GAIN = 3.0  # in log-likelihood: about the 5% point for the two dynamic parameters

Terms = list[tuple[Quantity, np.ndarray | float]]


class RegressionObserver(ChoiceObserver):
    """The rule is a linear score, which is the log odds of a 1."""

    model: "Glm"
    sigmoid = SIGMOIDS["logistic"]
    can_fall = True
    lags: np.ndarray  # what γ multiplies on each row, in a model that has it

    @cached_property
    def stimulus(self) -> np.ndarray | None:
        is_a_term = "stimulus" in self.model.formula.terms
        return self.rows.numbers("stimulus") if is_a_term else None

    def regression(self) -> Terms:
        return [*self.terms(self.model.formula, "w_").values()]

    def decision_variable(self) -> Quantity:
        return self.graph.weighted_sum([(self["intercept"], 1.0), *self.regression()])

    def hidden_states(self) -> dict[str, Quantity]:
        return super().hidden_states() | {"log_odds": self.z}

    @cached_property
    def short_cut(self) -> ShortCut | None:
        return ShortCut.of(self)


class Glm(ChoiceModel):
    """A weight `w_TERM` for each term of `formula`."""

    name = "glm"
    description = "Logistic regression on any formula, with a lapse"
    observer: ClassVar[type[RegressionObserver]] = RegressionObserver
    columns: tuple[str, ...] = ()
    resample = "model"
    history_terms: ClassVar[dict[str, tuple[str, ...]]] = {}

    def configure(self, formula: str = "stimulus") -> None:
        is_text = isinstance(formula, str)
        self.formula = Formula.of(
            re.sub(r"^\s*(response)?\s*~\s*", "", formula) if is_text else formula
        )

    def all_formulas(self) -> list[Formula]:
        return [self.formula, *super().all_formulas()]

    def regressors(self, trials: pd.DataFrame | None) -> dict[str, Regressors]:
        """Those that scale the priors."""
        if trials is None:
            return {}
        rows = self.rows(trials).with_stand_in_responses()
        return self.formula.regressors(rows, dict(self.codings))

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        found, weights = self.regressors(trials), []
        for term in self.formula.terms:
            # A stimulus can have a steep effect. History and factors have mild ones.
            is_graded = term in found and not found[term].levels and not term.startswith("lag(")
            record = _weight(f"w_{term}", f"weight of {term}", _STEEP if is_graded else _MILD)
            weights.append(scaled_to(record, found.get(term)))
        furthest = {
            k: own._replace(distance=own.distance * _STEEP / _MILD) for k, own in found.items()
        }
        return [as_intercept(_INTERCEPT, self.formula, furthest), *weights, *read_out_parameters()]

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        records = (each for each in self.parameters(trials) if each.name.startswith("w_"))
        return {each.name: float(f"{0.2 * each.link_prior[1]:.2g}") for each in records}

    def extensions(self, trials: pd.DataFrame) -> dict[str, Any]:
        rows, found = self.rows(trials), super().extensions(trials)
        for term in HISTORY if type(self).configure is Glm.configure else ():
            if term not in self.formula.terms and all(
                map(rows.has, Formula.of(term).variables(True))
            ):
                formula = f"{self.formula.text} + {term}"
                found[f"--formula 'response ~ {formula}'"] = self.with_options(formula=formula)
        return found


def _weight(name: str, meaning: str, spread: float = _MILD, **more: Any) -> Parameter:
    return location(name, meaning, more.pop("unit", "logits"), spread, **{"neutral": 0.0} | more)


_INTERCEPT = _weight("intercept", "constant preference for the positive side")


@inline
def _dynamic_weight(lag: Lanes, w_dynamic: Lanes, gamma: Lanes) -> Lanes:
    return w_dynamic * rise(gamma, lag)


class ContextRegressionObserver(RegressionObserver):
    model: "StaticGlm"

    @cached_property
    def stimulus(self) -> np.ndarray:
        return numbers(self.rows.table, "stimulus") - (self.model.centre or 0.0)

    @cached_property
    def lags(self) -> np.ndarray:  # type: ignore[override]
        assert isinstance(self.model, DynamicGlm)
        ages = self.rows.numbers("trials_since_switch")
        return self.model.lags(ages) * (signed_contexts(self.rows.table) != 0)

    @cached_property
    def context_terms(self) -> Terms:
        context = signed_contexts(self.rows.table)
        if not isinstance(self.model, DynamicGlm):
            return [(self["w_context"], context)]
        given = {name: self[name] for name in ("w_dynamic", "gamma")}
        return [
            (self["w_context"], context),
            (self.graph.apply(_dynamic_weight, lag=self.lags, **given), context),
        ]

    def regression(self) -> Terms:
        previous = np.nan_to_num(2 * self.rows.numbers("previous_response") - 1)
        return [
            (self["w_stimulus"], self.stimulus),
            *self.context_terms,
            (self["w_previous_response"], previous),
            (self["w_previous_stimulus"], self.rows.lag(self.stimulus, fill=0.0)),
        ]

    def hidden_states(self) -> dict[str, Quantity]:
        return {
            "context_term": self.graph.weighted_sum(self.context_terms)
        } | super().hidden_states()

    def beliefs(self, values: np.ndarray) -> dict[str, np.ndarray]:
        ages = self.rows.numbers("trials_since_switch")
        return {"trials_since_switch": ages} | super().beliefs(values)

    def check_maximum(self, weights: np.ndarray, values: np.ndarray) -> list[str]:
        notes = super().check_maximum(weights, values)
        can_tell = self.short_cut and "gamma" in self.space.names
        if can_tell and (gain := self.short_cut.dynamic_gain(weights)) < _WEAK_GAIN:  # type: ignore[union-attr]
            notes.append(
                f"The dynamic term gains only {gain:.1f} in log-likelihood, so gamma is not "
                "identified. Read the aligned bias, not gamma or w_dynamic alone."
            )
        return notes


class StaticGlm(Glm):
    """The stimulus counts from `centre`, at which the curves of all contrasts cross."""

    name = "static-glm"
    description = "Logistic regression with history terms and a constant effect of context"
    observer = ContextRegressionObserver
    columns = ("stimulus", "context")
    optional_columns = ("contrast",)
    history_terms: ClassVar[dict[str, tuple[str, ...]]] = {"intercept": ("lag(category)",)}

    def configure(self, centre: float | None = None, neutral_context: bool = False) -> None:  # type: ignore[override]
        self.centre = None if centre is None else real_number("centre", centre, -1e100, 1e100)
        self.neutral_context = flag("neutral_context", neutral_context)

    def all_formulas(self) -> list[Formula]:
        return list(self.formulas.values())

    def past_columns(self) -> set[str]:
        return {"response", "stimulus"}

    def options_from(self, trials: pd.DataFrame) -> dict[str, Any]:
        if self.centre is not None:
            return {}
        stimulus = numbers(trials, "stimulus")
        low, middle, high = np.quantile(stimulus, [0.35, 0.5, 0.65])
        centre = symmetric_centre(stimulus) if np.ptp(stimulus) else 0.0
        return {
            "centre": centre if centre is not None else 0.0 if low <= 0 <= high else float(middle)
        }

    def parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        own, unit = self.scale(trials), "logits per stimulus unit"
        steep, mild = _STEEP / own.bulk, _MILD / own.sd
        return [
            _INTERCEPT,
            location("w_stimulus", "weight of the stimulus", unit, steep, by=("contrast",)),
            _weight("w_context", "weight of the context on its first trial"),
            _weight("w_previous_response", "weight of the previous response, as ±1"),
            _weight("w_previous_stimulus", "weight of the previous stimulus", mild, unit=unit),
            *self.dynamic_parameters(trials),
            *read_out_parameters(),
        ]

    def dynamic_parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        return []

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        return {"w_context": signed_contexts(trials) != 0}

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        """The paper's pattern: a bias towards the context and towards the previous response."""
        noise = self.usual_noise(trials, "w_stimulus")
        slopes = {name: round(_LOGITS_PER_SD / sd, 12) for name, sd in noise.items()}
        return slopes | {"w_previous_response": 0.3, "w_context": 0.3}

    def check_fittable(self, trials: pd.DataFrame) -> None:
        super().check_fittable(trials)
        if not self.neutral_context:
            refuse_two_valued_context(trials)

    def context_weights(self, given: Mapping[str, np.ndarray], ages: np.ndarray) -> np.ndarray:
        """The weight of context (S, sets), for parameters that each have a value a set."""
        return np.tile(given["w_context"], (len(ages), 1))


class DynamicGlm(StaticGlm):
    """`shape` is "exponential", 1 − exp(−γ(S − 1)), or "power", 1 − S^−γ."""

    name = "dynamic-glm"
    description = "Logistic regression whose effect of context changes with trials since a switch"

    def configure(  # type: ignore[override]
        self, shape: str = "exponential", centre: float | None = None, neutral_context: bool = False
    ) -> None:
        super().configure(centre, neutral_context)
        self.shape = choice("shape", shape, ("exponential", "power"))

    def default_label(self) -> str:
        return self.name if self.shape == "exponential" else f"{self.name}-{self.shape}"

    def lags(self, ages: np.ndarray) -> np.ndarray:
        """What γ multiplies at these trials since a switch."""
        return ages - 1.0 if self.shape == "exponential" else np.log(ages)

    def _ages(self, trials: pd.DataFrame) -> np.ndarray:
        return self.rows(trials).numbers("trials_since_switch")

    def dynamic_parameters(self, trials: pd.DataFrame | None) -> list[Parameter]:
        longest = 2 if trials is None else max(2, self._ages(trials).max())
        first, last = self.lags(np.array([2, longest]))
        # Beyond these limits the curve is a line, with w_dynamic running off, or a step.
        limits = (float(0.5 / last), float(10 / first))
        gamma = scale("gamma", "rate at which the weight of context changes", "", 0.5, 1.5)
        change = _weight("w_dynamic", "change in the weight of context over a long run")
        return [change, replace(gamma, limits=limits)]

    def active_rows(self, trials: pd.DataFrame) -> Mapping[str, np.ndarray | bool]:
        skewed = signed_contexts(trials) != 0
        later = skewed & (self._ages(trials) > 1)
        return {"w_context": skewed, "w_dynamic": later, "gamma": later}

    def usual_values(self, trials: pd.DataFrame) -> dict[str, float]:
        return super().usual_values(trials) | {"w_context": 0.15, "w_dynamic": 0.5, "gamma": 0.5}

    def context_weights(self, given: Mapping[str, np.ndarray], ages: np.ndarray) -> np.ndarray:
        shape = -np.expm1(-given["gamma"] * self.lags(ages)[:, None])
        return given["w_context"] + given["w_dynamic"] * shape
