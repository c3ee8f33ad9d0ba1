"""Counts and lists, as messages and reports put them."""

from collections.abc import Iterable


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def some(names: Iterable[object], most: int = 12) -> str:
    """A list for a message, cut short if it is long."""
    shown = [str(name)[:60] for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
