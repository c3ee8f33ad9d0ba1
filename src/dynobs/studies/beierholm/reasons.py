"""Why a claim fails, as far as that is known."""

from collections.abc import Iterable
from dataclasses import replace

from dynobs.studies.claims import Claim

QUICK = "A quick run has too few subjects and trials to judge this."
OTHER_DATA = "These subjects or stimuli differ from the paper's."

# By the claim's first words.
REASONS: dict[str, str] = {}


def explained(claims: Iterable[Claim], quick: bool, simulated: bool) -> list[Claim]:
    """The claims with their reasons, which were found for the simulations at full size."""

    def reason(claim: Claim) -> str:
        if not simulated:
            return OTHER_DATA
        known = (words for start, words in REASONS.items() if claim.claim.startswith(start))
        return next(known, QUICK if quick else "")

    return [replace(claim, reason=reason(claim)) for claim in claims]
