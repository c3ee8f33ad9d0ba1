"""The parameter values at which subjects are simulated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError, unknown
from dynobs.models import Model
from dynobs.parameters import Parameter
from dynobs.parameters.constraints import bare, look_up
from dynobs.trials import require, text

Span = tuple[float, float]  # a range, or one value twice


@dataclass(frozen=True)
class Truth:
    """A set of values or ranges. A parameter that it leaves out takes the model's example."""

    name: str
    spans: dict[str, Span]
    subject: str | None = None  # whose estimates these are

    def draw(self, model: Model, trials: pd.DataFrame, rng: np.random.Generator) -> dict:
        """A value for each free parameter. Each level is drawn from its range by itself."""
        spans = model.completed(trials, self.spans)
        return {
            name: rng.uniform(*np.broadcast_to(look_up(spans, name), 2))
            for name in model.space(trials).names
        }


def truths_of(params: Any, models: Sequence[Model], trials: pd.DataFrame) -> dict[str, list[Truth]]:
    """Each model's sets, from a dict, a list of dicts, a table of estimates, or these by label."""
    labels = [model.label for model in models]
    if isinstance(params, pd.DataFrame) and "model" in params:
        params = {str(label): rows for label, rows in params.groupby("model", sort=False)}
        if len(params) == 1 and set(params).isdisjoint(labels):
            params = params.popitem()[1]
    if isinstance(params, Mapping) and any(map(_holds_sets, params.values())):
        for label in params:
            if label not in labels:
                raise unknown("model in params", label, labels)
        found = [_shared(params.get(model.label), [model], trials) for model in models]
        return {label: sets for each in found for label, sets in each.items()}
    return _shared(params, models, trials)


def _holds_sets(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, Mapping | pd.DataFrame)


def _shared(params: Any, models: Sequence[Model], trials: pd.DataFrame) -> dict[str, list[Truth]]:
    """Sets that several models share: each takes the parameters that it has."""
    records = [{record.name: record for record in model.declare(trials)} for model in models]
    spaces = [model.space(trials) for model in models]
    free = {each for space in spaces for name in space.names for each in (name, bare(name))}
    truths: dict[str, list[Truth]] = {model.label: [] for model in models}
    for name, given, subject in _sets(params):
        for model, own in zip(models, records, strict=True):
            spans = {k: _span(own[bare(k)], k, v) for k, v in given.items() if bare(k) in own}
            truths[model.label].append(Truth(name, spans, subject))
        for key in [key for key in given if key not in free]:
            owners = [model for model, own in zip(models, records, strict=True) if bare(key) in own]
            if not owners:
                raise unknown("parameter", key, dict.fromkeys(k for own in records for k in own))
            _refuse_if_held(owners[0], truths[owners[0].label][-1], key, trials)
    return truths


def _refuse_if_held(model: Model, truth: Truth, key: str, trials: pd.DataFrame) -> None:
    """A value for a parameter that no model leaves free must not be ignored in silence."""
    model.check_levels(trials, [key])
    values = truth.draw(model, trials, np.random.default_rng(0))
    for end in truth.spans[key]:
        model.space(trials).vector(values | {key: end})


def _sets(params: Any) -> list[tuple[str, Mapping[str, Any], str | None]]:
    if isinstance(params, pd.DataFrame):
        require(params, ["subject", "parameter", "estimate"], "A table of parameters")
        return [
            (str(name), dict(zip(rows["parameter"], rows["estimate"], strict=True)), str(name))
            for name, rows in params.groupby(params["subject"].map(text), sort=False)
        ]
    listed = params if isinstance(params, list | tuple) else [{} if params is None else params]
    if not listed or not all(isinstance(each, Mapping) for each in listed):
        raise InputError(
            "params is a dict of values or (low, high) ranges, a list of such dicts, a table like "
            "fit.summary(), or a dict of these by the model's label."
        )
    return [(str(number), given, None) for number, given in enumerate(listed, start=1)]


def _span(record: Parameter, name: str, value: Any) -> Span:
    ends = list(value) if isinstance(value, list | tuple | np.ndarray) else [value, value]
    checked = [record.checked(end, name) for end in ends]
    if len(checked) != 2 or checked[0] > checked[1]:
        raise InputError(f"A range for {name} is (low, high), not {value!r}.")
    return checked[0], checked[1]
