"""The limit to a design's size."""

from dynobs.errors import InputError

MOST_ROWS = 20_000_000


def check_size(rows: float) -> None:
    """Refuse a table too large to hold, before making it."""
    if rows > MOST_ROWS:
        raise InputError(
            f"This design would have about {rows:,.0f} rows, and the limit is {MOST_ROWS:,}. "
            "Ask for fewer subjects or trials."
        )
