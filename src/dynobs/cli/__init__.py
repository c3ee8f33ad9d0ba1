"""The `dynobs` command. Its modules import the numerical libraries only when a command runs."""

import gc
import io
import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from dynobs.errors import InputError
from dynobs.version import __version__

_COMMANDS = {
    "demo": ("demo", "Simulate a small study, and ask whether its observers remember."),
    "models": ("listing", "List the models, their parameters and the designs."),
    "simulate": ("simulate", "Write a simulated observer's trials to a CSV file."),
    "check": ("check", "Show what is understood of your files, before a long run."),
    "fit": ("fit", "Fit models to each subject, and compare them."),
    "explore": ("explore", "Move a model's parameters with sliders, over a subject's data."),
    "export": ("export", "Write each trial's beliefs and predictions to a CSV file."),
    "analyze": ("papers", "Run the papers' analyses that suit your trials."),
    "reproduce": ("papers", "Run a paper's whole pipeline, and judge its claims."),
    "recover": ("planning", "Test by simulation whether parameters and models can be recovered."),
    "power": ("planning", "Plan an experiment: its power, or the best design."),
}

app = App(
    name="dynobs",
    help="Simulate, fit and compare observers that learn from the past.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=(), allow_leading_hyphen=False),
    result_action="return_value",
)
for _order, (_name, (_module, _summary)) in enumerate(_COMMANDS.items()):
    app.command(f"dynobs.cli.{_module}:{_name}", name=_name, help=_summary, sort_key=_order)


def run(arguments: Sequence[str]) -> int:
    """The exit status: 0, 1 if some of the work failed, or 2 for bad input."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows code page lacks letters such as σ
            stream.reconfigure(errors="backslashreplace")
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except (InputError, CycloptsError) as error:
        status, message = 2, str(error)
    except OSError as error:
        status, message = 1, f"{error}. Finished work is kept: the same command resumes."
    except MemoryError:
        status, message = 1, "Out of memory. Finished work is kept: try again with fewer --jobs."
    print(f"dynobs: {message}", file=sys.stderr)
    return status


def main() -> None:
    # Our own threads use the cores; a matrix library's would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing the libraries makes a million lasting objects, which the collector would rescan.
    gc.set_threshold(200_000)
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    if status == 130:
        print("dynobs: Stopped. Finished work is kept: the same command resumes.", file=sys.stderr)
        sys.stdout.flush()
        os._exit(status)  # without waiting for the subjects that threads are still fitting
    gc.freeze()
    sys.exit(status)
