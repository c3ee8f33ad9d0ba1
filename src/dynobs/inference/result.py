"""A finished fit: immutable, with its model, data, seed, versions and diagnostics."""

import io
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dynobs.checks import check_level
from dynobs.errors import InputError, unknown
from dynobs.files import write_whole
from dynobs.inference import criteria, storage
from dynobs.inference.contrasts import Contrast
from dynobs.inference.intervals import intervals, needs_profile
from dynobs.inference.settings import MOST_HELD, Settings
from dynobs.models import BUILT_IN, Likelihood, Model, model
from dynobs.trials import Accepted, subject_rows, text

POPULATION = "(population)"  # stands for a subject's name in a pooled fit's notes
# The columns that tables, figures and comparisons read from a fit, whatever its model uses.
REPORTED = (
    *("stimulus", "context", "p_positive", "contrast", "category", "cue", "phase"),
    *("auditory", "visual", "visual_sd", "visual_nominal", "visual_sd_nominal"),
    *("visual_level", "presentation", "report", "response_type", "simulated_by", "counted_row"),
)


class Note(NamedTuple):
    text: str
    serious: bool = True  # whether the fit needs attention


@dataclass(frozen=True, eq=False)
class SubjectFit:
    """One subject's numbers. All but `draws` are plain JSON values."""

    parameters: dict[str, list[Any]]  # columns, with a value for each free parameter
    scores: dict[str, Any]
    notes: tuple[Note, ...]
    draws: np.ndarray | None  # (chains, draws, free); bootstrap replicates are one chain

    def __post_init__(self) -> None:
        if self.draws is not None:
            self.draws.setflags(write=False)

    def summary(self, level: float) -> dict[str, Any]:
        check_level(level)
        own = self.parameters
        lower, upper = intervals(own, self.draws, level)
        extras = {name: own[name] for name in ("r_hat", "ess", "on_bound") if name in own}
        main = {name: own[name] for name in ("parameter", "estimate", "sd")}
        return main | {"lower": lower, "upper": upper} | extras

    def usable_draws(self) -> np.ndarray:
        """The draws (n, free), with NaN where a bootstrap replicate does not limit a parameter."""
        if self.draws is None:
            raise InputError("This fit has no draws. Use method='mcmc', or ask for a bootstrap.")
        flat = np.concatenate(self.draws)
        for index, replicates in enumerate(self.parameters.get("unlimited", ())):
            flat[replicates, index] = np.nan
        return flat


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """Every subject's fit of one model."""

    spec: dict[str, Any]  # the model's name, label and options
    settings: Settings
    results: Mapping[Hashable, SubjectFit]
    versions: dict[str, str]
    weights: np.ndarray
    _trials: pd.DataFrame
    _model: Model | None = None
    failures: Mapping[Hashable, str] = field(default_factory=dict)  # subjects with no result
    population: SubjectFit | None = None  # of a pooled fit
    _record: Mapping[str, Any] = field(default_factory=dict)  # of the file that it came from

    @cached_property
    def model(self) -> Model:
        own = self.spec["name"] not in BUILT_IN or self._record.get("own_code")
        if self._model is None and own:
            raise InputError(
                f"A saved fit holds no code, and {self.spec['name']!r} is your own model. "
                "Pass it in: dynobs.load(path, model=...)."
            )
        return self._model or model(self.spec["name"], **self.spec["options"])

    @property
    def label(self) -> str:
        return str(self.spec["label"])

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def subjects(self) -> list[Hashable]:
        return list(self.results)

    @property
    def trials(self) -> pd.DataFrame:
        """A copy of the fitted subjects' rows."""
        return self._trials.copy()

    @cached_property
    def rows(self) -> dict[Hashable, np.ndarray]:
        """Each subject's positions in `trials`, in order."""
        found = {
            text(name): rows for name, rows in subject_rows(self._trials, strict=False).items()
        }
        return {subject: found[text(subject)] for subject in self.results}

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Estimates (posterior medians, or maxima) with their SDs, intervals and diagnostics.

        Parameters
        ----------
        level
            The share of probability that the intervals hold.

        Returns
        -------
        DataFrame
            A row for each subject and free parameter, with `estimate`, `sd`, `lower` and `upper`.
            MCMC adds `r_hat` and `ess`, and maximum likelihood adds `on_bound`.

        Examples
        --------
        >>> fit.summary(level=0.9)
        """
        return self._table(
            (subject, dict(zip(columns, row, strict=True)))
            for subject, result in self.results.items()
            for columns in [result.summary(level)]
            for row in zip(*columns.values(), strict=True)
        ).reindex(columns=["subject", "model", *next(iter(self.results.values())).summary(level)])

    def contrast(
        self, expression: str, minus: str | None = None, *, level: float = 0.95
    ) -> pd.DataFrame:
        """A combination of each subject's parameters, with an interval within that subject.

        Parameters
        ----------
        expression
            Parameters' names, joined by numbers, + - * /, log(), exp() and probit().
        minus
            A second expression, to subtract from the first.
        level
            That of the interval, which comes from the draws, or else from the profile likelihood.

        Returns
        -------
        DataFrame
            A row for each subject, with NaN if the subject lacks one of the parameters. After MCMC,
            `p_positive` is the posterior probability that the contrast is above 0.

        Examples
        --------
        >>> fit.contrast("sigma[low] - sigma[high]")
        """
        check_level(level)
        known = dict.fromkeys(name for subject in self.results for name in self.params(subject))
        if minus is not None:
            expression += f" - {minus}" if minus in known else f" - ({minus})"
        contrast = Contrast(expression, known)
        return self._table(
            (subject, {"contrast": expression} | self._contrast(subject, contrast, level))
            for subject in self.results
        )

    def subject_contrast(
        self, subject: Hashable, expression: str, level: float
    ) -> dict[str, float]:
        """One subject's row of `contrast`."""
        check_level(level)
        return self._contrast(subject, Contrast(expression, self.params(subject)), level)

    def _contrast(self, subject: Hashable, contrast: Contrast, level: float) -> dict[str, float]:
        result, tails = self.results[subject], [(1 - level) / 2, (1 + level) / 2]
        own, draws = result.parameters, result.draws
        if not set(contrast.names) <= set(own["parameter"]):
            return dict.fromkeys(["estimate", "lower", "upper"], np.nan)
        used, values = list(map(own["parameter"].index, contrast.names)), np.array(own["estimate"])
        found = {"estimate": float(contrast(values[used]))}
        if draws is None or needs_profile(own, draws.shape[1], level)[used].any():
            lower, upper = contrast.profile_interval(self.likelihood(subject), values, level)
            return found | {"lower": lower, "upper": upper}
        drawn = contrast(np.concatenate(draws)[:, used])
        if np.isnan(drawn).mean() < 0.1 * tails[0]:  # too few undefined draws to move an end
            drawn = drawn[~np.isnan(drawn)]
        found["lower"], found["upper"] = np.quantile(drawn, tails)
        if self.method == "mcmc":
            found |= {"estimate": float(np.median(drawn)), "p_positive": float((drawn > 0).mean())}
        return found

    def population_summary(self, level: float = 0.95) -> pd.DataFrame:
        """A pooled fit's population means, medians, spreads and slopes, and their differences.

        Intervals hold the share `level` of the posterior. They are central, except that a spread
        has its highest-density interval, which can reach 0. `p_positive` is the posterior
        probability that a difference, slope or correlation is above 0.

        Parameters
        ----------
        level
            The share of probability that the intervals hold.

        Returns
        -------
        DataFrame
            A row for each parameter and `quantity`.

        Examples
        --------
        >>> dynobs.fit("sdt", trials, hierarchical=True).population_summary()  # doctest: +SKIP
        """
        population = self._population()
        own, positive = population.parameters, (self.population_draws() > 0).mean().to_numpy()
        labels = {"model": self.label, "group": own["group"], "parameter": own["of"]}
        numbers = {k: values for k, values in population.summary(level).items() if k != "parameter"}
        table = pd.DataFrame(labels | {"quantity": own["quantity"]} | numbers)
        for row in np.flatnonzero(own.get("reaches_zero", ())):  # format 1 has central intervals
            draws = self.population_draws().iloc[:, row].to_numpy()
            table.loc[row, ["lower", "upper"]] = _highest_density(draws, level)
        signed = table["quantity"].isin(["difference", "slope", "correlation"])
        table.insert(
            table.columns.get_loc("r_hat"), "p_positive", np.where(signed, positive, np.nan)
        )
        return table if self.settings.groups else table.drop(columns="group")

    def population_draws(self) -> pd.DataFrame:
        """Draws of each row of `population_summary`, in step with every subject's `draws`.

        Returns
        -------
        DataFrame
            A row for each chain and draw.

        Examples
        --------
        >>> dynobs.fit("sdt", trials, hierarchical=True).population_draws()  # doctest: +SKIP
        """
        return _draws_table(self._population())

    def _population(self) -> SubjectFit:
        if self.population is None:
            raise InputError("This fit has no population. Fit with hierarchical=True.")
        return self.population

    def scores(self) -> pd.DataFrame:
        """The maximum log-likelihood, the log evidence, and the information criteria.

        Returns
        -------
        DataFrame
            A row for each subject. Only MCMC gives `log_evidence` and `waic`.

        Examples
        --------
        >>> fit.scores()["bic"].sum()
        """
        return self._table((subject, result.scores) for subject, result in self.results.items())

    def notes(self, checks: bool = True) -> pd.DataFrame:
        """What to know before trusting a subject's numbers, and which subjects failed.

        Parameters
        ----------
        checks
            Whether to add where the model misses the data, what would improve it, and which
            estimates depend on the prior or trade off. Those checks run on the first call.

        Returns
        -------
        DataFrame
            A row for each `note`. It is `serious` if the fit needs attention.

        Examples
        --------
        >>> fit.notes().query("serious")
        """
        found = [(name, note) for name, result in self.results.items() for note in result.notes]
        found += [(POPULATION, note) for note in (self.population.notes if self.population else ())]
        for name, own in self._criticism.items() if checks else ():
            found += [(name, Note(*note)) for note in own.notes]
        found += [(name, Note(f"Not fitted. {why}")) for name, why in self.failures.items()]
        table = self._table((name, {"note": n.text, "serious": n.serious}) for name, n in found)
        return table.reindex(columns=["subject", "model", "note", "serious"]).astype(
            {"note": str, "serious": bool}
        )

    def checks(self) -> pd.DataFrame:
        """Tests of whether the model describes each subject's responses.

        Returns
        -------
        DataFrame
            A row for each subject, `report` and quantity that the residuals are tested `against`,
            with `chi_square`, `df`, `p_value`, `misfit`, and the share of deviance that is
            `explained`.

        Examples
        --------
        >>> fit.checks().query("misfit")
        """
        return self._stacked({name: own.checks for name, own in self._criticism.items()})

    def advice(self) -> pd.DataFrame:
        """The additions to the model that clearly raise a subject's likelihood, best first.

        Returns
        -------
        DataFrame
            A row for each subject and addition: the flag to add as `advice`, the parameters that it
            `frees`, the `gain` in log-likelihood and its `p_value`.

        Examples
        --------
        >>> rival.advice().groupby("advice")["gain"].sum()
        """
        return self._stacked({name: own.advice for name, own in self._criticism.items()})

    def per_trial(self, level: float = 0.95, draws: int = 200) -> pd.DataFrame:
        """The trials in order, with the beliefs and predictions at each subject's estimates.

        Parameters
        ----------
        level
            Of the intervals, which need MCMC or a bootstrap.
        draws
            How many posterior draws or bootstrap replicates the intervals come from.

        Returns
        -------
        DataFrame
            A row for each trial. A quantity's interval is in its `_lower` and `_upper` columns.

        Examples
        --------
        >>> fit.per_trial().to_csv("beliefs.csv", index=False)
        """
        from dynobs.inference.criticism.per_trial import per_trial

        return pd.concat([per_trial(self, name, level, draws) for name in self.results])

    @cached_property
    def _criticism(self) -> dict[Hashable, Any]:
        from dynobs.inference.criticism.subject import criticise

        return criticise(self)

    def _stacked(self, tables: Mapping[Hashable, pd.DataFrame]) -> pd.DataFrame:
        rows = ((name, row) for name, table in tables.items() for row in table.to_dict("records"))
        return self._table(rows).reindex(columns=["subject", "model", *next(iter(tables.values()))])

    def loo(self) -> pd.DataFrame:
        """Leave-one-out cross-validation by importance sampling (PSIS), on the deviance scale.

        Returns
        -------
        DataFrame
            A row for each subject. Lower is better.

        Examples
        --------
        >>> rival.loo()
        """
        return self._left_out.copy()

    @cached_property
    def _left_out(self) -> pd.DataFrame:
        return self._table((subject, self._loo(subject)) for subject in self.results)

    def params(self, subject: Hashable | None = None) -> dict[str, float]:
        """A subject's estimates by name.

        Parameters
        ----------
        subject
            The subject's name. It can be left out if the fit has only one.

        Returns
        -------
        dict
            Each free parameter's estimate.

        Examples
        --------
        >>> fit.params(1)["hazard"]
        """
        own = self.results[self._find(subject)].parameters
        return dict(zip(own["parameter"], own["estimate"], strict=True))

    def draws(self, subject: Hashable | None = None) -> pd.DataFrame:
        """A subject's posterior draws or bootstrap replicates, indexed by chain and draw.

        Parameters
        ----------
        subject
            The subject's name. It can be left out if the fit has only one.

        Returns
        -------
        DataFrame
            A column for each free parameter.

        Examples
        --------
        >>> fit.draws(1)["hazard"].quantile([0.1, 0.9])
        """
        return _draws_table(self.results[self._find(subject)])

    def pointwise(self, subject: Hashable | None = None) -> np.ndarray:
        """Each trial's log-likelihood at each posterior draw. It is computed when you ask.

        Parameters
        ----------
        subject
            The subject's name. It can be left out if the fit has only one.

        Returns
        -------
        ndarray
            An array with the axes chain, draw and scored trial. The trials are in order.

        Examples
        --------
        >>> rival.pointwise(1).shape
        """
        likelihood, draws = self.likelihood(subject), self._posterior(self._find(subject))
        terms = likelihood.by_row(np.concatenate(draws))[likelihood.scored]
        return terms.T.reshape(*draws.shape[:2], -1)

    def likelihood(self, subject: Hashable | None = None) -> Likelihood:
        rows = self.rows[self._find(subject)]
        return self.model.likelihood(self._trials.iloc[rows], self.weights[rows])

    def predict(self) -> pd.DataFrame:
        """Each trial's probabilities at its subject's estimates.

        Returns
        -------
        DataFrame
            A row for each trial, and a column for each response.

        Examples
        --------
        >>> fit.predict()[1].mean()
        """
        return self.model.predict(Accepted(self._trials), self.estimates())

    def beliefs(self) -> pd.DataFrame:
        """The observer's hidden states on each trial, at each subject's estimates.

        Returns
        -------
        DataFrame
            A row for each trial, and a column for each hidden state.

        Examples
        --------
        >>> fit.beliefs()["p_positive"]
        """
        return self.model.beliefs(Accepted(self._trials), self.estimates())

    def log_likelihood(self) -> np.ndarray:
        """Each row's log-likelihood at its subject's estimates, masked rows included.

        Returns
        -------
        ndarray
            A number for each row of `trials`, which is 0 if the row has no response.

        Examples
        --------
        >>> fit.log_likelihood().sum()
        """
        return self.model.log_likelihood(Accepted(self._trials), self.estimates())

    def save(
        self,
        path: str | PathLike[str],
        *,
        overwrite: bool = False,
        keep: str | Iterable[str] = (),
        log_likelihood: bool = False,
    ) -> None:
        """Write a netCDF file that `dynobs.load` and ArviZ open.

        Parameters
        ----------
        path
            The file. One that exists is replaced only if `overwrite` is true.
        keep
            More columns to store. Without it, the file holds only the columns that the model and
            the reports read, so that sharing a fit does not share personal data.
        log_likelihood
            Also store each trial's log-likelihood at each draw, which `arviz.loo` needs. That
            takes 32 kB a trial with the default draws.

        Examples
        --------
        >>> fit.save("fit.nc", overwrite=True)
        """
        if Path(path).exists() and not overwrite:
            raise InputError(f"{path} exists. Pass overwrite=True to replace it.")
        write_whole(Path(path), self.to_bytes(keep, log_likelihood))

    def to_bytes(self, keep: str | Iterable[str] = (), log_likelihood: bool = False) -> bytes:
        """The content of the file that `save` writes."""
        kept = replace(self, _trials=self._trials_to_save(keep))
        record: storage.Record = {
            "model": self.spec,
            "settings": asdict(self.settings),
            "versions": self.versions,
            "subjects": [[name, _fields(result)] for name, result in self.results.items()],
            "failures": list(self.failures.items()),
            "population": self.population and _fields(self.population),
            "columns": list(kept._trials),
            "own_code": self._record.get("own_code"),
        }
        if self._model is not None and not _is_built_in(self._model):
            record["own_code"] = self._log_likelihoods()
            if not kept._reproduces(record["own_code"]):
                raise InputError(
                    f"{self.label} reads a column that it does not declare, so the saved fit would "
                    "be incomplete. Add the column to the model's optional_columns, or to keep."
                )
        pointwise = self._by_observation() if log_likelihood else None
        return storage.to_bytes(record, kept._trials, self.weights, pointwise)

    def to_arviz(self, subject: Hashable | None = None) -> Any:
        """The posterior and the pointwise log-likelihood, for the package ArviZ.

        Parameters
        ----------
        subject
            One subject. By default, all of them.

        Returns
        -------
        object
            What `arviz.from_netcdf` gives, with the group `log_likelihood`.

        Examples
        --------
        >>> arviz.loo(fit.to_arviz(subject=1))  # doctest: +SKIP
        """
        import arviz

        chosen = self.subjects if subject is None else [self._find(subject)]
        rows = np.sort(np.concatenate([self.rows[each] for each in chosen]))
        results = {each: self.results[each] for each in chosen}
        part = replace(
            self, results=results, weights=self.weights[rows], _trials=self._trials.iloc[rows]
        )
        return arviz.from_netcdf(io.BytesIO(part.to_bytes(log_likelihood=True)))

    def _trials_to_save(self, keep: str | Iterable[str]) -> pd.DataFrame:
        trials, asked = self._trials, [keep] if isinstance(keep, str) else list(keep)
        for name in asked:
            if name not in [*trials, *trials.index.names]:
                raise unknown("column to keep", name, trials)
        used = self._record.get("columns") or self.model.used_columns(trials)
        wanted = {*used, *REPORTED, *self.settings.subject_columns, *asked}
        # Row labels other than numbers are data like any column, and may be as personal.
        numbered = trials.index.dtype.kind in "iu" or wanted.issuperset(trials.index.names)
        kept = trials[[name for name in trials if name in wanted]]
        return kept if numbered else kept.reset_index(drop=True)

    def _log_likelihoods(self) -> list[float]:
        """Each subject's, at its estimates. They identify a model's code by what it computes."""
        found = ((self.likelihood(subject), self.params(subject)) for subject in self.results)
        return [float(each.total(each.space.vector(values)[None])[0]) for each, values in found]

    def _reproduces(self, log_likelihoods: list[float]) -> bool:
        try:
            found = self._log_likelihoods()
        except (InputError, LookupError):  # it has other parameters, or reads other columns
            return False
        # The margin is for rounding on another processor, or in a later release.
        return np.allclose(found, log_likelihoods, rtol=1e-6, atol=1e-4)

    def _by_observation(self) -> tuple[np.ndarray, np.ndarray]:
        """Each scored response's row in `trials`, and log-likelihoods (chains, draws, responses).

        A row's weight counts its responses.
        """
        if (self.weights % 1).any():
            raise InputError("ArviZ takes no weights, so they must be whole numbers of trials.")
        size = self._posterior(self.subjects[0])[..., :1].size * int(self.weights.sum())
        if size > MOST_HELD:
            raise InputError(
                f"The log-likelihoods would be {size:,} numbers, and the limit is {MOST_HELD:,}. "
                "Take one subject at a time with fit.to_arviz(subject), or use fit.loo()."
            )
        rows = np.concatenate([own[self.likelihood(s).scored] for s, own in self.rows.items()])
        values = np.concatenate([self.pointwise(subject) for subject in self.rows], axis=2)
        counts = self.weights[rows].astype(int)
        return rows.repeat(counts), values.repeat(counts, axis=2)

    def estimates(self) -> pd.DataFrame:
        """Every subject's estimates, as a table that a model takes for `params`.

        Returns
        -------
        DataFrame
            The columns `subject`, `parameter` and `estimate`.

        Examples
        --------
        >>> fit.model.simulate(trials, fit.estimates(), seed=2)
        """
        rows = [(name, *each) for name in self.results for each in self.params(name).items()]
        return pd.DataFrame(rows, columns=["subject", "parameter", "estimate"])

    def _table(self, rows: Iterable[tuple[Hashable, Mapping[str, Any]]]) -> pd.DataFrame:
        return pd.DataFrame([{"subject": name, "model": self.label, **row} for name, row in rows])

    @cached_property
    def _by_text(self) -> dict[str, Hashable]:
        return {text(subject): subject for subject in self.results}

    def _find(self, subject: Hashable | None) -> Hashable:
        if subject is None and len(self.results) == 1:
            return self.subjects[0]
        if subject is None or text(subject) not in self._by_text:
            raise unknown("subject", subject, self._by_text)
        return self._by_text[text(subject)]

    def _posterior(self, subject: Hashable) -> np.ndarray:
        draws = self.results[subject].draws
        if self.method != "mcmc" or draws is None:
            raise InputError("This needs a posterior: fit with method='mcmc'.")
        return draws

    def _loo(self, subject: Hashable) -> dict[str, float]:
        draws, ess = self._posterior(subject), self.results[subject].parameters["ess"]
        n = min(draws.shape[0] * draws.shape[1], criteria.MOST_DRAWS)
        return criteria.loo(self.likelihood(subject), draws, min(1.0, np.mean(ess or [n]) / n))

    def __repr__(self) -> str:
        doubtful = self.notes(checks=False).query("serious")["subject"].nunique()
        attention = f"; {doubtful} need attention, see .notes()" if doubtful else ""
        return f"<Fit of {self.label} by {self.method} to {len(self.results)} subjects{attention}>"


def _highest_density(draws: np.ndarray, level: float) -> np.ndarray:
    """The shortest interval of a quantity that cannot be negative. Its lower end may be 0.

    Only a few lower tails are tried, because the best of very many would be chosen by noise.
    """
    below = (1 - level) * np.linspace(0, 0.5, 6)
    ends = np.quantile(draws, [below, below + level])
    ends[0, 0] = 0
    return ends[:, (ends[1] - ends[0]).argmin()]


def load(path: str | PathLike[str], model: Model | None = None) -> Fit:
    """Open a saved fit.

    Parameters
    ----------
    path
        A file from `Fit.save` or from `dynobs fit`, of this release or an earlier one.
    model
        Your own model, if the fit is of one and you want to predict from it. It is refused unless
        it gives the log-likelihoods that the fitted code gave.

    Returns
    -------
    Fit
        The `Fit`. A damaged file raises an `InputError`.

    Examples
    --------
    >>> fit.save("saved.nc")
    >>> dynobs.load("saved.nc").summary()
    """
    record, trials, weights = storage.read(path)
    spec = record["model"]
    if model is not None and model.name != spec["name"]:
        raise InputError(f"The file is a fit of {spec['name']}, not of {model.name}.")
    fit = Fit(
        spec,
        Settings(**record["settings"]),
        {name: restored(result) for name, result in record["subjects"]},
        record["versions"],
        weights,
        trials,
        model and model.with_options(**spec["options"]),
        dict(record["failures"]),
        record["population"] and restored(record["population"]),
        record,
    )
    if model is not None:
        _check_code(fit, path)
    return fit


def _check_code(fit: Fit, path: str | PathLike[str]) -> None:
    expected = fit._record.get("own_code")
    if expected is None and fit.spec["name"] in BUILT_IN:
        expected = replace(fit, _model=None)._log_likelihoods()
    elif expected is None and fit.method == "ml":  # format 1 holds only the maxima
        expected = [result.scores["log_likelihood"] for result in fit.results.values()]
    if expected is not None and not fit._reproduces(expected):
        raise InputError(
            f"This {fit.model.name} is not the model that was fitted in {path}: it does not give "
            "the same log-likelihoods. Pass the model as it was then, or fit again."
        )


def _is_built_in(model: Model) -> bool:
    """A user's subclass may keep the name of a built-in model."""
    return model.name in BUILT_IN and type(model).__module__.partition(".")[0] == "dynobs"


def _fields(result: SubjectFit) -> dict[str, Any]:
    return {each.name: getattr(result, each.name) for each in fields(result)}


def restored(stored: dict[str, Any]) -> SubjectFit:
    """A result from its fields, as JSON gives them back."""
    return replace(SubjectFit(**stored), notes=tuple(Note(*note) for note in stored["notes"]))


def _draws_table(result: SubjectFit) -> pd.DataFrame:
    flat = result.usable_draws()
    shape = () if result.draws is None else result.draws.shape[:2]
    index = pd.MultiIndex.from_product(map(range, shape), names=["chain", "draw"])
    return pd.DataFrame(flat, index, result.parameters["parameter"])
