"""Orientation discrimination under switching, cued contexts (Charlton et al. 2023)."""

from collections.abc import Callable, Sequence

import numpy as np

from dynobs.checks import real_number, whole_number
from dynobs.errors import InputError
from dynobs.trials import text

STEPS = np.arange(-3, 4)  # the stimulus levels, in steps from vertical
TRAINING_HAZARD, TEST_HAZARD = 0.063, 0.425
_STEEPEST = 0.5 + 2 / 7  # the p_aligned at which the ramp reaches 0


def stimulus_distributions(context: np.ndarray, p_aligned: float = 0.7) -> np.ndarray:
    """A ramp over the seven levels for each context C: p(k | C) = 1/7 + C·k·(p_aligned − ½)/6."""
    slope = (real_number("p_aligned", p_aligned, 0.5, _STEEPEST) - 0.5) / 6
    return 1 / len(STEPS) + np.outer(context, STEPS) * slope


def _phase(
    phase: str, usual_hazard: float, usual_trials: int, description: str
) -> Callable[..., list[dict[str, np.ndarray]]]:
    def design(
        study: np.random.Generator,
        subjects: Sequence[np.random.Generator],
        trials: int = usual_trials,
        *,
        hazard: float = usual_hazard,
        cue_validity: float = 1.0,
        contexts: int = 3,
        contrasts: Sequence[str] = ("low", "high"),
        contrast_block: int = 1,
        step: float = 2.5,
        p_aligned: float = 0.7,
        sessions: int = 1,
    ) -> list[dict[str, np.ndarray]]:
        hazard = real_number("hazard", hazard, 0, 1)
        miscue = 1 - real_number("cue_validity", cue_validity, 0, 1)
        n_contexts = whole_number("contexts", contexts, 2, 21)
        signs = np.linspace(-1, 1, n_contexts).round(6) + 0.0
        signs = signs.astype(int) if n_contexts <= 3 else signs
        table = stimulus_distributions(signs, p_aligned)
        levels = STEPS * real_number("step", step, 1e-9)
        names = _contrast_names(contrasts)
        block = np.arange(trials) // whole_number("contrast_block", contrast_block, 1, 10**9)
        session = np.arange(trials) * whole_number("sessions", sessions, 1, trials) // trials
        session_names = np.array([f"{phase}-{index + 1}" for index in range(sessions)], object)

        def subject(rng: np.random.Generator) -> dict[str, np.ndarray]:
            moves = _moves(rng, trials, hazard, n_contexts)
            starts = np.diff(session, prepend=-1) > 0
            moves[starts] = rng.integers(n_contexts, size=sessions)
            context = moves.cumsum() % n_contexts
            below = table.cumsum(axis=1)[context, :-1] <= rng.random((trials, 1))
            stimulus = levels[below.sum(axis=1)]
            coin = rng.integers(2, size=trials)
            return {
                "session": session_names[session],
                "phase": np.full(trials, phase, object),
                "context": signs[context],
                "cue": signs[(context + _moves(rng, trials, miscue, n_contexts)) % n_contexts],
                "contrast": names[rng.integers(len(names), size=trials)[block]],
                "stimulus": stimulus,
                "category": np.where(stimulus == 0, coin, stimulus > 0),
            }

        return [subject(rng) for rng in subjects]

    design.__doc__ = description
    return design


def _moves(rng: np.random.Generator, n: int, chance: float, n_contexts: int) -> np.ndarray:
    """Steps round the contexts: with this chance to any other one, and else none."""
    return (rng.random(n) < chance) * rng.integers(1, n_contexts, n)


def _contrast_names(contrasts: object) -> np.ndarray:
    listed = contrasts if isinstance(contrasts, list | tuple) else [contrasts]
    names = [text(each) for each in listed]
    if not names or len(set(names)) < len(names):
        raise InputError(f"contrasts must list different names, not {contrasts!r}.")
    return np.array(names, object)


training = _phase(
    "training", TRAINING_HAZARD, 2000, "Orientations from cued contexts that seldom switch."
)
test = _phase("test", TEST_HAZARD, 4120, "Orientations from cued contexts that often switch.")
