"""Figures. Each function draws on the given axes, or on new ones, and returns them."""

__all__: list[str] = []
