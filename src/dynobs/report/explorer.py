"""A Shiny page with a slider for each parameter, over one subject's data."""

import base64
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imsave
from scipy.special import ndtr
from shiny import App, reactive, render, req, ui

from dynobs.errors import InputError
from dynobs.inference.criticism.columns import kinds_of_report
from dynobs.models import Model
from dynobs.report import style
from dynobs.report.figures.predictive import draw_view, legend_look
from dynobs.report.views import MOST_ROWS, simulated, suitable_views, view_table

SIMULATIONS = 16
MOST_PANELS = 6
_QUANTILES = ndtr(np.linspace(-3.3, 3.3, 600)).tolist()  # of the prior, at a slider's steps


class Start(NamedTuple):
    """A subject's ordered trials, and the values at which the sliders start."""

    model: Model
    trials: pd.DataFrame
    weights: np.ndarray
    params: Mapping[str, float]


@dataclass
class Frames:
    """One subject's figure. Its axes and data are drawn once, and only the model is redrawn."""

    start: Start

    def __post_init__(self) -> None:
        model, trials, weights, params = self.start
        self.likelihood = model.likelihood(trials, weights)
        self.values = self.likelihood.space.vector(params)
        responses = self._responses(self.values)
        kinds = kinds_of_report(trials.iloc[:MOST_ROWS], model)
        self._views = list(suitable_views(kinds, responses))[:MOST_PANELS]
        self._figure, self._axes = style.grid(max(len(self._views), 1))
        self._canvas = FigureCanvasAgg(self._figure)
        for ax, (_, view, own) in zip(self._axes, self._views, strict=False):
            table = view_table(view, own, responses)
            style.title(draw_view(table, ax, model=False), view.title)
            ax.update_datalim(table[["x", "lower"]].dropna().to_numpy(float))
            ax.update_datalim(table[["x", "upper"]].dropna().to_numpy(float))
            ax.margins(y=0.15)
            style.legend(ax, **legend_look(ax))
        self._canvas.draw()
        self._background = self._canvas.copy_from_bbox(self._figure.bbox)

    def _responses(self, values: np.ndarray) -> np.ndarray:
        # The same random numbers serve every frame, so that the curves move smoothly.
        sets, rng = np.tile(values, (SIMULATIONS, 1)), np.random.default_rng(1)
        found = simulated(self.likelihood, self.start.trials, sets, rng)
        return np.where(self.start.weights[:MOST_ROWS] > 0, found, np.nan)

    def png(self, values: np.ndarray) -> bytes:
        responses, buffer = self._responses(values), io.BytesIO()
        self._canvas.restore_region(self._background)
        for ax, (_, view, own) in zip(self._axes, self._views, strict=False):
            ax.set_autoscale_on(False)
            before = set(ax.get_children())
            draw_view(view_table(view, own, responses), ax, data=False)
            for artist in [each for each in ax.get_children() if each not in before]:
                ax.draw_artist(artist)
                artist.remove()
        pixels = self._canvas.buffer_rgba()
        imsave(buffer, np.asarray(pixels), format="png", pil_kwargs={"compress_level": 1})
        return buffer.getvalue()


def explorer(starts: Mapping[str, Mapping[str, Start]], simulated_data: bool) -> App:
    """The page, for each model's label and each subject's name."""
    labels = list(starts)
    subjects = list(dict.fromkeys(name for own in starts.values() for name in own))
    page = ui.page_sidebar(
        ui.sidebar(_choice("model", labels), _choice("subject", subjects), ui.output_ui("sliders")),
        ui.output_ui("frame"),
        ui.p("Points are the data. Lines are the model, in a band for 95% of its data sets."),
        ui.include_js(Path(__file__).parent / "templates" / "sliders.js", method="inline"),
        title="dynobs explore" + ": simulated data" * simulated_data,
    )

    def server(input: Any) -> None:
        @reactive.calc
        def frames() -> Frames:
            label, subject = labels[int(input.model())], subjects[int(input.subject())]
            if subject not in starts[label]:
                raise InputError(f"{label} has no fit of subject {subject}.")
            return Frames(starts[label][subject])

        @render.ui
        def sliders() -> Any:
            space, shown = frames().likelihood.space, f"{input.model()} {input.subject()}"
            columns = zip(space.names, space.quantiles(_QUANTILES).T, frames().values, strict=True)
            reset = ui.tags.button("Reset", type="reset", class_="btn btn-outline-secondary")
            return ui.tags.form(*(_slider(*each) for each in columns), reset, data_shown=shown)

        @render.ui
        def frame() -> Any:
            own, moved = frames(), input.moved() if "moved" in input else {}
            current = moved.get("shown") == f"{input.model()} {input.subject()}"
            values = np.array(moved["values"], float) if current else own.values
            req(values.shape == own.values.shape)
            now, start = own.likelihood.total(np.array([values, own.values]))
            source = "data:image/png;base64," + base64.b64encode(own.png(values)).decode()
            return ui.div(
                ui.h5(f"Log-likelihood {now:.1f} ({now - start:+.1f} from the start)", id="score"),
                ui.img(src=source, alt="The data against the model", style="max-width: 100%"),
            )

    return App(page, server)


def _choice(name: str, options: list[str]) -> Any:
    numbered = {str(number): option for number, option in enumerate(options)}
    return ui.input_select(name, name.capitalize(), numbered)


def _slider(name: str, steps: np.ndarray, value: float) -> Any:
    steps = np.union1d(steps, [value])
    place: dict[str, Any] = {
        "min": 0,
        "max": len(steps) - 1,
        "value": int(np.searchsorted(steps, value)),
    }
    listed = json.dumps(steps.tolist())
    slider = ui.tags.input(place, type="range", class_="form-range", data_steps=listed)
    return ui.tags.label(f"{name} = ", ui.tags.output(f"{value:.3g}"), slider, class_="d-block")
