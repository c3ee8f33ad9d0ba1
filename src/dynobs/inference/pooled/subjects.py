"""What a pooled fit is told about its subjects: their groups, and their covariates."""

from collections.abc import Collection, Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from dynobs.errors import InputError, RowError, unknown
from dynobs.inference.plan import Plan
from dynobs.inference.pooled.population import Covariate
from dynobs.parameters.constraints import bare, spelling
from dynobs.parameters.formulas import Formula
from dynobs.trials import in_order, labels, require, text
from dynobs.trials.rows import Rows


class Members(NamedTuple):
    subjects: list[Hashable]
    covariates: list[Covariate]


def grouped(plan: Plan, subjects: Collection[Hashable]) -> dict[str, Members]:
    """The groups, in the order of their labels. Without a column there is one, with no name."""
    column, listed = plan.settings.groups, list(subjects)
    table = _one_row_each(plan, listed)
    codes, names = labels(table, column) if column else (np.zeros(len(table)), [""])
    covariates, groups = list(_covariates(plan, table)), {}
    for code, name in enumerate(names):
        rows, where = (
            np.flatnonzero(codes == code),
            f"the group {name!r}" if column else "the table",
        )
        if len(rows) < 2:
            fitted = " who can be fitted" * (len(listed) < len(plan.rows))
            raise InputError(f"Pooling needs two or more subjects, and {where} has one{fitted}.")
        own = [each._replace(scores=each.scores[rows]) for each in covariates]
        _refuse_collinear(own, where)
        groups[name] = Members([listed[row] for row in rows], own)
    return groups


def refuse_uncentred_terms(plan: Plan) -> None:
    """Intercepts and slopes are independent over subjects, which cannot hold far from the data."""
    model = plan.model
    for formula in (each for each in model.all_formulas() if each.intercept):
        rows = model.rows(in_order(plan.trials)).with_stand_in_responses()
        for term, found in formula.regressors(rows, dict(model.codings)).items():
            if found.distance >= 1:
                raise InputError(
                    f"The term {term} lies far from 0, so a pooled fit would take the subjects' "
                    "slopes to be too alike. Put its column of numbers inside center() or scale()."
                )


def named_by(key: str, names: Collection[str]) -> list[str]:
    """The parameters that a key of `covariates` names. A bare name stands for every level."""
    return [name for name in names if spelling(key) in (spelling(name), spelling(bare(name)))]


def _one_row_each(plan: Plan, subjects: list[Hashable]) -> pd.DataFrame:
    """Each subject's value of each column that describes them. One filled row is enough."""
    columns = plan.settings.subject_columns
    require(plan.trials, columns, "This pooled fit")
    found = {}
    for column in columns:
        codes, firsts = labels(plan.trials, column)[0], []
        for subject in subjects:
            rows = plan.rows[subject][codes[plan.rows[subject]] >= 0]
            if not len(rows):
                raise InputError(
                    f"Subject {text(subject)} has no {column}, and this pooled fit needs it for "
                    "every subject. Fill it in, or leave that subject out."
                )
            if np.ptp(codes[rows]):
                raise InputError(
                    f"Subject {text(subject)} has more than one {column}, so that is a condition "
                    "and not a group or a covariate of the subjects. Give a parameter a formula "
                    f"(--formula 'NAME ~ {column}'), or vary it (--vary NAME={column})."
                )
            firsts.append(rows[0])
        found[column] = plan.trials[column].array[firsts]
    return pd.DataFrame(found, [text(subject) for subject in subjects])


def _covariates(plan: Plan, table: pd.DataFrame) -> Iterator[Covariate]:
    """All groups share each term's mean and SD, so they are compared at the same values."""
    names = plan.model.space(plan.trials).names if plan.settings.covariates else []
    for key, formula in (plan.settings.covariates or {}).items():
        if not (explained := named_by(key, names)):
            raise unknown(f"free parameter of {plan.model.label} in covariates", key, names)
        try:
            terms = Formula.of(formula).regressors(Rows(table, two_choices=False), {})
        except RowError as error:
            raise InputError(f"{error.column} is not finite for subject {error.row}.") from None
        for term, found in terms.items():
            for level, values in zip(found.levels or [""], found.columns.T, strict=True):
                sd = float(values.std()) if np.ptp(values) else 1.0
                label, scores = f"{term}[{level}]" if level else term, (values - values.mean()) / sd
                yield from (Covariate(name, label, scores, sd) for name in explained)


def _refuse_collinear(covariates: list[Covariate], where: str) -> None:
    earlier: dict[str, list[np.ndarray]] = {}
    for each in covariates:
        columns = earlier.setdefault(each.parameter, [np.ones(len(each.scores))])
        columns.append(each.scores)
        if np.linalg.matrix_rank(np.array(columns), tol=1e-8) < len(columns):
            raise InputError(
                f"The slope {each.name} cannot be estimated: among the subjects of {where}, "
                f"{each.term} is constant or follows from the other covariates."
            )
