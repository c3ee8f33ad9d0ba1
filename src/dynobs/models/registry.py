"""The built-in models by name."""

import pkgutil
import re
from importlib import import_module
from typing import Any

from dynobs.errors import unknown
from dynobs.models.base import BUILT_IN, Model
from dynobs.models.own.files import from_file

# A model enters the catalogue when its file is imported, so a new one needs no line here.
for _family in ("localisation", "discrimination"):
    _package = import_module(f"dynobs.models.{_family}")
    for _module in pkgutil.iter_modules(_package.__path__, f"{_package.__name__}."):
        import_module(_module.name)


def model(name: str, **options: Any) -> Model:
    """The built-in model of this name, or with "file.py:name" the one that your file defines.

    Parameters
    ----------
    name
        Such as "sdt" or "causal-inference". The command `dynobs models` lists them.
    **options
        The model's own options, and these that every model takes. `free` lists parameters that
        are otherwise off. `formulas` makes parameters follow columns. `fixed`, `tied`, `shared`,
        `vary` and `priors` constrain them, and `label` is the name in tables. `carry_over=True`
        keeps beliefs from one session to the next, `gaps=False` takes the rows as adjacent
        whatever `trial` says, and `ignore` hides columns.

    Returns
    -------
    Model
        The model, which predicts, simulates, and goes to `dynobs.fit`.

    Examples
    --------
    >>> dynobs.model("sdt", formulas={"bias": "lag(response)"}, fixed={"lapse": 0})
    """
    if in_file := re.fullmatch(r"(.+\.py)(?::(.*))?", str(name)):
        return from_file(in_file[1], in_file[2] or "", options)
    if name not in BUILT_IN:
        raise unknown("model", name, BUILT_IN)
    return BUILT_IN[name](**options)
