"""`dynobs recover`."""

from typing import Annotated

from cyclopts import Parameter

from dynobs.cli.choosing import Models
from dynobs.cli.inputs import Input, own_trials
from dynobs.cli.output import Running
from dynobs.cli.scenario import Simulation, one_design, run_study

_SHOWN = {
    "recovery": ["model", "parameter", "true", "bias", "mean_absolute_error", "coverage"],
    "confusion": ["model", "chosen", "share", "share_se"],
}


def recover(
    *source: str,
    replicates: Annotated[int, Parameter(alias="--subjects")] = 50,
    trials: int | None = None,
    level: float = 0.95,
    bootstrap: int = 0,
    simulation: Simulation = Simulation(),
    models: Models = Models(),
    given: Input = Input(),
    how: Running = Running(),
) -> int:
    """Test by simulation whether parameters and models can be recovered.

    Parameters
    ----------
    source
        A design's name, or files with your own trial sequences.
    replicates
        Simulated subjects of each model.
    trials
        For each subject of a named design; by default as in the paper.
    level
        Of the intervals whose coverage is tested.
    bootstrap
        Replicates for each fit's intervals, with --method ml.
    """
    from dynobs import studies

    sequences = own_trials(source, given) or one_design(source)
    study = studies.recover, sequences, models, simulation, how, _SHOWN, trials
    return run_study("recover", *study, replicates=replicates, level=level, bootstrap=bootstrap)
