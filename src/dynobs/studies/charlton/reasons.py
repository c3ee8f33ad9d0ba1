"""Why claims fail, as far as we could find out."""

from collections.abc import Iterable
from dataclasses import replace

from dynobs.studies.charlton.subject_claims import UNTESTED
from dynobs.studies.claims import Claim

_WEAK_TEST = "Twelve subjects are few for this effect: it held in {} of 20 simulated cohorts."

# By words of the claim. These describe the simulations, and say nothing of a user's subjects.
_REASONS = {
    "noise as variances": (
        "Variances of 10 and 20 make the task far easier than the paper's. Read as SDs, the same "
        "numbers come within a point of it."
    ),
    "noise as SDs": (
        "We found no reading that gives 61.5%: it would take SDs about 7% larger. The paper does "
        "not print its stimulus distributions, and ours are a reconstruction."
    ),
    "saturates later": (
        "The order by hazard holds. The order by reliability does not: at a hazard of 0.2, "
        "concentrations of 0.025 and 0.2 saturate at nearly the same pace, and the weaker cue is "
        "slightly the faster. A weak cue leaves the pace to the hazard alone."
    ),
    "never turns negative": (
        "It holds on average over previous runs. After a long run, an observer who assumes a low "
        "hazard and a weak cue still believes in the old context on the new one's first trial."
    ),
    "recovers the bias curve": (
        "Few trials have a large S, so γ is poorly known, and the curve is not linear in it. The "
        "mean estimate is off by under 0.1°, which is small beside its spread but not nothing."
    ),
    "gives more bias in training": _WEAK_TEST.format(13),
    "gives more bias in the test phase": _WEAK_TEST.format(16),
    "grows from S = 1 to S = 10": _WEAK_TEST.format(9),
    "size of the normalised bias": (
        "With our stimuli and σ = 5°, even an observer who is sure of the context has a "
        "normalised bias of only 0.52. The people's 1.08 is beyond any ideal observer here."
    ),
    "depend on the previous response": (
        "The ideal observer has no habit of repeating itself. The people's is no part of the model."
    ),
    "depend on the previous stimulus": (
        "Chance. The ideal observer takes no notice of the previous stimulus, and this test "
        "rejected in 1 of 20 cohorts simulated with other seeds."
    ),
    "lower AIC": (
        "The paper owes the GLM's lead partly to the previous response, which the ideal observer "
        "ignores. On observers with that habit (the GLM's example), it wins in 12 of 12."
    ),
    "Trained on S ≤ 4": (
        "At an assumed hazard of 0.425 the bias grows too little for about 440 held-out trials to "
        "show it, so the count is close to a toss of coins."
    ),
}


def explained(claims: Iterable[Claim], quick: bool, simulated: bool) -> list[Claim]:
    """The claims, each with the reason to show if it fails."""
    return [replace(claim, reason=_reason(claim, quick, simulated)) for claim in claims]


def _reason(claim: Claim, quick: bool, simulated: bool) -> str:
    if claim.ours == UNTESTED:
        return "The table lacks the phases, cue conditions, contrasts or fits that this needs."
    if not simulated:
        return "These subjects do not meet the criterion."
    known = (reason for words, reason in _REASONS.items() if words in claim.claim)
    return next(known, "A quick run is too small to judge this." if quick else "")
