"""Why a claim fails, as far as that is known."""

from collections.abc import Iterable
from dataclasses import replace

from dynobs.studies.claims import Claim

QUICK = "A quick run has too few subjects and trials to judge this."
OTHER_DATA = "These subjects or stimuli differ from the paper's."
OTHER_WALK = "The paper's walks are not printed, and ours are other draws of the same process."
CURVATURE = (
    "Eq. 2 is biased where the SD is not a sinusoid: the change from the previous bin picks up the "
    "weight's curvature. A centred change does not (table control_noise_tests_centred)."
)
PRECISIONS = (
    "Eq. 11 averages 1/s², which overstates the precision by (n − 1)/(n − 3): twofold for five "
    "dots. Averaging s² instead gives errors of 13.5% and 22.5%, and a best γ of 0.55 and 0.70."
)

# By the claim's first words.
REASONS = {
    "The halves of the slow walk": OTHER_WALK,
    "The halves of the fast walk": (
        f"{OTHER_WALK} The learner's noise-free predictions do have the interaction, so this is a "
        "matter of power."
    ),
    "The sequences' spectra": OTHER_WALK,
    "Responses are as predictable": (
        f"{OTHER_WALK} A walk that stays long at a low SD makes responses more predictable."
    ),
    "The asymmetry is the same": (
        "The learner's gap between the halves does vary over bins (from 0.02 to 0.11 in its "
        "noise-free predictions), so the paper's null is a matter of power."
    ),
    "The previous cloud's place": (
        "No learner has such a pull: it is a trait of people that the models leave out."
    ),
    "That pull does not follow": (
        "Chance: by symmetry the learners have no pull in any bin. Up to one run in twenty fails."
    ),
    "The weight follows a jump": (
        "Too little power. The learner's weight steps by 0.12, and with about 15 trials a frame "
        "the standard error is as large."
    ),
    "The Bayesian and the exponential learner cannot": (
        "Every simulated subject is exactly a Bayesian learner, and that is enough to tell the "
        "two apart. People need follow neither exactly."
    ),
    "Control: the instantaneous learner shows no effect": CURVATURE,
    "Control: the static observer shows no effect": CURVATURE,
    "With five dots": (
        "One subject barely constrains κ here: the median of 12 fits is uncertain by a factor of "
        "two or more."
    ),
    "An exponential fit": (
        "The best exponential fit to noise-free responses has γ = 0.71, as printed, but p_common = "
        "0.71. We could not find why the paper's is lower."
    ),
    "The Bayesian learner fits its own": (
        "With exact likelihoods the expected advantage is only 0.2 and 0.3. The paper's sampled "
        "likelihood is noisier than that, and its exponential fits may have missed their maximum."
    ),
    "The median error in the variance is the paper's: exponential": PRECISIONS,
    "The most accurate γ": PRECISIONS,
    "Memory makes the estimate": PRECISIONS,
    "The instantaneous learner's error": (
        "The printed figures are medians: those match, and the χ² distribution of a sample "
        "variance has a larger mean error."
    ),
}


def explained(claims: Iterable[Claim], quick: bool, simulated: bool) -> list[Claim]:
    """The claims with their reasons, which were found for the simulations at full size."""

    def reason(claim: Claim) -> str:
        if not simulated:
            return OTHER_DATA
        known = "".join(words for start, words in REASONS.items() if claim.claim.startswith(start))
        return QUICK + (known and f" At full size: {known}") if quick else known

    return [replace(claim, reason=reason(claim)) for claim in claims]
