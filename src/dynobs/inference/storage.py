"""Fits as netCDF files in ArviZ's layout. They hold numbers and text, and never code.

docs/fitting.md describes the format.
"""

import io
from collections.abc import Sequence
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from dynobs.errors import InputError
from dynobs.files import write_whole
from dynobs.inference import netcdf
from dynobs.inference.result import Fit, Note, SubjectFit
from dynobs.inference.settings import Settings
from dynobs.models import Model
from dynobs.parameters.constraints import bare
from dynobs.trials import text

FORMAT = 1
_DRAWS_GROUP = {"mcmc": "posterior", "ml": "bootstrap"}


def save(fit: Fit, path: str | PathLike[str], overwrite: bool) -> None:
    if Path(path).exists() and not overwrite:
        raise InputError(f"{path} exists. Pass overwrite=True to replace it.")
    write_whole(Path(path), to_bytes(fit))


def to_bytes(fit: Fit) -> bytes:
    import h5netcdf

    record = {
        "model": fit.spec,
        "settings": asdict(fit.settings),
        "versions": fit.versions,
        "subjects": [[name, describe(result)] for name, result in fit.results.items()],
        "failures": list(fit.failures.items()),
        "population": fit.population and describe(fit.population),
    }
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        file.attrs["dynobs_format"] = FORMAT
        own = file.create_group("dynobs")
        netcdf.write_json(own, "record", record)
        netcdf.write(own, "weights", ("row",), fit.weights)
        netcdf.write_table(file.create_group("constant_data"), fit.trials)
        results = list(fit.results.values())
        if results[0].draws is not None:
            subjects = [text(name) for name in fit.results]
            _write_draws(file.create_group(_DRAWS_GROUP[fit.method]), results, subjects)
        if fit.population:
            _write_draws(file.create_group("population"), [fit.population], ["population"])
    return buffer.getvalue()


def load(path: str | PathLike[str], model: Model | None = None) -> Fit:
    """A saved fit. Pass `model` to predict again from a fit of your own model."""
    import h5netcdf

    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with h5netcdf.File(path, "r") as file:
            found = int(file.attrs["dynobs_format"])
            if found > FORMAT:
                raise InputError(
                    f"{path} is in format {found}, from a newer dynobs; this one reads up to "
                    f"format {FORMAT}. Upgrade dynobs to open it."
                )
            return _read(file, model)
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a whole dynobs fit: it is truncated, damaged or another kind of file "
            f"({error})."
        ) from None


def describe(result: SubjectFit) -> dict[str, Any]:
    """All of a result but its draws, as JSON values."""
    shape = None if result.draws is None else result.draws.shape
    return {
        "parameters": result.parameters,
        "scores": result.scores,
        "notes": result.notes,
        "draws": shape,
    }


def restore(described: dict[str, Any], draws: np.ndarray | None) -> SubjectFit:
    notes = tuple(Note(*note) for note in described["notes"])
    return SubjectFit(described["parameters"], described["scores"], notes, draws)


def _read(file: Any, model: Model | None) -> Fit:
    record = netcdf.read_json(file["dynobs"], "record")
    settings, spec = Settings(**record["settings"]), record["model"]
    if model is not None and model.name != spec["name"]:
        raise InputError(f"The file is a fit of {spec['name']}, not of {model.name}.")
    subjects, described = zip(*record["subjects"], strict=True)
    results = _read_results(file, _DRAWS_GROUP[settings.method], described)
    population = record["population"] and _read_results(file, "population", [record["population"]])
    return Fit(
        spec,
        settings,
        dict(zip(subjects, results, strict=True)),
        record["versions"],
        netcdf.read(file["dynobs"], "weights"),
        netcdf.read_table(file["constant_data"]),
        model and model.with_options(**spec["options"]),
        dict(record["failures"]),
        population[0] if population else None,
    )


def _levels(names: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    """Each variable's full parameter names, over all subjects."""
    found: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for each in names for name in each):
        found.setdefault(bare(name), []).append(name)
    return found


def _write_draws(group: Any, results: list[SubjectFit], subjects: list[str]) -> None:
    """A variable (chain, draw, subject[, level]) for each parameter; NaN if a subject lacks it."""
    names = [result.parameters["parameter"] for result in results]
    all_draws = [result.draws for result in results if result.draws is not None]
    shape = all_draws[0].shape[:2]
    for dimension, labels in (
        ("chain", range(shape[0])),
        ("draw", range(shape[1])),
        ("subject", subjects),
    ):
        netcdf.write(group, dimension, (dimension,), np.array(labels))
    for variable, levels in _levels(names).items():
        values = np.full((*shape, len(results), len(levels)), np.nan)
        for index, (own, draws) in enumerate(zip(names, all_draws, strict=True)):
            for name in set(own).intersection(levels):
                values[:, :, index, levels.index(name)] = draws[:, :, own.index(name)]
        if levels == [variable]:
            netcdf.write(group, variable, ("chain", "draw", "subject"), values[..., 0])
            continue
        level = f"{variable}_level"
        netcdf.write(
            group, level, (level,), np.array([name[len(variable) + 1 : -1] for name in levels])
        )
        netcdf.write(group, variable, ("chain", "draw", "subject", level), values)


def _read_results(file: Any, group: str, described: Sequence[dict[str, Any]]) -> list[SubjectFit]:
    if described[0]["draws"] is None:
        return [restore(each, None) for each in described]
    levels = _levels([each["parameters"]["parameter"] for each in described])
    stored = {name: netcdf.read(file[group], name) for name in levels}
    results = []
    for index, each in enumerate(described):
        draws = np.empty(each["draws"])
        for column, name in enumerate(each["parameters"]["parameter"]):
            values = np.atleast_3d(stored[bare(name)][:, :, index])
            draws[:, :, column] = values[:, :, levels[bare(name)].index(name)]
        results.append(restore(each, draws))
    return results
