"""`dynobs power`."""

from typing import Any

from dynobs.cli.choosing import Models
from dynobs.cli.inputs import Input, own_trials
from dynobs.cli.output import Running
from dynobs.cli.scenario import Simulation, one_design, run_study
from dynobs.cli.values import as_list, parse, parsed_pairs
from dynobs.errors import InputError

_POWER = ["candidate", "trials", "model", "subjects", "power", "power_se", "wrong", "best_sum"]
_PRECISION = ["trials", "model", "parameter", "subjects", "true", "sd", "sd_se", "bias", "bias_se"]
_SCORES = ["candidate", "score", "score_se"]


def power(
    *source: str,
    subjects: str | None = None,
    trials: str | None = None,
    replicates: int | None = None,
    search: list[str] | None = None,
    sequences: int | None = None,
    simulation: Simulation = Simulation(),
    models: Models = Models(),
    given: Input = Input(),
    how: Running = Running(),
) -> int:
    """Plan an experiment: its power, or the best design.

    Parameters
    ----------
    source
        A design's name, or files with your own trial sequences. Several designs are searched.
    subjects
        Sizes of the group, by commas; 10,20,40,80 by default.
    trials
        Counts of trials for each subject, by commas; by default as in the paper.
    replicates
        Simulated subjects of each model, for each count of trials; 100 by default.
    search
        NAME=VALUE,VALUE: values of a design's setting to search, once for each setting.
    sequences
        In a search, trial sequences on which each design is scored; 4 by default.
    """
    from dynobs import studies

    reading, counts = own_trials(source, given), _counts(trials)
    common: dict[str, Any] = {"models": models, "simulation": simulation, "how": how}
    common |= {"subjects": _counts(subjects), "replicates": replicates}
    if not search and (reading or len(source) == 1):
        if sequences is not None:
            raise InputError("--sequences goes with --search.")
        shown = {"power": _POWER} if len(models.build()) > 1 else {"precision": _PRECISION}
        design = reading or one_design(source)
        return run_study("power", studies.power, design, shown=shown, trials=counts, **common)
    if counts and len(counts) > 1:
        raise InputError("A search compares designs at one count of --trials.")
    space = {name: as_list(values) for name, values in parsed_pairs("--search", search).items()}
    common |= {"space": space, "sequences": sequences, "n_trials": counts[0] if counts else None}
    shown = {"designs": _SCORES, "confirmation": _SCORES, "power": _POWER}
    return run_study("power", studies.search_design, reading or source, shown=shown, **common)


def _counts(typed: str | None) -> list[Any] | None:
    return None if typed is None else as_list(parse(typed))
