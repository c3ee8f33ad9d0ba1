"""The options that choose models and constrain their parameters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from dynobs.cli.values import pairs, parse, parsed_pairs, split
from dynobs.errors import InputError, unknown

if TYPE_CHECKING:
    from dynobs.models import Model

_SETTING = r"\w+(?:\[[^\]]*\])?\s*[=~]"
_OUTSIDE_BRACKETS = r"(?![^(\[]*[)\]])"


@Parameter(name="*", group="Models")
@dataclass(frozen=True, kw_only=True)
class Models:
    model: list[str] | None = None
    "A model's name or file.py:name, once for each. NAME:a=1,b~x fixes or sets for it alone."
    buttons: str | None = None
    "The buttons' places, as in --buttons=-1,1, or continuous."
    strategy: list[str] | None = None
    "averaging, selection, matching, criterion, fusion or segregation; repeat it to compare them."
    option: list[str] | None = None
    "NAME=VALUE: another option of the models."
    formula: list[str] | None = None
    "A parameter follows columns, as in 'bias ~ lag(response)'. For glm: 'response ~ ...'."
    free: list[str] | None = None
    "NAME: fit a parameter that is otherwise off, such as guess or auditory_gain."
    fix: list[str] | None = None
    "NAME=VALUE: hold a parameter at a value."
    tie: list[str] | None = None
    "NAME=OTHER: one parameter takes another's value."
    share: list[str] | None = None
    "NAME: one value for all of a parameter's levels."
    vary: list[str] | None = None
    "NAME=COLUMN: a value for each level of a column."
    prior: list[str] | None = None
    "NAME=PRIOR, as in 'kappa=lognormal(7,1)'."

    def build(self, zero: float | None = None) -> list["Model"]:
        """The models. Each flag applies to those that have its name, and must suit one of them.

        Buttons are typed as the files have them, so they move with the files' `zero`.
        """
        if not self.model:
            raise InputError("Choose a model with --model. `dynobs models` lists them.")
        specs = [_Spec(text) for text in self.model]
        options = parsed_pairs("--option", self.option)
        if self.buttons is not None:
            options["buttons"] = parse(self.buttons)
        formulas = _formulas(self.formula or ())
        if "response" in formulas:
            options["formula"] = formulas.pop("response")
        constraints = {
            "formulas": formulas,
            "free": dict.fromkeys(name for each in self.free or () for name in split(each, ",")),
            "fixed": pairs("--fix", self.fix),
            "tied": pairs("--tie", self.tie),
            "shared": dict.fromkeys(self.share or ()),
            "vary": {name: by.split(",") for name, by in pairs("--vary", self.vary).items()},
            "priors": pairs("--prior", self.prior),
        }
        for spec in specs:
            spec.add_formulas(options, formulas)
        _refuse_unknown_names(specs, [*options, *["strategy"] * bool(self.strategy)], constraints)
        built = [
            spec.build(options | strategy, constraints)
            for spec in specs
            for strategy in spec.strategies(self.strategy)
        ]
        labels = [each.label for each in built]
        for label in labels:
            if labels.count(label) > 1:
                raise InputError(f"The model {label} is given twice.")
        return [_with_origin(each, zero) for each in built] if zero else built


def from_origin(places: Any, zero: float | None) -> Any:
    """A list of places, measured from `zero`. The buttons −1 and 1 are the two sides, and stay."""
    is_listed = isinstance(places, list) and all(isinstance(k, int | float) for k in places)
    return [k - zero for k in places] if zero and is_listed and {*places} != {-1, 1} else places


def _with_origin(model: "Model", zero: float) -> "Model":
    given = {k: v for k, v in model.options.items() if k in ("buttons", "response_range")}
    return model.with_options(**{k: from_origin(v, zero) for k, v in given.items()})


def _formulas(items: Iterable[str]) -> dict[str, str]:
    """Right-hand sides by parameter. With no left-hand side, it is the response's."""
    found: dict[str, str] = {}
    for item in items:
        name, _, terms = (part.strip() for part in item.rpartition("~"))
        if found.setdefault(name or "response", terms) != terms:
            raise InputError(f"{name or 'response'} has two formulas. Join their terms with +.")
    return found


class _Spec:
    """One --model: a name, and perhaps settings of its own."""

    def __init__(self, text: str) -> None:
        from dynobs.models import model

        name, *own = re.split(f":(?={_SETTING})", text, maxsplit=1)
        self.typed = re.split(f",{_OUTSIDE_BRACKETS}\\s*(?={_SETTING})", own[0]) if own else []
        self.own = pairs("--model", (each for each in self.typed if "~" not in each))
        self.formulas = _formulas(each for each in self.typed if "~" in each)
        if "response" in self.formulas:
            self.own["formula"] = self.formulas.pop("response")
        self.base = model(name)
        self.options = [*self.base.option_names(), "label", "free"]

    def add_formulas(self, options: dict[str, Any], formulas: dict[str, str]) -> None:
        """These come first, since other flags may name their coefficients."""
        formula = self.own.get("formula", options.get("formula"))
        if formula is not None and "formula" in self.options:
            self.base = self.base.with_options(formula=formula)
        suited = {name: terms for name, terms in formulas.items() if self.has(name)}
        if suited or self.formulas:
            self.base = self._added(self.base, {"formulas": suited | self.formulas})

    @property
    def parameters(self) -> list[str]:
        return list(self.base.records)

    def has(self, parameter: str) -> bool:
        return parameter.partition("[")[0] in self.parameters

    def strategies(self, asked: list[str] | None) -> list[dict[str, str]]:
        open_to_them = asked and "strategy" in self.options and "strategy" not in self.own
        return [{"strategy": each} for each in asked or ()] if open_to_them else [{}]

    @staticmethod
    def _added(model: "Model", options: dict[str, Any]) -> "Model":
        from dynobs.models.base import merged_options

        return model.with_options(**merged_options(model.options, options))

    def build(self, options: dict[str, Any], constraints: dict[str, Any]) -> "Model":
        chosen = {name: value for name, value in options.items() if name in self.options}
        for kind in constraints.keys() - {"formulas"}:
            suited = {name: value for name, value in constraints[kind].items() if self.has(name)}
            chosen[kind] = list(suited) if kind in ("shared", "free") else suited
        for name, value in self.own.items():
            if self.has(name):
                chosen["fixed"][name] = value
            elif name == "free":
                chosen["free"] += split(value, ",")
            elif name in self.options:
                chosen[name] = value if name in ("label", "formula") else parse(value)
            else:
                known = self.options + self.parameters
                raise unknown(f"option or parameter of {self.base.name}", name, known)
        built = self._added(self.base, chosen)
        typed = ", ".join(each.strip() for each in self.typed if not each.startswith("strategy="))
        if typed and "label" not in chosen:
            stem = built.label if "strategy" in chosen else self.base.label
            return built.with_options(label=f"{stem} ({typed})")
        return built


def _refuse_unknown_names(
    specs: list[_Spec], options: list[str], constraints: dict[str, Any]
) -> None:
    known = list(dict.fromkeys(name for spec in specs for name in spec.options))
    for name in options:
        if name not in known:
            raise unknown("option for these models", name, known)
    parameters = dict.fromkeys(name for spec in specs for name in spec.parameters)
    for name in (name for given in constraints.values() for name in given):
        if not any(spec.has(name) for spec in specs):
            raise unknown("parameter", name, parameters)
