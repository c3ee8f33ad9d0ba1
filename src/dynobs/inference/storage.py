"""Fits as netCDF files in ArviZ's layout. They hold numbers and text, and never code.

A fit comes and goes as its trials, their weights and a *record*: JSON values, except for each
result's `draws`. docs/fitting.md describes the format.
"""

import io
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError
from dynobs.files import has_checksum, verified, with_checksum
from dynobs.inference import netcdf
from dynobs.parameters.constraints import bare
from dynobs.trials import lost_trials, subject_rows, text

FORMAT = 2
Record = dict[str, Any]

_DRAWS_GROUP = {"mcmc": "posterior", "ml": "bootstrap"}
_DIMENSIONS = ("chain", "draw", "subject")


def format_1_options(spec: dict[str, Any], trials: pd.DataFrame) -> dict[str, Any]:
    """The options that give today the model that a format-1 fit was made with.

    `spec` holds the model's name, label and options as they were stored.
    """
    name, options = spec["name"], dict(spec["options"])
    order = np.concatenate(list(subject_rows(trials, strict=False).values()))
    if lost_trials(trials.iloc[order]).any():
        options["gaps"] = False
    if name in ("static-glm", "dynamic-glm"):
        options |= {"centre": 0.0, "fixed": options.get("fixed", {}) | {"lapse": 0.0}}
    if options.get("strategy") in ("fusion", "segregation"):  # they forced the unity reports too
        others = {k: v for k, v in options.get("fixed", {}).items() if bare(k) != "p_common"}
        options["fixed"] = others | {"p_common": float(options["strategy"] == "fusion")}
    if name == "exponential-prior" and "contrast" in trials:
        options["shared"] = [*options.get("shared", ()), "sigma"]
    unread = ["presentation", "auditory_level"] if "auditory" in trials else []
    unread += ["report", "response_type"] * bool(unread and name != "causal-inference")
    varied = {column for columns in options.get("vary", {}).values() for column in columns}
    hidden = [column for column in unread if column in trials and column not in varied]
    return options | {"ignore": hidden} if hidden else options


def to_bytes(
    record: Record,
    trials: pd.DataFrame,
    weights: np.ndarray,
    pointwise: tuple[np.ndarray, np.ndarray] | None = None,
) -> bytes:
    """`pointwise` holds rows of `trials`, and their log-likelihoods (chains, draws, rows)."""
    import h5netcdf

    buffer, record["variables"] = io.BytesIO(), {}
    with h5netcdf.File(buffer, "w") as file:
        file.attrs["dynobs_format"] = FORMAT
        for name, results in _groups_of_draws(record):
            record["variables"][name] = _write_draws(file.create_group(name), results)
        own = file.create_group("dynobs")
        netcdf.write_json(own, "record", record)
        netcdf.write(own, "weights", ("row",), weights)
        netcdf.write_table(file.create_group("constant_data"), trials)
        if pointwise is not None:
            rows, values = pointwise
            group = file.create_group("log_likelihood")
            netcdf.write(group, "response", ("chain", "draw", "observation"), values)
            netcdf.write(group, "row", ("observation",), rows)
            group["response"].attrs["coordinates"] = "row"
    return with_checksum(buffer.getvalue())


def read(path: str | PathLike[str]) -> tuple[Record, pd.DataFrame, np.ndarray]:
    """The record, the trials and the weights of a file in any format."""
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    content = Path(path).read_bytes()
    try:
        return _read(content, path)
    except InputError:
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a whole dynobs fit: it is truncated, damaged or another kind of file "
            f"({error})."
        ) from None


def _read(content: bytes, path: str | PathLike[str]) -> tuple[Record, pd.DataFrame, np.ndarray]:
    import h5netcdf

    if has_checksum(content) and verified(content) is None:
        raise ValueError("its checksum does not match")
    with h5netcdf.File(io.BytesIO(content), "r") as file:
        found = int(file.attrs["dynobs_format"])
        if found > FORMAT:
            raise InputError(
                f"{path} is in format {found}, from a newer dynobs; this one reads up to "
                f"format {FORMAT}. Upgrade dynobs to open it."
            )
        if found == 1:
            netcdf.check_chunks(content)
        elif not has_checksum(content):
            raise ValueError("its checksum is missing")
        record = netcdf.read_json(file["dynobs"], "record")
        trials = netcdf.read_table(file["constant_data"], ordered_levels=found > 1)
        for name, results in _groups_of_draws(record):
            variables = record["variables"][name] if found > 1 else _format_1_variables(results)
            _read_draws(file[name], variables, results)
        if found == 1:
            record["model"]["options"] = format_1_options(record["model"], trials)
        return record, trials, netcdf.read(file["dynobs"], "weights")


def _groups_of_draws(record: Record) -> Iterator[tuple[str, dict[str, Record]]]:
    """The name of each group that holds draws, with its results by subject."""
    results = {text(name): result for name, result in record["subjects"]}
    if any(result["draws"] is not None for result in results.values()):
        yield _DRAWS_GROUP[record["settings"]["method"]], results
    if record["population"]:
        yield "population", {"population": record["population"]}


def _names(results: dict[str, Record]) -> list[str]:
    lists = (result["parameters"]["parameter"] for result in results.values())
    return list(dict.fromkeys(name for names in lists for name in names))


def _format_1_variables(results: dict[str, Record]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in _names(results):
        found.setdefault(name.partition("[")[0], []).append(name)
    return found


def _variables(names: list[str]) -> Iterator[tuple[str, dict[str, str | None]]]:
    """Names that netCDF allows, each with its parameters and their levels, if they have any."""
    families: dict[tuple[str, bool], dict[str, str | None]] = {}
    for name in names:
        match = re.fullmatch(r"([^\[]+)\[(.*)\]", name)
        stem, level = match.groups() if match else (name, None)
        families.setdefault((stem, level is None), {})[name] = level
    taken = set(_DIMENSIONS)
    for (stem, _), levels in families.items():
        variable = re.sub(r"[/\x00-\x1f\x7f]|^\W|\s$", "_", stem[:60])
        while taken & {variable, f"{variable}_level"}:
            variable += "_"
        taken |= {variable, f"{variable}_level"}
        yield variable, levels


def _write_draws(group: Any, results: dict[str, Record]) -> dict[str, list[str]]:
    """Move the draws into variables (chain, draw, subject[, level]), and leave their shapes.

    What a subject lacks is NaN. Returns each variable's parameters.
    """
    column = {name: index for index, name in enumerate(_names(results))}
    shape = np.max([r["draws"].shape[:2] for r in results.values() if r["draws"] is not None], 0)
    values = np.full((len(results), len(column), *shape), np.nan)
    for own, result in zip(values, results.values(), strict=True):
        if (draws := result["draws"]) is not None:
            places = [column[name] for name in result["parameters"]["parameter"]]
            own[places, : draws.shape[0], : draws.shape[1]] = draws.transpose(2, 0, 1)
            result["draws"] = draws.shape
    for name, labels in zip(_DIMENSIONS, (*map(range, shape), list(results)), strict=True):
        netcdf.write(group, name, (name,), np.array(labels))
    variables = dict(_variables(list(column)))
    for variable, levels in variables.items():
        own = values[:, [column[name] for name in levels]].transpose(2, 3, 0, 1)
        if None in levels.values():
            netcdf.write(group, variable, _DIMENSIONS, own[..., 0])
        else:
            level = f"{variable}_level"
            netcdf.write(group, level, (level,), np.array(list(levels.values())))
            netcdf.write(group, variable, (*_DIMENSIONS, level), own)
    return {variable: list(levels) for variable, levels in variables.items()}


def _read_draws(group: Any, variables: dict[str, list[str]], results: dict[str, Record]) -> None:
    """Put each result's draws in place of their shape."""
    stored: dict[str, np.ndarray] = {}
    for variable, names in variables.items():
        values = netcdf.read(group, variable)
        values = values.reshape(*values.shape[:3], len(names))
        stored |= {name: values[..., level] for level, name in enumerate(names)}
    for subject, result in enumerate(results.values()):
        if result["draws"] is not None:
            n_chains, n_draws, _ = result["draws"]
            draws = result["draws"] = np.empty(result["draws"])
            for column, name in enumerate(result["parameters"]["parameter"]):
                draws[..., column] = stored[name][:n_chains, :n_draws, subject]
