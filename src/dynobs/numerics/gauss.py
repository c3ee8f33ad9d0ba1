"""Quadrature on (0, 1) with as many nodes as an integrand needs, for a relative error near 1e-8.

The counts were chosen against far finer rules. An integrand that *fades* to nothing at both ends
takes the midpoint rule, whose error then falls exponentially. Others take Gauss–Legendre panels.
"""

import numpy as np

from dynobs.numerics.compiling import inline
from dynobs.numerics.lanes import Lanes, any_lane

_PANEL = 32  # nodes
_MOST_NODES = 32 * _PANEL


def _rules() -> np.ndarray:
    """Row n has the places and the weights of the rule with 2n nodes."""
    table = np.zeros((_PANEL // 2 + 1, _PANEL, 2))
    for half in range(1, len(table)):
        places, weights = np.polynomial.legendre.leggauss(2 * half)
        table[half, : 2 * half] = np.c_[places + 1, weights] / 2
    return table


_RULES = _rules()


@inline
def fewest_nodes(width: Lanes, fades: bool) -> int:
    """For the widest lane's interval, measured in widths of the integrand's narrowest feature."""
    needed, count = width if fades else 3.5 + 1.5 * width, 4
    while count < _MOST_NODES and any_lane(needed > count):
        count += 2 if count < _PANEL else count // 8 if fades else _PANEL
    return count


@inline
def node_of(node: int, count: int, fades: bool) -> tuple[float, float]:
    """A node's place and its weight."""
    if fades:
        return (node + 0.5) * (1 / count), 1 / count
    rule, share = _RULES[min(count, _PANEL) // 2, node % _PANEL], min(_PANEL / count, 1.0)
    return (node // _PANEL + rule[0]) * share, rule[1] * share
