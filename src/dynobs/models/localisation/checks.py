"""What can be wrong with localisation data: their origin, their coding, and wild reports."""

from typing import TYPE_CHECKING

import numpy as np

from dynobs.errors import InputError
from dynobs.models.localisation.reports import BUTTONS, CUES, POINTER, Buttons, span, stimuli
from dynobs.models.trends import ANY_TREND, CLEAR_TREND, refuse_constant, trend_of
from dynobs.trials import refuse, text

if TYPE_CHECKING:
    from dynobs.models.localisation.observer import PlaceObserver

_ENOUGH = 20  # responses, to tell how they are coded
_RARE_SIDE = 0.1  # a share of the stimuli on one side of 0
_FEW_VALUES = 9  # of responses, which then come from keys
_WILD = 10.0  # half spans from the middle of the stimuli; one guess in 4,000 lies further out


def _is_round_zero(places: np.ndarray) -> bool:
    return min((places < 0).sum(), (places > 0).sum()) >= _RARE_SIDE * np.count_nonzero(places)


def refuse_other_origin(places: np.ndarray) -> None:
    if not _is_round_zero(places):
        middle = f"{np.median(places):.4g}"
        raise InputError(
            f"The stimuli ({places.min():.4g} to {places.max():.4g}) do not lie round 0, which is "
            "where this observer expects them. Name the value that means straight ahead, as in "
            f"--zero {middle}, or fit the observer's expectation with --free prior_mean, as counts "
            "need. If 0 is straight ahead, pass --fix prior_mean=0."
        )


def unused_buttons(buttons: Buttons, response: np.ndarray) -> list[float]:
    """The buttons that nobody pressed, if there are enough responses to tell."""
    pressed = buttons.nearest(response[~np.isnan(response)])
    return np.delete(buttons.places, pressed).tolist() if len(pressed) >= _ENOUGH else []


def refuse_unused_buttons(unused: list[float]) -> None:
    if unused:
        raise InputError(
            f"No response is {' or '.join(map(text, unused))}, so the task may not have had the "
            "default buttons (-10, -5, 0, 5, 10). Give the places of all its buttons, as in "
            "--buttons=-10,0,10 (buttons=[-10, 0, 10] in Python)."
        )


def check_data(observer: "PlaceObserver", weights: np.ndarray) -> list[str]:
    asked, response, scored = observer.asked, observer.rows.response, weights > 0
    refuse_constant(response[scored])
    places, notes = stimuli(observer.rows.table), []
    if (scored & (asked.device == BUTTONS)).any():
        _refuse_key_codes(observer.devices[BUTTONS].places, places)
    if (pointed := scored & (asked.device == POINTER)).any():
        notes += _pointer_notes(observer, pointed, places)
    kinds = {
        "auditory reports": scored & ~asked.of_light & ~asked.unity,
        "visual reports": scored & asked.of_light,
        "unity reports": scored & asked.unity,
    }
    kinds = {name: rows for name, rows in kinds.items() if rows.any()}
    for name, rows in kinds.items():
        if len(kinds) == 1 or rows.sum() >= _ENOUGH:
            notes += _trend_notes(observer, name, np.where(rows, weights, 0))
    return notes


def _refuse_key_codes(values: np.ndarray, places: np.ndarray) -> None:
    """Key codes are whole numbers that count up beside 0, or that lie wholly beyond the stimuli."""
    counted = values[0] >= 0 and (np.diff(values) == 1).all() and _is_round_zero(places)
    borders = (values[1:] + values[:-1]) / 2
    beyond = borders.min() > places.max() + np.ptp(places) / 2 and np.ptp(places) > 0
    if not (values % 1).any() and ((counted and places.min() < 0) or beyond):
        raise InputError(
            f"The responses {', '.join(map(text, values))} look like key codes, since the stimuli "
            f"lie from {places.min():.4g} to {places.max():.4g}. Translate each code to its "
            "button's place with --map, and list those places in --buttons. For left and right, "
            "the places are -1 and 1."
        )


def _pointer_notes(observer: "PlaceObserver", rows: np.ndarray, places: np.ndarray) -> list[str]:
    response, notes = observer.rows.response, []
    values, (lower, upper) = np.unique(response[rows]), span(places)
    if 1 < len(values) <= _FEW_VALUES and rows.sum() >= _ENOUGH:
        _refuse_key_codes(values, places)
        notes.append(
            f"The continuous reports take only {len(values)} values. If they are buttons, give "
            "their places with --buttons."
        )
    low, median, high = np.quantile(response[rows], [0.25, 0.5, 0.75])
    if abs(median - (lower + upper) / 2) > 2 * (upper - lower) and not low <= upper <= high:
        raise InputError(
            f"The reports lie round {median:.4g}, and the stimuli from {lower:.4g} to {upper:.4g}. "
            "Give both in the same units and from the same origin."
        )
    reach = _WILD * max((upper - lower) / 2, high - low)
    wild = rows & (np.abs(response - (lower + upper) / 2) > reach)
    if observer.is_off("lapse") or observer.model.is_closed_loop:
        problem = "is far from every stimulus, and would decide the fit. If it marks a missed trial"
        refuse(observer.rows.table, wild, "response", f"{problem}, leave it empty or use --miss")
    if wild.any():
        notes.append(
            f"Reports far from every stimulus, such as {response[wild][0]:g}, count as lapses "
            f"({wild.sum():,} in all). If they mark missed trials, name them with --miss."
        )
    return notes


def _trend_notes(observer: "PlaceObserver", kind: str, weights: np.ndarray) -> list[str]:
    """A place may follow either cue, and "same" must fall as the cues move apart."""
    cues, unity = [observer.rows.numbers(cue) for cue in CUES], kind.startswith("unity")
    causes = [-np.abs(cues[0] - cues[1])] if unity else cues
    trends = np.array([trend_of(each, observer.rows.response, weights) for each in causes])
    if np.isnan(trends).all():
        return []
    highest, lowest = np.nanmax(trends), np.nanmin(trends)
    trend = lowest if -lowest > max(highest, 0) + CLEAR_TREND * (highest > ANY_TREND) else highest
    if unity:
        flat = 'The unity reports do not clearly say "same" more often as the cues come closer.'
        falling = 'The unity reports say "same" more often as the cues move apart'
        advice = '1 must mean "same". Swap the codes with --map'
    else:
        flat = f"The {kind} do not clearly rise with the stimuli."
        falling = f"The {kind} fall as the stimuli rise"
        advice = "a larger response must mean a larger stimulus. Recode them, or negate the stimuli"
    backwards = f"{falling}, so the coding looks reversed: {advice}."
    if trend < -CLEAR_TREND:
        raise InputError(backwards)
    return [backwards] if trend < -ANY_TREND else [flat] * bool(trend < ANY_TREND)
