"""The tables, the verdict and the report of one or more fits of the same trials."""

from dynobs.studies.fit_report.agreement import data_against_model
from dynobs.studies.fit_report.report import fit_results

__all__ = ["data_against_model", "fit_results"]
