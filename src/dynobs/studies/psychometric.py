"""Thresholds and slopes of psychometric curves, with intervals."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynobs.checks import check_level
from dynobs.errors import InputError
from dynobs.inference import Fit
from dynobs.models import Model
from dynobs.models.discrimination.sdt import SignalDetection
from dynobs.trials.distinct import distinct_rows


class _Shape(NamedTuple):
    """A sigmoid F, as expressions of q = F(z) and z."""

    inverse: str
    density: str


_GUMBEL = _Shape(f"log(-log(1 - {{q}}) / {math.log(2)})", "-(1 - {q}) * log(1 - {q})")
_SHAPES = {
    "normal": _Shape("probit({q})", f"exp(-{{z}} * {{z}} / 2) / {math.sqrt(2 * math.pi)}"),
    "logistic": _Shape("log({q} / (1 - {q}))", "{q} * (1 - {q})"),
    "gumbel": _GUMBEL,
    "weibull": _GUMBEL,
}


def thresholds(
    fit: Fit, at: float | Iterable[float] | None = None, *, level: float = 0.95
) -> pd.DataFrame:
    """The stimulus at which each curve of an `sdt` fit reaches a proportion, and its slope there.

    Parameters
    ----------
    fit
        A fit of `sdt`. If it has formulas, the curves are those at which all their terms are 0,
        and the table says so. For a curve in each condition, fit with `vary` instead.
    at
        Proportions of the response 1, such as 0.75 correct, with the floor and the lapses
        included. By default it is the midpoint between each curve's two asymptotes.
    level
        That of the intervals, which come from the draws, or else from the profile likelihood.

    Returns
    -------
    DataFrame
        A row for each subject, condition and proportion, with `threshold` and `slope` (proportion
        for each stimulus unit) and their intervals. They are NaN where a curve may never get there.

    Examples
    --------
    >>> dynobs.thresholds(rival, at=0.75)
    """
    proportions = checked_proportions(fit.model, at)
    found = []
    for subject in fit.subjects:
        for labels, names in _curves(fit, subject):
            for proportion in proportions:
                row = {"subject": subject, "model": fit.label, **labels}
                row["at"] = "midpoint" if proportion is None else proportion
                for quantity, expression in _expressions(fit.model, names, proportion).items():
                    ends = fit.subject_contrast(subject, expression, level)
                    row[quantity] = ends["estimate"]
                    row |= {f"{quantity}_{end}": ends[end] for end in ("lower", "upper")}
                found.append(row)
    return pd.DataFrame(found)


def has_thresholds(model: Model) -> bool:
    has_intercepts = all(formula.intercept for formula in model.formulas.values())
    return isinstance(model, SignalDetection) and has_intercepts and not model.learners


def checked_proportions(model: Model, at: float | Iterable[float] | None) -> list[float | None]:
    if not has_thresholds(model):
        raise InputError(
            f"Thresholds need a fit of sdt with no learner and no '0 +' formula, not {model.label}."
        )
    proportions: Any = [] if at is None else np.ravel(list(at) if isinstance(at, Iterable) else at)
    for proportion in proportions:
        check_level(proportion, "A threshold's proportion")
    return [*map(float, proportions)] or [None]


def _curves(fit: Fit, subject: Any) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    """Each curve's labels, and the free parameter or the number that each of its parameters is."""
    likelihood = fit.likelihood(subject)
    space, table = likelihood.space, fit.trials.iloc[fit.rows[subject]]
    sources = [*space.names, *(f"({value!r})" for value in space.constants.tolist())]
    varied = [column for columns in fit.model.constraints.vary.values() for column in columns]
    used = fit.model.used_columns(table)
    columns = [each for each in dict.fromkeys(["contrast", "context", *varied]) if each in used]
    entries = {name: space.entries(name) for name in SignalDetection().records}
    context = table["context"].to_numpy(float) if "context" in columns else np.zeros(len(table))
    for row in distinct_rows([*entries.values(), context], len(table))[1]:
        names = {name: sources[own[row]] for name, own in entries.items()}
        labels = _references(fit.model) | table.iloc[row][columns].to_dict()
        yield labels, names | {"context": f"({context[row]})"}


def _references(model: Model) -> dict[str, Any]:
    """Where the formulas add nothing: each factor's reference level, and 0 for each covariate."""
    terms = (term for formula in model.formulas.values() for term in formula.terms.values())
    levels = {each.source: model.codings.get(each.source) for term in terms for each in term}
    return {k.replace("`", ""): own[0] if isinstance(own, list) else 0 for k, own in levels.items()}


def _expressions(model: Any, names: Mapping[str, str], proportion: float | None) -> dict[str, str]:
    shape, height = _SHAPES[model.shape], "((1 - {lapse}) * (1 - {guess}))".format(**names)
    floor = "({lapse} * {lapse_bias} + (1 - {lapse}) * {guess})".format(**names)
    q = "0.5" if proportion is None else f"(({proportion} - {floor}) / {height})"
    z = shape.inverse.format(q=q)
    threshold = "({sigma} * {z} - {bias} - {context} * {aligned_bias})".format(z=z, **names)
    slope = f"{height} * {shape.density.format(q=q, z=z)} / {names['sigma']}"
    if model.shape == "weibull":
        return {"threshold": f"exp{threshold}", "slope": f"{slope} * exp(-{threshold})"}
    return {"threshold": threshold, "slope": slope}
