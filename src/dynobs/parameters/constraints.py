"""What a user asks of the parameters: free, fix, tie, share, vary, and other priors."""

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
    if name in settings or name == bare(name):
        return settings.get(name)
    spelt = (value for key, value in settings.items() if spelling(key) == spelling(name))
    return next(spelt, settings.get(bare(name)))


def spelling(name: str) -> str:
    """A name with its level in lower case, unless that is a short code such as the genotype Aa."""
    level = str(name).removeprefix(bare(name)).replace(" ", "")
    return bare(name) + (level.lower() if len(level) > len("[Aa]") else level)


@dataclass(frozen=True)
class Constraints:
    """Operations on a model's parameter records. A bare name stands for all of its levels."""

    free: tuple[str, ...]  # parameters that are off unless asked for
    fixed: dict[str, float]
    tied: dict[str, str]  # the key takes the value of the parameter that it names
    shared: tuple[str, ...]  # one value for all levels
    vary: dict[str, tuple[str, ...]]  # a value for each level of these columns
    priors: dict[str, Prior]

    @classmethod
    def checked(cls, records: Iterable[Parameter], **given: Any) -> "Constraints":
        """The constraints, once their names and values suit the model's records."""
        known = {record.name: record for record in records}
        free, shared = (names_in(given.get(key) or ()) for key in ("free", "shared"))
        fixed, tied, vary, priors = (
            _mapping(key, given.get(key)) for key in ("fixed", "tied", "vary", "priors")
        )
        for name in [*map(bare, [*fixed, *tied, *tied.values(), *priors]), *free, *shared, *vary]:
            if name not in known:
                raise unknown("parameter", name, known)
        for name, leader in tied.items():
            if name in fixed:
                raise InputError(f"{name} is both fixed and tied. Choose one.")
            if known[bare(name)].support != known[bare(leader)].support:
                raise InputError(f"{name} cannot be tied to {leader}: their ranges differ.")
        return cls(
            free,
            {name: known[bare(name)].checked(value, name) for name, value in fixed.items()},
            tied,
            shared,
            {name: names_in(columns) for name, columns in vary.items()},
            {name: Prior.of(prior) for name, prior in priors.items()},
        )

    def frees(self, name: str) -> bool:
        """Whether anything is asked of a parameter that only a free one can do."""
        named = [*self.free, *self.vary, *self.priors, *self.tied.values()]
        return name in map(bare, named)

    def named_levels(self) -> set[str]:
        """The names with a level, which only a table can confirm."""
        names = [*self.fixed, *self.tied, *self.tied.values(), *self.priors]
        return {name for name in names if name != bare(name)}

    def as_options(self) -> dict[str, Any]:
        """The keywords that rebuild these constraints, as plain JSON values."""
        options = {
            "free": list(self.free),
            "fixed": dict(self.fixed),
            "tied": dict(self.tied),
            "shared": list(self.shared),
            "vary": {name: list(columns) for name, columns in self.vary.items()},
            "priors": {name: str(prior) for name, prior in self.priors.items()},
        }
        return {key: value for key, value in options.items() if value}


def names_in(given: str | Iterable[str]) -> tuple[str, ...]:
    if not isinstance(given, Iterable):
        raise InputError(f"Give a name or a list of names, not {given!r}.")
    return (given,) if isinstance(given, str) else tuple(given)


def _mapping(option: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{option} takes a dict by parameter name, not {given!r}.")
    return dict(given or {})
