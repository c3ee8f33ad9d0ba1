"""A paper's claims beside our results."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields

import pandas as pd

from dynobs.report.page import Page


@dataclass(frozen=True)
class Claim:
    """What is claimed, the paper's figure, ours, and whether ours meets the criterion.

    `reason` says why the claim fails, and is shown only if it does.
    """

    claim: str
    paper: str
    ours: str
    criterion: str
    holds: bool
    reason: str = ""


def claims_table(claims: Iterable[Claim]) -> pd.DataFrame:
    """A row for each claim."""
    columns = [column.name for column in fields(Claim)]
    table = pd.DataFrame(map(astuple, claims), columns=columns).astype({"holds": bool})
    reason = table["reason"].replace("", "The cause is not known.")
    return table.assign(reason=reason.where(~table["holds"], ""))


def claims_verdict(table: pd.DataFrame) -> str:
    """How many claims hold, in a sentence."""
    held = int(table["holds"].sum())
    if held == len(table):
        return f"All {held} claims hold."
    return f"{held} of {len(table)} claims hold. The report gives the reasons for the rest."


def add_claims(page: Page, table: pd.DataFrame) -> None:
    """Add a section with the claims that fail, and then those that hold."""
    page.section("Claims")
    held = table["holds"]
    if not held.all():
        page.table(table[~held].drop(columns="holds"), "Claims that fail", folded=False)
    if held.any():
        page.table(table[held].drop(columns=["holds", "reason"]), "Claims that hold", folded=False)
