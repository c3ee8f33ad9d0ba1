"""A model that a Python file defines."""

import runpy
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dynobs.errors import InputError, unknown
from dynobs.models.base import Model, merged_options
from dynobs.models.own.mistakes import ObserverError, place, raised


def from_file(file: str, name: str, options: Mapping[str, Any]) -> Model:
    """The model that the file's variable `name` holds, with these options added to its own."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {file}.")
    models = {key: each for key, each in _run(path).items() if isinstance(each, Model)}
    if name not in models:
        problem = unknown(f"model in {file}", name, models)
        raise InputError(f"{problem} Write {file}:NAME, where the variable NAME holds a model.")
    return models[name].with_options(**merged_options(models[name].options, options))


def _run(path: Path) -> dict[str, Any]:
    """The file's variables. It can import its neighbours, and its `__main__` block is skipped."""
    sys.path.insert(0, str(path.parent))
    try:
        return runpy.run_path(str(path))
    except ObserverError:
        raise
    except SyntaxError as error:
        where = place("The file", error.filename or str(path), error.lineno)
        raise ObserverError(f"{where} is not valid Python: {error.msg}.") from None
    except (Exception, SystemExit) as error:
        raise ObserverError(f"{raised(error, [str(path)])}.") from None
    finally:
        sys.path.remove(str(path.parent))
