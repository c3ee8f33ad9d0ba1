"""The papers' experiments as trial tables that have no responses yet."""

from dynobs.designs.registry import DESIGNS, describe_designs, design, design_settings

__all__ = ["DESIGNS", "describe_designs", "design", "design_settings"]
