"""Whole studies. Each returns `Results`: tables, figures, a report and a verdict."""

from typing import TYPE_CHECKING

from dynobs.lazy import lazy_names

if TYPE_CHECKING:
    from dynobs.studies.derived import fit_results
    from dynobs.studies.results import Results
    from dynobs.studies.simulation.power import power
    from dynobs.studies.simulation.recovery import recover
    from dynobs.studies.simulation.search import search_design

__all__ = ["Results", "fit_results", "power", "recover", "search_design"]

_HOMES = {
    "derived": ("fit_results",),
    "results": ("Results",),
    "simulation.power": ("power",),
    "simulation.recovery": ("recover",),
    "simulation.search": ("search_design",),
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES, ("analyze", "beierholm", "charlton"))
