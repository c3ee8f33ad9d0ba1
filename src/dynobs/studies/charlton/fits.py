"""The paper's fits and comparisons, on any discrimination table."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from dynobs.comparison import criterion_table
from dynobs.errors import InputError, RowError
from dynobs.inference import Fit, cross_validate
from dynobs.models import Model, model
from dynobs.studies.charlton.derived import normalised_bias
from dynobs.studies.findings import fit_quietly, serious_notes
from dynobs.trials import labels, refuse, require, subject_rows
from dynobs.trials.contexts import context_ages

_MOST_LEFT_OUT = 50  # distinct stimuli; with more, leaving out each trial takes a fit for each


def glm(kind: str, lapses: bool = True) -> Model:
    """The "static" or the "dynamic" GLM. The paper's have no lapses."""
    return model(f"{kind}-glm", fixed={} if lapses else {"lapse": 0})


def sdt_by_condition(
    trials: pd.DataFrame,
    by: Sequence[str] = ("phase", "contrast"),
    bootstrap: int = 1000,
    level: float = 0.68,
    seed: int | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """The SDT model fitted to each subject in each condition alone (Figures 4C and 5).

    A condition is a combination of those columns of `by` that the table has. The result is a
    `normalised_bias` table, with `bias`, `lapse`, `n_trials` and a `note` on doubtful fits. A fit
    that cannot be made has a row with its reason and no numbers.

    Parameters
    ----------
    trials
        Two-choice trials, with `stimulus`, `context` and `response`.
    by
        The columns that define a condition.
    bootstrap
        The number of bootstrap replicates.
    level
        The share of probability that the intervals hold.
    seed
        The seed of the random numbers.
    jobs
        The number of threads. It changes no result.

    Returns
    -------
    DataFrame
        A row for each subject and condition.

    Examples
    --------
    >>> charlton.sdt_by_condition(trials, bootstrap=0)
    """
    require(trials, ["stimulus", "context", "response"], "The aligned bias")
    parts = []
    for names, rows in _conditions(trials, by):
        table = pd.DataFrame({"subject": list(subject_rows(rows, strict=False))})
        try:
            fit = fit_quietly(
                model("sdt"), rows, method="ml", bootstrap=bootstrap, seed=seed, jobs=jobs
            )
        except RowError:
            raise
        except InputError as error:
            table["note"] = f"No subject could be fitted. {error}"
        else:
            table = _with_fit(table, fit, level)
        parts.append(table.assign(**names)[["subject", *names, *table.columns[1:]]])
    return pd.concat(parts, ignore_index=True)


def compare_sdt_variants(
    trials: pd.DataFrame,
    folds: int | str | None = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Held-out log-likelihoods of the four variants at each contrast (Tables B and C of S1).

    `folds` defaults to "leave-one-out" for stimuli at a few levels, and else to 10.

    Parameters
    ----------
    trials
        Two-choice trials, with `stimulus`, `context` and `response`.
    folds
        The number of folds, or "leave-one-out".
    seed
        The seed of the random numbers.
    jobs
        The number of threads. It changes no result.

    Returns
    -------
    DataFrame
        A row for each subject, condition and variant.

    Examples
    --------
    >>> charlton.compare_sdt_variants(trials, folds=2, seed=1)
    """
    require(trials, ["stimulus", "context", "response"], "Comparing the variants")
    if folds is None:
        stimuli = [trials["stimulus"].iloc[rows] for rows in subject_rows(trials).values()]
        folds = "leave-one-out" if max(map(pd.Series.nunique, stimuli)) <= _MOST_LEFT_OUT else 10
    table = pd.concat(
        cross_validate(model("sdt", variant=n), rows, folds, seed=seed, jobs=jobs).assign(**names)
        for names, rows in _conditions(trials, ["contrast"])
        for n in (1, 2, 3, 4)
    )
    return table.assign(per_trial=table["log_likelihood"] / table["n_test"]).reset_index(drop=True)


def late_trials_holdout(
    trials: pd.DataFrame, first_held_out: int = 5, jobs: int | None = None, lapses: bool = True
) -> pd.DataFrame:
    """Both GLMs trained on S < `first_held_out` and scored on the rest (Table D of S1).

    `gain` is the dynamic model's held-out log-likelihood less the static one's.

    Parameters
    ----------
    trials
        Two-choice trials, with `stimulus`, `context` and `response`.
    first_held_out
        The smallest number of trials since a switch (S) that is held out.
    jobs
        The number of threads. It changes no result.
    lapses
        Whether the GLMs have a free lapse rate. The paper's have none.

    Returns
    -------
    DataFrame
        A row for each subject.

    Examples
    --------
    >>> charlton.late_trials_holdout(trials)
    """
    require(trials, ["stimulus", "context", "response"], "The hold-out")
    late, share = np.zeros(len(trials), bool), []
    answered = trials["response"].notna().to_numpy()
    for rows in subject_rows(trials).values():
        late[rows] = context_ages(trials.iloc[rows]) >= first_held_out
        share.append((late & answered)[rows].sum() / max(1, answered[rows].sum()))
    dynamic, static = (
        cross_validate(glm(kind, lapses), trials, test=late, jobs=jobs)
        for kind in ("dynamic", "static")
    )
    scores = {"dynamic": dynamic["log_likelihood"], "static": static["log_likelihood"]}
    gain = scores["dynamic"] - scores["static"]
    return dynamic[["subject", "n_test"]].assign(share=share, **scores, gain=gain)


def aic_table(fits: Sequence[Fit]) -> pd.DataFrame:
    """Each subject's AIC under each model, and the `best` model (Table A of S1).

    Parameters
    ----------
    fits
        Fits of different models to the same trials.

    Returns
    -------
    DataFrame
        A row for each subject, and a column for each model.

    Examples
    --------
    >>> charlton.aic_table([fit, rival])
    """
    table = criterion_table(fits, "aic")
    return table.assign(best=table.idxmin(axis=1)).reset_index(names="subject")


def _conditions(
    trials: pd.DataFrame, by: Sequence[str]
) -> Iterator[tuple[dict[str, Hashable], pd.DataFrame]]:
    """The rows of each condition. Only models without history may be fitted to such a part."""
    columns = [column for column in by if column in trials]
    for column in columns:
        refuse(
            trials,
            labels(trials, column)[0] < 0,
            column,
            f"is not allowed, because each row needs a {column}",
        )
    for levels, rows in trials.groupby(columns, observed=True) if columns else [((), trials)]:
        yield dict(zip(columns, levels, strict=True)), rows.drop(columns=columns)


def _with_fit(subjects: pd.DataFrame, fit: Fit, level: float) -> pd.DataFrame:
    others = pd.DataFrame([{"subject": name} | fit.params(name) for name in fit.subjects])
    notes = serious_notes(fit).groupby("subject", sort=False)["note"].agg(" ".join).to_dict()
    table, biases = subjects, normalised_bias(fit, level)
    for part in (fit.scores()[["subject", "n_trials"]], biases):
        table = (
            table.merge(part.drop(columns="model", errors="ignore"), how="left")
            if len(part)
            else table
        )
    table = table.merge(others.filter(["subject", "bias", "lapse"]), how="left")
    for name in set(fit.subjects) - set(biases.get("subject", ())):
        notes[name] = "No context favours a side."
    return table.assign(note=[notes.get(name, "") for name in table["subject"]])
