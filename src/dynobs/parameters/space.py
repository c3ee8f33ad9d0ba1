"""From one subject's table and the user's constraints to a vector of free parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynobs.errors import InputError, unknown
from dynobs.parameters.constraints import Constraints, bare, look_up
from dynobs.parameters.records import MOST_LEVELS, Parameter
from dynobs.trials import labels, refuse, require
from dynobs.trials.distinct import distinct_rows


class Space:
    """The free parameters of one table.

    The free values, followed by `constants`, form a list. `entries` gives each parameter's place
    in that list on each row, so nothing else needs to know what is fixed, tied or varied.
    `active` gives, by name, the rows that a parameter acts on (all, if it is not listed); a
    parameter or level that acts on no row is left out.
    """

    def __init__(
        self,
        records: Iterable[Parameter],
        constraints: Constraints,
        trials: pd.DataFrame,
        active: Mapping[str, np.ndarray | bool],
    ) -> None:
        self.records = {record.name: record for record in records}
        self._constraints = constraints
        self._codes, self.levels = {}, {}
        for name, record in self.records.items():
            rows = np.broadcast_to(active.get(name, True), len(trials))
            self._codes[name], self.levels[name] = self._split(record, trials, rows)
        self._bind()

    def _split(
        self, record: Parameter, trials: pd.DataFrame, rows: np.ndarray
    ) -> tuple[np.ndarray, list[str]]:
        """Each row's level of a parameter, and the levels' full names."""
        asked = self._constraints.vary.get(record.name, ())
        if asked:
            require(trials, asked, f"Varying {record.name}")
        usual = () if record.name in self._constraints.shared else record.by
        columns = list(dict.fromkeys([*(each for each in usual if each in trials), *asked]))
        codes = np.zeros(len(trials), np.intp)
        if record.levels and asked:
            raise InputError(f"{record.name} has levels already. Write an interaction, as in a:b.")
        if not columns or not rows.any():
            own = [f"{record.name}[{level}]" for level in record.levels]
            return codes, (own or [record.name]) * bool(rows.any())
        found = [labels(trials, column) for column in columns]
        for column, (code, _) in zip(columns, found, strict=True):
            refuse(trials, rows & (code < 0), column, f"gives {record.name} no level")
        codes[rows], first = distinct_rows([code[rows] for code, _ in found], int(rows.sum()))
        if len(first) > MOST_LEVELS:
            raise InputError(
                f"{record.name} would have {len(first):,} values, one for each level of "
                f"{', '.join(columns)}. The limit is {MOST_LEVELS}: bin that column, or give "
                f"{record.name} a formula of it."
            )
        levels = [
            ",".join(names[code[row]] for code, names in found)
            for row in np.flatnonzero(rows)[first]
        ]
        return codes, [f"{record.name}[{level}]" for level in levels]

    def _bind(self) -> None:
        """Point each level at a free value or at a constant."""
        sources = {
            name: [self._source(level) for level in levels] or [self.records[name].idle]
            for name, levels in self.levels.items()
        }
        everything = [source for each in sources.values() for source in each]
        self.names = list(dict.fromkeys(each for each in everything if isinstance(each, str)))
        self.free = [self._record(name) for name in self.names]
        constants = list(dict.fromkeys(each for each in everything if not isinstance(each, str)))
        self.constants = np.array(constants, float)
        place = {source: index for index, source in enumerate([*self.names, *constants])}
        self._places = {name: np.array([place[s] for s in own]) for name, own in sources.items()}
        self.lower, self.upper = np.array([each.limits for each in self.free]).reshape(-1, 2).T

    def entries(self, name: str) -> np.ndarray:
        """The place of a parameter's value on each row. `name` may be one level of it."""
        if name == bare(name):
            return self._places[name][self._codes[name]]
        place = self._places[bare(name)][self.levels[bare(name)].index(name)]
        return np.full(len(self._codes[bare(name)]), place)

    def _source(self, name: str) -> str | float:
        """The free parameter, or the constant, at the end of a chain of ties."""
        fixed, tied, seen = self._constraints.fixed, self._constraints.tied, [name]
        while name not in fixed and (leader := look_up(tied, name)) not in (None, name):
            name = self._leading_level(leader, name)
            if name in seen:
                raise InputError(f"The ties go round in a circle: {' → '.join([*seen, name])}.")
            seen.append(name)
        value, record = look_up(fixed, name), self.records[bare(name)]
        value = record.neutral if value is None and record.off else value
        return name if value is None else value

    def _leading_level(self, leader: str, follower: str) -> str:
        """A tie to a bare name with levels is a tie to the follower's own level."""
        levels = self.levels[bare(leader)]
        if leader != bare(leader) or len(levels) <= 1:
            return levels[0] if leader == bare(leader) and levels else leader
        matching = leader + follower.removeprefix(bare(follower))
        if matching not in levels:
            raise InputError(f"Tie {follower} to one level of {leader}: {', '.join(levels)}.")
        return matching

    def _record(self, name: str) -> Parameter:
        record = replace(self.records[bare(name)], name=name)
        prior = look_up(self._constraints.priors, name)
        return record if prior is None else record.with_prior(prior)

    def vector(self, params: Mapping[str, Any]) -> np.ndarray:
        """The free values from a dict by name. A parameter with a neutral value may be left out."""
        for name, value in params.items():
            if bare(name) not in self.records:
                raise unknown("parameter", name, self.records)
            self.records[bare(name)].checked(value, name)
        values = np.array([self._given(record, params) for record in self.free], float)
        self._refuse_conflicts(params, dict(zip(self.names, values, strict=True)))
        return values

    def _given(self, record: Parameter, params: Mapping[str, Any]) -> float:
        value = look_up(params, record.name)
        some_levels = any(bare(name) == bare(record.name) for name in params)
        if value is None and not some_levels:
            value = record.neutral
        if value is None:
            raise InputError(
                f"No value for {record.name}. This table needs: {', '.join(self.names)}."
            )
        return float(value)

    def _refuse_conflicts(self, params: Mapping[str, Any], free: dict[str, float]) -> None:
        """A value given for a fixed or tied parameter must not be ignored in silence."""
        for name, value in params.items():
            levels = [each for each in self.levels[bare(name)] if name in (each, bare(each))]
            sources = [self._source(level) for level in levels]
            held = [free[each] if isinstance(each, str) else each for each in sources]
            if levels and not set(levels) & set(free) and float(value) not in held:
                hint = f" To let it differ, add --free {name}." * self.records[bare(name)].off
                raise InputError(
                    f"{name} = {value} was given, but the model fixes or ties it at {held[0]:g}."
                    + hint
                )

    def log_prior(self, values: np.ndarray) -> np.ndarray:
        """The log prior density of each set, and −∞ outside the limits."""
        inside = ((values >= self.lower) & (values <= self.upper)).all(axis=1)
        density = np.where(inside, 0.0, -np.inf)
        for record, column in zip(self.free, values[inside].T, strict=True):
            density[inside] += record.prior.log_density(column)
        return density

    def to_real(self, values: np.ndarray) -> np.ndarray:
        real = np.empty_like(values)
        for index, record in enumerate(self.free):
            real[..., index] = record.to_real(values[..., index])
        return real

    def from_real(self, real: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values, and the log Jacobian of each set."""
        values, log_jacobian = np.empty_like(real), np.zeros(real.shape[:-1])
        for index, record in enumerate(self.free):
            values[..., index], log_slope = record.from_real(real[..., index])
            log_jacobian += log_slope
        return values, log_jacobian

    def quantiles(self, q: np.ndarray | list[float]) -> np.ndarray:
        """The priors' quantiles (sets, free), within the limits. A list serves every parameter."""
        q = np.outer(q, np.ones(len(self.free))) if isinstance(q, list) else q
        values = np.empty_like(q)
        for index, record in enumerate(self.free):
            values[:, index] = record.prior.quantile(q[:, index])
        return np.clip(values, self.lower, self.upper)
