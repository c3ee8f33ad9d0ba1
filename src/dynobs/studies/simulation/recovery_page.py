"""The verdict and the report of a recovery study."""

from dynobs.report.page import Page
from dynobs.studies.results import Results


def recovery_results(scenario, replicates, tables, figures):
    failed = len(tables["failures"].drop_duplicates(["model", "set", "replicate"]))
    verdict = f"Simulated {scenario.count(replicates):,} subjects, of which {failed:,} failed."
    page = Page("Recovery", verdict, simulated=True)
    for name, table in tables.items():
        page.table(table, name)
    return Results(tables, {}, page, verdict)
