"""How to fit: everything besides the model and the data that a result depends on."""

from dataclasses import dataclass, fields
from typing import Any

from dynobs.checks import flag, whole_number
from dynobs.errors import InputError, unknown
from dynobs.parameters.formulas import Formula
from dynobs.streams import resolve_seed

CHAINS = 4
MOST_HELD = 250_000_000
MOST_DRAWS = 250_000  # kept, a chain; also the most bootstrap replicates


@dataclass(frozen=True)
class Settings:
    """How to fit. `dynobs.fit` takes each field as a keyword.

    Parameters
    ----------
    starts
        The number of searches for the maximum.
    intervals
        Whether maximum likelihood gives profile intervals. It is quicker without them.
    bootstrap, resample
        The number of replicates after maximum likelihood, and whether they resample the "trials"
        or simulate the "model". By default, dynobs chooses what suits the model.
    draws
        The draws that are kept from each chain. A chain that runs for longer is thinned.
    min_ess, max_r_hat, max_steps
        The chains stop when they reach the first two, or give up after `max_steps` each.
    hierarchical
        Whether to pool the subjects partially, in a hierarchical model.
    groups
        A column whose groups of subjects each have their own population.
    covariates
        For each parameter, a formula of the columns that describe the subjects.
    """

    method: str = "mcmc"
    seed: int = 0
    starts: int = 6
    intervals: bool = True
    bootstrap: int = 0
    resample: str | None = None
    draws: int = 1000
    min_ess: int = 1000
    max_r_hat: float = 1.01
    max_steps: int = 50_000
    hierarchical: bool = False
    groups: str | None = None
    covariates: dict[str, str] | None = None

    def __post_init__(self) -> None:
        if self.method not in ("mcmc", "ml"):
            raise unknown("method", self.method, ["mcmc", "ml"])
        if self.resample not in (None, "trials", "model"):
            raise unknown("way to resample", self.resample, ["trials", "model"])
        limits = {
            "seed": (0, 2**63 - 1),
            "starts": (1, 1000),
            "bootstrap": (0, MOST_DRAWS),
            "draws": (10, MOST_DRAWS),
            "min_ess": (0, 2 * MOST_DRAWS),
            "max_steps": (10, 10 * MOST_DRAWS),
        }
        for name, (lowest, highest) in limits.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), lowest, highest))
        object.__setattr__(self, "intervals", flag("intervals", self.intervals))
        if not self.max_r_hat > 1:
            raise InputError(f"max_r_hat must be above 1, not {self.max_r_hat!r}.")
        if self.bootstrap and self.method != "ml":
            raise InputError("The bootstrap goes with method ml; MCMC gives intervals by itself.")
        if not isinstance(self.hierarchical, bool):
            raise InputError(f"hierarchical must be True or False, not {self.hierarchical!r}.")
        if self.hierarchical and self.method != "mcmc":
            raise InputError("A hierarchical fit needs method mcmc.")
        if self.groups is not None and not (self.hierarchical and isinstance(self.groups, str)):
            raise InputError("groups is the name of one column, and goes with a hierarchical fit.")
        if self.covariates is not None:
            self._check_covariates(self.covariates)

    def _check_covariates(self, covariates: Any) -> None:
        if not (self.hierarchical and isinstance(covariates, dict)):
            raise InputError(
                "covariates gives parameters their formulas, as in {'bias': 'age'} or --covariate "
                "'bias ~ age', and goes with a hierarchical fit (--hierarchical)."
            )
        object.__setattr__(self, "covariates", dict(covariates))
        for formula in map(Formula.of, covariates.values()):
            if not formula.intercept or formula.variables(lagged=True):
                raise InputError(
                    f"The covariates {formula.text!r} describe subjects, so they take no lag(), "
                    "and always have an intercept."
                )

    def check_size(self, n_parameters: int) -> None:
        """Refuse draws that would not fit in memory. `n_parameters` is summed over subjects."""
        held = n_parameters * (CHAINS * self.kept if self.method == "mcmc" else self.bootstrap)
        if held > MOST_HELD:
            raise InputError(
                f"The draws would be {held:,} numbers, and the limit is {MOST_HELD:,}. Ask for "
                "fewer draws or replicates, or fit the subjects in several runs."
            )

    @property
    def subject_columns(self) -> list[str]:
        """The columns that describe the subjects of a pooled fit."""
        formulas = map(Formula.of, (self.covariates or {}).values())
        columns = {name for formula in formulas for name in formula.variables(lagged=False)}
        return sorted(columns | ({self.groups} if self.groups else set()))

    @property
    def kept(self) -> int:
        """Draws kept from each chain: enough that `min_ess` is within reach."""
        return min(max(self.draws, -(-2 * self.min_ess // CHAINS)), self.max_steps)


def make_settings(seed: int | None = None, **given: Any) -> Settings:
    known = [each.name for each in fields(Settings)]
    for name in given:
        if name not in known:
            raise unknown("setting", name, known)
    return Settings(seed=resolve_seed(seed), **given)
