"""Our names for columns, and the names that labs and their programs give them."""

import re
from collections.abc import Hashable, Iterable
from functools import lru_cache

from dynobs.errors import InputError

LABELS = ("subject", "session")
STIMULI = ("stimulus", "auditory", "visual")
MEASURES = (
    *("response", *STIMULI, "visual_sd", "n_dots", "visual_level", "auditory_level", "report"),
    *("context", "contrast", "cue", "category", "category_mean", "category_sd"),
)
OURS = (*LABELS, "trial", "time", *MEASURES)
FILE_PART = "file_part"  # the reader's name for the piece of a file that a row is from
COUNTED = "counted_row"  # marks trials that were made from counts, and so have no order

_ID = "(p?id|nr|no|num|number|name|code|idx|initials)?"
# Names that surely mean the subject, best first: the lab's own, Gorilla's, Prolific's and MTurk's.
SUBJECT_NAMES = (
    f"(subject|subj|sub|participant|observer){_ID}",
    "participantprivateid",
    "participantpublicid",
    f"(url)?prolific(participant)?{_ID}",
    "(mturk)?workerid",
)
_SUBJECT = re.compile("|".join(SUBJECT_NAMES))
# Names that mean the subject in some labs, and a stimulus or a block in others.
PERHAPS_SUBJECT = (
    f"(ppt?|pp?n|vpn?|person|user|patient|animal|mouse|rat|monkey|file|sona){_ID}"
    "|[psu]?id|name|initials|runid|(jatos)?(study)?resultid|table"
)
TRIAL_COUNTER = "trial(n|nr|no|num|number|index|idx|count|counter)"
SESSION_PART = "(sess|day|date|block|run|phase|visit).*|part"


@lru_cache(maxsize=4096)
def key(name: Hashable) -> str:
    """A name without its case and spacing: `Visual SD` is `visual_sd`."""
    return re.sub(r"[\s_-]+|#\d+$", "", str(name).casefold())


def named_like(pattern: str, names: Iterable[str]) -> list[str]:
    """The names whose keys match a pattern."""
    return [name for name in names if re.fullmatch(pattern, key(name))]


def known_among(names: Iterable[str], wanted: Iterable[str]) -> list[str]:
    """Those of the names that are wanted, or that mean the subject."""
    keys = {*map(key, wanted)}
    return [name for name in names if key(name) in keys or _SUBJECT.fullmatch(key(name))]


def stands_for(ours: str, names: Iterable[str]) -> str | None:
    """Which of `names` is our column, if any. Two that fit equally well are refused."""
    names = list(names)
    for pattern in (key(ours), *(SUBJECT_NAMES if ours == "subject" else ())):
        fits = named_like(pattern, names)
        if len(fits) > 1:
            raise InputError(
                f"The columns {fits[0]!r} and {fits[1]!r} both fit {ours!r}. Choose one, as in "
                f"--column '{ours}={fits[1]}' (in Python, rename it)."
            )
        if fits:
            return fits[0]
    return None
