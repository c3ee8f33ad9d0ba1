"""The parameters that a model has once its learners and formulas have had their say."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from dynobs.errors import unknown
from dynobs.models.learning import Learner
from dynobs.parameters import Constraints, Parameter
from dynobs.parameters.expressions import Codings
from dynobs.parameters.formulas import Formula, as_intercept, coefficient
from dynobs.trials.rows import Rows


@dataclass(frozen=True)
class Declaration:
    learners: tuple[Learner, ...]
    formulas: dict[str, Formula]
    codings: Codings

    def records(
        self, own: list[Parameter], constraints: Constraints | None = None, rows: Rows | None = None
    ) -> list[Parameter]:
        """A learner's parameters take the place of what it drives; coefficients follow theirs."""
        found = list(own)
        for learner in self.learners:
            place = [each.name for each in found].index(learner.drives[0])
            found[place:place] = learner.parameters
        for name in self.formulas.keys() - {each.name for each in found}:
            raise unknown("parameter", name, [each.name for each in found])
        if constraints:
            found = [each.freed() if constraints.frees(each.name) else each for each in found]
        rows = rows and rows.with_stand_in_responses()
        driven = {name for learner in self.learners for name in learner.drives}
        expanded = (record for each in found for record in self._with_coefficients(each, rows))
        return [record for record in expanded if record.name not in driven]

    def _with_coefficients(self, record: Parameter, rows: Rows | None) -> Iterator[Parameter]:
        if record.name not in self.formulas:
            yield record
            return
        formula = self.formulas[record.name]
        regressors = formula.regressors(rows, dict(self.codings)) if rows else {}
        yield as_intercept(record.freed(), formula, regressors)
        for term in formula.terms:
            yield coefficient(record, term, regressors.get(term))

    def active_rows(self, own: Mapping[str, np.ndarray | bool]) -> dict[str, np.ndarray | bool]:
        """A coefficient acts where its parameter does."""
        formulas = ((name, each) for name, each in self.formulas.items() if name in own)
        return {f"{name}:{t}": own[name] for name, each in formulas for t in each.terms} | dict(own)
