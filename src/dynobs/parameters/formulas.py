"""Formulas: from text such as "lag(response) + drug" to regressors and their coefficients."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from dynobs.errors import InputError, RowError
from dynobs.parameters.expressions import Codings, Expression
from dynobs.parameters.priors import Prior
from dynobs.parameters.records import MOST_LEVELS, Parameter, location
from dynobs.trials.rows import Factor, Rows

_LONGEST = 2000  # characters
_MOST_PRODUCTS = 8  # of `*`, each of which can double the terms
_FURTHEST = 6.0  # SDs by which a covariate may lie away from 0, under a logit link
_FURTHEST_LINEAR = 400.0  # the same with no link: beyond it, searches stop short of the maximum


class Regressors(NamedTuple):
    """One term's columns (rows, columns). Several have the names in `levels`."""

    columns: np.ndarray
    levels: tuple[str, ...]
    size: float  # a typical change in a column
    used: tuple[str, ...]  # the levels that occur in these rows
    distance: float  # from 0 to the range of its values, in units of `size`
    is_complete: bool  # whether its columns sum to 1, and so take the place of an intercept


@dataclass(frozen=True)
class Formula:
    """The right-hand side of a regression. `terms` gives each term's factors by its name."""

    text: str
    intercept: bool
    terms: dict[str, tuple[Expression, ...]]

    @staticmethod
    def of(text: object) -> "Formula":
        if not isinstance(text, str) or not text.strip() or len(text) > _LONGEST:
            raise InputError(f"A formula is a line of text such as 'lag(response)', not {text!r}.")
        return _parsed(text)

    @cached_property
    def _variables(self) -> set[tuple[str, bool]]:
        factors = (factor for term in self.terms.values() for factor in term)
        return {found for factor in factors for found in factor.variables()}

    def variables(self, lagged: bool) -> set[str]:
        """The names that it reads on earlier trials, or those that it reads on the same one."""
        return {name for name, is_lagged in self._variables if is_lagged == lagged}

    def regressors(self, rows: Rows, codings: Codings) -> dict[str, Regressors]:
        """Each term's columns. A factor drops its reference level where other terms span it."""
        spanned = {frozenset(each.source for each in term) for term in self.terms.values()}
        spanned |= {frozenset()} if self.intercept else set()
        found = {}
        for name, term in self.terms.items():
            values = {each.source: each.evaluate(rows, codings) for each in term}
            found[name] = _crossed(name, values, spanned, len(rows))
            _refuse_empty(rows, name, found[name].columns)
        return found


@lru_cache(maxsize=256)
def _parsed(text: str) -> Formula:
    import formulaic
    from formulaic.parser.algos.tokenize import tokenize

    try:
        _check_powers([each.token for each in tokenize(text) if each.kind.value != "python"])
        parsed = formulaic.Formula(text, _ordering="none")
    except InputError:
        raise
    except Exception as error:  # the parser raises Python's own errors as well as its own
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The formula {text!r} is not valid: {reason}.") from None
    if not isinstance(parsed, formulaic.SimpleFormula):
        raise InputError(f"Give the right-hand side of the formula {text!r}, with no ~ or |.")
    terms = [term.factors for term in parsed if str(term) != "1"]
    # Brackets mark the levels in a parameter's name, and so cannot stand anywhere else in it.
    names = [":".join(each.expr for each in term).translate(_NO_BRACKETS) for term in terms]
    factors = [tuple(_expression(each) for each in term) for term in terms]
    return Formula(text, len(terms) < len(parsed), dict(zip(names, factors, strict=True)))


_NO_BRACKETS = str.maketrans("[]", "()", "`")


def _expression(factor: object) -> Expression:
    source, is_column = factor.expr, factor.eval_method.value == "lookup"  # type: ignore[attr-defined]
    return Expression(f"`{source}`" if is_column else source)


def _check_powers(tokens: list[str]) -> None:
    """Refuse what the parser would drop, or would spend hours on expanding."""
    after = pairwise(tokens)
    powers = [power for token, power in after if "**" in token or "^" in token]
    for before, token in pairwise(["", *tokens]):
        if token in ("**", "^") and before != ")":  # the parser would drop the power in silence
            raise InputError("In a formula, write a power inside I(), as in I(x ** 2).")
    products = sum(token.startswith("*") for token in tokens)
    if products > (2 if powers else _MOST_PRODUCTS) or powers not in ([], ["2"], ["3"]):
        raise InputError("The formula has too many interactions. Write those you need as a:b.")


def _crossed(
    name: str, values: dict[str, np.ndarray | Factor], spanned: set[frozenset[str]], n_rows: int
) -> Regressors:
    """The products of a term's factors. This adds to `spanned` the terms that they span."""
    factors = {source for source, value in values.items() if isinstance(value, Factor)}
    reduced = {source for source in factors if frozenset(values) - {source} in spanned}
    parts = [_labelled(value, source in reduced) for source, value in values.items()]
    if math.prod(map(len, parts)) > MOST_LEVELS:
        raise InputError(
            f"The term {name} would have {math.prod(map(len, parts)):,} coefficients, and the "
            f"limit is {MOST_LEVELS}. If its column should hold numbers, mend its other cells."
        )
    rest, is_full = frozenset(values) - factors, bool(factors) and not reduced
    is_spanned = is_full and rest in spanned
    spanned |= {rest} if is_full else set()
    combinations = list(product(*parts))[is_spanned:]
    columns = np.empty((n_rows, len(combinations)))
    for place, combination in enumerate(combinations):
        columns[:, place] = math.prod(column for _, column in combination)
    levels = [",".join(label for label, _ in each if label) for each in combinations]
    numeric = (each for each in values.values() if isinstance(each, np.ndarray))
    covariates = [each[:, 0] for each in numeric if each.shape[1] == 1]
    size, distance = _size_and_distance(np.prod(covariates, axis=0)) if covariates else (1.0, 0.0)
    is_complete = is_full and not rest and not is_spanned
    used = tuple(
        k
        for k, each in zip(levels, columns.T, strict=True)
        if k and (each > 0).any() | (each < 0).any()
    )
    return Regressors(columns, tuple(filter(None, levels)), size, used, distance, is_complete)


def _labelled(value: np.ndarray | Factor, reduced: bool) -> list[tuple[str, np.ndarray]]:
    if not isinstance(value, Factor):
        return [(str(k + 1) * (value.shape[1] > 1), each) for k, each in enumerate(value.T)]
    codes = np.where(value.codes < 0, np.nan, value.codes)
    shown = list(enumerate(value.levels))[reduced : MOST_LEVELS + 2]
    return [(level, 1 - np.sign(np.abs(codes - code))) for code, level in shown]


def _size_and_distance(values: np.ndarray) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    if not values.size or not values.any():
        return 1.0, 0.0
    size = float(values.std() if np.ptp(values) else abs(values[0]))
    return size, float(max(values.min(), -values.max(), 0) / size)


def _refuse_empty(rows: Rows, name: str, columns: np.ndarray) -> None:
    for row in np.flatnonzero(rows.wanted & ~np.isfinite(columns).all(axis=1))[:1]:
        raise RowError(
            rows.table.index[row],
            name,
            "the formula's term is empty or not finite here. Fill the cell, or empty this row's "
            "response to leave the trial out.",
        )


def coefficient(base: Parameter, term: str, found: Regressors | None) -> Parameter:
    """A term's record. Before the data, a typical change in it has the effect of a prior SD."""
    centre, spread = base.link_prior
    meaning = f"change in {base.name} for each unit of {term}"
    unit = base.unit if base.link == "identity" else f"{base.link} units"
    record = location(f"{base.name}:{term}", meaning, unit, spread, neutral=0.0)
    record = scaled_to(replace(record, is_added=True), found)
    return record.centred_on(centre) if found and found.is_complete else record


def scaled_to(weight: Parameter, found: Regressors | None) -> Parameter:
    """A weight whose prior is for a typical change, as the weight of these columns."""
    if found is None:
        return weight
    prior = Prior("normal", (0.0, weight.prior.arguments[1] / found.size))
    limits = (weight.limits[0] / found.size, weight.limits[1] / found.size)
    is_unused = bool(found.levels) and not found.used
    return replace(weight, prior=prior, limits=limits, levels=found.used, off=is_unused)


def as_intercept(base: Parameter, formula: Formula, found: dict[str, Regressors]) -> Parameter:
    """The record of a parameter that has a formula: it is now the value where all terms are 0.

    If that lies far from the table's rows, the prior widens by what the terms may add on the way.
    """
    by = tuple(each for each in base.by if each not in formula.variables(lagged=False))
    if not formula.intercept:
        return replace(base, by=(), off=True, neutral=base.from_link(0.0))
    distance = math.hypot(*(each.distance for each in found.values()))
    base = replace(base, by=by)
    if distance < 1:
        return base
    centre, spread = base.link_prior
    wide = spread * math.hypot(1, distance)
    if base.link == "identity" and distance < _FURTHEST_LINEAR:
        return replace(base, limits=(-100 * wide, 100 * wide)).centred_on(centre, wide)
    if base.is_scale and wide < 50:
        limits = (math.exp(centre - 6 * wide), math.exp(centre + 6 * wide))
        return replace(base, prior=Prior("lognormal", (math.exp(centre), wide)), limits=limits)
    if distance > _FURTHEST:
        term = max(found, key=lambda name: found[name].distance)
        raise InputError(
            f"{term} lies far from 0, where {base.name} would be measured. Write center({term}) "
            f"or scale({term}) in the formula of {base.name}."
        )
    return replace(base, prior=Prior("beta", (0.5, 0.5))) if base.support == (0, 1) else base
