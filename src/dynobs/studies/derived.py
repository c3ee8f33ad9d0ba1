"""The general report of a fit, joined with the tables that the papers derive from a fit."""

from collections.abc import Mapping, Sequence

from dynobs.inference import Fit
from dynobs.studies.fit_report.report import draft_report
from dynobs.studies.psychometric import has_thresholds, thresholds
from dynobs.studies.results import Results
from dynobs.studies.stacking import joined


def fit_results(
    fits: Sequence[Fit],
    simulated: bool = False,
    criterion: str | None = None,
    level: float = 0.95,
    families: Mapping[str, Sequence[str]] | None = None,
    contrasts: Sequence[Sequence[str]] = (),
    threshold_at: Sequence[float] = (),
) -> Results:
    """The tables that `dynobs fit` writes, its figures, its page and its verdict.

    `fits` are of the same trials, and `simulated` marks the page as such. `criterion` and
    `families` are those of `dynobs.compare`, and `level` is that of the intervals. `contrasts`
    has a list of expressions for each fit, and `threshold_at` the proportions for `thresholds`.

    >>> Path("report.html").write_text(fit_results([fit, rival]).page.html(), "utf-8")
    """
    draft = draft_report(fits, simulated, criterion, level, families, contrasts)
    if threshold_at:
        curves = (fit for fit in fits if has_thresholds(fit.model))
        draft.tables["thresholds"] = joined(
            [thresholds(k, threshold_at, level=level) for k in curves]
        )
        draft.page.section("Thresholds")
        draft.show("thresholds")
    for fit in fits:
        if fit.model.two_choices and {"context", "p_positive"} & {*fit.trials}:
            from dynobs.studies.charlton import derived_page, derived_tables

            tables = derived_tables(fit, level)
            draft.page.extend(derived_page(tables))
            for name, table in tables.items():
                draft.tables[name] = joined([draft.tables.get(name, table.iloc[:0]), table])
    return draft.results(str(draft.page.verdict))
