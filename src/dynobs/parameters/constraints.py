"""What a user asks of the parameters: fix, tie, share, vary, and other priors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dynobs.errors import InputError, unknown
from dynobs.parameters.priors import Prior
from dynobs.parameters.records import Parameter


def bare(name: str) -> str:
    """`sigma[low]` without its level."""
    return str(name).partition("[")[0]


def look_up(settings: Mapping[str, Any], name: str) -> Any:
    """A level's own setting, or else the setting of its bare name, or else None."""
    return settings.get(name, settings.get(bare(name)))


@dataclass(frozen=True)
class Constraints:
    """Operations on a model's parameter records. A bare name stands for all of its levels."""

    fixed: dict[str, float]
    tied: dict[str, str]  # the key takes the value of the parameter that it names
    shared: tuple[str, ...]  # one value for all levels
    vary: dict[str, tuple[str, ...]]  # a value for each level of these columns
    priors: dict[str, Prior]

    @classmethod
    def checked(cls, records: Iterable[Parameter], **given: Any) -> "Constraints":
        """The constraints, once their names and values suit the model's records."""
        known = {record.name: record for record in records}
        shared = _names(given.pop("shared", None) or ())
        fixed, tied, vary, priors = (
            _mapping(key, given.get(key)) for key in ("fixed", "tied", "vary", "priors")
        )
        for name in [*map(bare, [*fixed, *tied, *tied.values(), *priors]), *shared, *vary]:
            if name not in known:
                raise unknown("parameter", name, known)
        for name, leader in tied.items():
            if name in fixed:
                raise InputError(f"{name} is both fixed and tied. Choose one.")
            if known[bare(name)].support != known[bare(leader)].support:
                raise InputError(f"{name} cannot be tied to {leader}: their ranges differ.")
        return cls(
            {name: known[bare(name)].checked(value, name) for name, value in fixed.items()},
            tied,
            shared,
            {name: _names(columns) for name, columns in vary.items()},
            {name: Prior.of(prior) for name, prior in priors.items()},
        )

    def named_levels(self) -> set[str]:
        """The names with a level, which only a table can confirm."""
        names = [*self.fixed, *self.tied, *self.tied.values(), *self.priors]
        return {name for name in names if name != bare(name)}

    def as_options(self) -> dict[str, Any]:
        """The keywords that rebuild these constraints, as plain JSON values."""
        options = {
            "fixed": dict(self.fixed),
            "tied": dict(self.tied),
            "shared": list(self.shared),
            "vary": {name: list(columns) for name, columns in self.vary.items()},
            "priors": {name: str(prior) for name, prior in self.priors.items()},
        }
        return {key: value for key, value in options.items() if value}


def _names(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _mapping(option: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{option} takes a dict by parameter name, not {given!r}.")
    return dict(given or {})
