"""One simulated subject, fitted by every model, and the scenario that gives many of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dynobs.checks import check_level
from dynobs.comparison.fits import CRITERIA
from dynobs.errors import InputError, reason, unknown
from dynobs.inference import Settings
from dynobs.inference.plan import Task
from dynobs.inference.subject import fit_subject
from dynobs.inference.workers import Batch, Runner
from dynobs.models import Model
from dynobs.models import model as built_in
from dynobs.streams import stream
from dynobs.studies.simulation.sequences import Designed, OwnSequence, Source, Supplied, source_of
from dynobs.studies.simulation.truths import Truth, truths_of

Models = Model | str | Sequence[Model | str]
Record = dict[str, Any]  # JSON values; `failures` holds a reason by model, or under WHOLE
WHOLE = "all"  # the task itself failed, and not one model's fit
MOST_REPLICATES = 1_000_000


@dataclass(frozen=True, eq=False)
class Replicate:
    """All that one simulated subject depends on. Its `repr` identifies it in a store."""

    models: tuple[Model, ...]
    true_index: int  # of the model that gives the responses
    truth: Truth
    number: int
    sequence: Designed | OwnSequence
    settings: Settings
    level: float
    purpose: str
    code: tuple[str, ...]  # the models' digests, so that a store knows an edited model

    @property
    def place(self) -> dict[str, Any]:
        label = self.models[self.true_index].label
        return {"model": label, "set": self.truth.name, "replicate": self.number}

    def stream(self, use: str) -> np.random.Generator:
        return stream(self.settings.seed, self.purpose, use, *self.place.values())

    def prepare(self) -> tuple[list[Model], pd.DataFrame, dict[str, float]]:
        """The models with this subject's data defaults, the trials, and the true values."""
        trials = self.sequence.draw(self.stream("trials"))
        models = [model.with_data_defaults(trials) for model in self.models]
        return (
            models,
            trials,
            self.truth.draw(models[self.true_index], trials, self.stream("truth")),
        )

    def answer(
        self, true_model: Model, trials: pd.DataFrame, truth: dict[str, float]
    ) -> pd.DataFrame:
        """The trials with new responses. One that was missed stays so, in the history too."""
        likelihood = true_model.likelihood(trials)
        values, rng = likelihood.space.vector(truth), self.stream("responses")
        return true_model.with_response(trials, likelihood.simulate(values, rng))


def simulate_and_fit(replicate: Replicate) -> dict[str, Any]:
    """The truth, all scores, the true model's estimates and any failures, as JSON values."""
    models, trials, truth = replicate.prepare()
    true_model = models[replicate.true_index]
    answered, name = replicate.answer(true_model, trials, truth), repr(replicate.place)
    found: dict[str, Any] = {"true": truth, "scores": {}, "failures": {}}
    scores_only = replace(replicate.settings, intervals=False, bootstrap=0)
    for model in models:
        settings = replicate.settings if model is true_model else scores_only
        try:
            fit = fit_subject(Task(model, name, answered, np.ones(len(trials)), settings))
        except InputError as error:
            prefix = f"Subject {name}, {model.label}: "
            found["failures"][model.label] = str(error).removeprefix(prefix)
            continue
        found["scores"][model.label] = fit.scores
        if model is true_model:
            summary = fit.summary(replicate.level)
            rows = np.transpose([summary[column] for column in ("estimate", "lower", "upper")])
            found["estimates"] = dict(zip(summary["parameter"], rows.tolist(), strict=True))
            found["notes"] = [note.text for note in fit.notes if note.serious]
    return found


@dataclass(frozen=True, eq=False)
class Scenario:
    """Models, their true values and a source of trials, all checked."""

    models: tuple[Model, ...]
    truths: dict[str, list[Truth]]
    source: Source
    settings: Settings
    criterion: str
    level: float

    @classmethod
    def checked(
        cls,
        models: Models,
        trials: str | pd.DataFrame,
        options: dict[str, Any] | None,
        params: Any,
        settings: Settings,
        criterion: str | None,
        level: float = 0.95,
    ) -> Self:
        check_level(level)
        if settings.hierarchical:
            raise InputError("Simulated subjects are fitted one by one, so they cannot be pooled.")
        known = [each for each in CRITERIA[settings.method] if each != "loo"]
        if criterion not in (None, *known):
            raise unknown(f"criterion for method {settings.method}", criterion, known)
        listed = listed_models(models)
        source = source_of(trials, options, any(model.uses_history for model in listed))
        sample = source.sample()
        resolved = [model.with_data_defaults(sample) for model in listed]
        tables = [each.table for each in source.sequences] if isinstance(source, Supplied) else []
        for model in resolved:
            model.check_simulation(sample)
            for table in tables or [sample]:
                model.likelihood(table)
        truths = truths_of(params, resolved, sample)
        # Each fresh sequence gives its own defaults to the options that the user left open.
        chosen = tuple(resolved if tables else listed)
        return cls(chosen, truths, source, settings, criterion or known[0], level)

    @property
    def labels(self) -> list[str]:
        return [model.label for model in self.models]

    def count(self, replicates: int) -> int:
        return replicates * sum(map(len, self.truths.values()))

    def replicates(self, replicates: int, purpose: str) -> Iterator[Replicate]:
        """That many of each model at each of its sets."""
        code = tuple(model.code_digest() for model in self.models)
        for true_index, label in enumerate(self.labels):
            for index, truth in enumerate(self.truths[label]):
                for number in range(1, replicates + 1):
                    sequence = self.source.pick(index + number - 1, truth.subject)
                    rest = sequence, self.settings, self.level, purpose, code
                    yield Replicate(self.models, true_index, truth, number, *rest)


def run_scenarios(
    runner: Runner,
    purpose: str,
    scenarios: Mapping[Any, Scenario],
    replicates: int,
    function: Callable[[Replicate], Record] = simulate_and_fit,
) -> dict[Any, list[Record]]:
    """Each scenario's records, with their replicates' `place`.

    `purpose` names the random numbers. Scenarios share them, unless it has a {} for their key.
    """

    label = purpose.removesuffix(" {}")

    def tasks(key: Any) -> Iterator[Replicate]:
        return scenarios[key].replicates(replicates, purpose.format(key))

    batches = [Batch(label, tasks(key), each.count(replicates)) for key, each in scenarios.items()]
    return {
        key: [
            task.place
            | ({"failures": {WHOLE: reason(found)}} if isinstance(found, Exception) else found)
            for task, found in zip(tasks(key), outcomes, strict=True)
        ]
        for key, outcomes in zip(scenarios, runner.run(function, batches), strict=True)
    }


def listed_models(models: Models) -> list[Model]:
    given = [models] if isinstance(models, Model | str) else list(models)
    listed = [each if isinstance(each, Model) else built_in(each) for each in given]
    labels = [model.label for model in listed]
    if not listed:
        raise InputError("Name at least one model.")
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"Two models are called {label!r}. Give one a label of its own.")
    return listed
