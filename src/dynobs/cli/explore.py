"""`dynobs explore`."""

import secrets
import socket
import webbrowser
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dynobs.checks import whole_number
from dynobs.cli import console
from dynobs.cli.choosing import Models
from dynobs.cli.export import saved_fits
from dynobs.cli.inputs import Input, trials_and_models
from dynobs.cli.output import SEED
from dynobs.cli.simulate import simulated
from dynobs.errors import InputError

if TYPE_CHECKING:
    from dynobs.report.explorer import Start

Starts = dict[str, dict[str, "Start"]]


def explore(
    source: str,
    /,
    *,
    port: int = 0,
    no_browser: bool = False,
    models: Models = Models(),
    given: Input = Input(),
) -> None:
    """Move a model's parameters with sliders, over a subject's data.

    Parameters
    ----------
    source
        A folder that `dynobs fit` wrote, or a saved fit. With --model, trials or a design's name.
    port
        On this computer; by default any free one.
    no_browser
        Only print the page's address.
    """
    if not find_spec("shiny"):
        raise InputError("This needs Shiny: install dynobs with its explore extra.")
    whole_number("--port", port, 0, 65_535)
    from dynobs.report.explorer import explorer

    saved = source.endswith(".nc") or Path(source, "fits").is_dir()
    with console.progress():
        starts = _fitted(Path(source), models) if saved else _unfitted(source, models, given)
    tables = (start.trials for own in starts.values() for start in own.values())
    _serve(explorer(starts, any("simulated_by" in each for each in tables)), port, not no_browser)


def _fitted(path: Path, models: Models) -> Starts:
    from dynobs.report.explorer import Start
    from dynobs.trials import text

    if models != Models(model=models.model):
        raise InputError("A saved fit has its options. To change them, name a file of trials.")
    return {
        fit.label: {
            text(name): Start(fit.model, trials.iloc[rows], fit.weights[rows], fit.params(name))
            for name, rows in fit.rows.items()
        }
        for fit in saved_fits(path, models.model or [])
        for trials in [fit.trials]
    }


def _unfitted(source: str, models: Models, given: Input) -> Starts:
    """The sliders start at each model's example values."""
    from dynobs.designs import design
    from dynobs.inference import Plan
    from dynobs.inference.settings import make_settings
    from dynobs.report.explorer import Start
    from dynobs.trials import text

    reading, chosen = trials_and_models([source], given, models)
    if reading:
        trials = reading.trials
    else:
        trials = simulated(chosen[0], design(source, seed=SEED), {}, SEED)
    return {
        model.label: {
            text(task.subject): Start(
                task.model, task.trials, task.weights, task.model.completed(task.trials, {})
            )
            for task in Plan(model, trials, make_settings(method="ml")).tasks()
        }
        for model in chosen
    }


def _serve(app: Any, port: int, open_browser: bool) -> None:
    import uvicorn
    from starlette.routing import Mount, Router

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot use --port {port}: {error.strerror}.") from None
    # Other users of this computer, and any site open in the browser, can reach a loopback port.
    secret = secrets.token_urlsafe(16)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/{secret}/"
    console.say(f"The page is {address}\nPress Ctrl-C to stop.")
    if open_browser:
        webbrowser.open(address)
    config = uvicorn.Config(Router([Mount(f"/{secret}", app)]), log_level="warning")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
