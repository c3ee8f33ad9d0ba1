"""A fit whose input has been checked, as one task for each subject."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError, RowError, reason
from dynobs.inference.result import Fit, SubjectFit
from dynobs.inference.settings import Settings
from dynobs.inference.workers import Batch
from dynobs.models import Likelihood, Model
from dynobs.models import model as built_in
from dynobs.streams import stream
from dynobs.trials import checked_table, labels, merge_spellings, refuse_counts, require, text
from dynobs.version import identify, versions

_MOST_PREPARED = 250_000  # rows, whose likelihoods a plan keeps after checking them


@dataclass(frozen=True, eq=False)
class Task:
    """One subject's rows, in order, and all else that their fit depends on."""

    model: Model
    subject: Hashable
    trials: pd.DataFrame
    weights: np.ndarray
    settings: Settings
    threads: int = 1  # changes the time, and no number
    prepared: Likelihood | None = None  # saves building it again, and is not sent to a worker

    def likelihood(self) -> Likelihood:
        return self.prepared or self.model.likelihood(self.trials, self.weights)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"prepared": None}

    def fittable(self) -> Likelihood:
        """The likelihood, if it has a response to score."""
        likelihood = self.likelihood()
        if not likelihood.scored.size:
            raise InputError("There are no responses to fit.")
        return likelihood

    def stream(self, purpose: str) -> np.random.Generator:
        return stream(self.settings.seed, purpose, text(self.subject))

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Put the subject and the model in front of an error that names no row."""
        try:
            yield
        except RowError:
            raise
        except InputError as error:
            raise InputError(f"Subject {text(self.subject)}, {self.model.label}: {error}") from None


class Plan:
    def __init__(
        self, model: Model | str, trials: pd.DataFrame, settings: Settings, weights: Any = None
    ) -> None:
        model = built_in(model) if isinstance(model, str) else model
        trials = checked_table(trials)
        require(trials, [*model.columns, "response"], model.name)
        groups = [name for name in settings.subject_columns if name in trials]
        trials = merge_spellings(trials, [*model.used_columns(trials), *groups])
        if weights is None:
            refuse_counts(trials)
        self.model, self.trials, self.settings = (
            model.with_data_defaults(trials),
            trials.copy(),
            settings,
        )
        if not trials["response"].count():
            raise InputError(
                "The column 'response' is empty, so there are no responses to fit. If they are "
                "in another column, pass --column response=THEIRS."
            )
        self.weights = _checked_weights(weights, len(trials))
        self.rows = self.model.subject_rows(trials)
        self.model.check_fittable(trials)
        self._refuse_terms_between_subjects()
        # A bad row in the last subject should not wait for the others' fits.
        self._prepared: dict[Hashable, Task] = {}
        free = 0
        for task in self.tasks():
            likelihood = task.likelihood()
            free += len(likelihood.space.names)
            if len(trials) <= _MOST_PREPARED:
                self._prepared[task.subject] = replace(task, prepared=likelihood)
        settings.check_size(free)

    def _refuse_terms_between_subjects(self) -> None:
        """A formula works within a subject. Such a term would leave only one group to be fitted."""
        model = self.model
        for formula in (each for each in model.all_formulas() if each.intercept):
            name = next((k for k, own in model.formulas.items() if own is formula), "intercept")
            for term in formula.terms if name not in model.constraints.fixed else ():
                columns = {found for each in formula.terms[term] for found, _ in each.variables()}
                if columns and all(map(self._is_between_subjects, columns)):
                    raise InputError(
                        f"{term} describes the subjects and not their trials. Take it out of the "
                        f"formula, and give it to a pooled fit: hierarchical=True and covariates="
                        f"{{{name!r}: {term!r}}}, or --hierarchical --covariate '{name} ~ {term}'."
                    )

    def _is_between_subjects(self, column: str) -> bool:
        codes, levels = labels(self.trials, column) if column in self.trials else (np.empty(0), [])
        return len(levels) > 1 and not any(np.ptp(codes[rows]) for rows in self.rows.values())

    def tasks(self, threads: int = 1) -> Iterator[Task]:
        for subject, rows in self.rows.items():
            task = self._prepared.get(subject) or Task(
                self.model, subject, self.trials.iloc[rows], self.weights[rows], self.settings
            )
            yield replace(task, threads=max(1, threads))

    def batch(self, threads: int = 1, label: str = "") -> Batch:
        """The tasks as a runner takes them. `label` follows the model's in a progress bar."""
        return Batch(self.model.label + label, self.tasks(threads), len(self.rows), self._key)

    def _key(self, task: Task) -> list[str]:
        return [self.identity, text(task.subject)]

    @cached_property
    def identity(self) -> str:
        """A name for all that the fit's numbers depend on."""
        model = [self.model.name, self.model.options, self.model.code_digest()]
        return identify(model, self.settings, self.trials, self.weights)

    def succeeded(self, outcomes: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        """The outcomes that are not errors. If all are errors, the first is raised."""
        found = {name: each for name, each in outcomes.items() if not isinstance(each, Exception)}
        if not found:
            raise next(iter(outcomes.values()))
        return found

    def assemble(
        self,
        outcomes: Mapping[Hashable, SubjectFit | Exception],
        population: SubjectFit | None = None,
    ) -> Fit:
        """The fit of the subjects that have a result, with the others' reasons."""
        results = self.succeeded(outcomes)
        failures = {s: reason(each) for s, each in outcomes.items() if isinstance(each, Exception)}
        kept = np.sort(np.concatenate([self.rows[subject] for subject in results]))
        spec = {"name": self.model.name, "label": self.model.label, "options": self.model.options}
        data = self.weights[kept], self.trials.iloc[kept]
        return Fit(
            spec, self.settings, results, dict(versions()), *data, self.model, failures, population
        )


def _checked_weights(weights: Any, n_rows: int) -> np.ndarray:
    values = np.ones(n_rows) if weights is None else np.array(weights, float)
    if values.shape != (n_rows,) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"weights must be {n_rows:,} numbers of 0 or more, one for each row.")
    return values
