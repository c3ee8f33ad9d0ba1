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
    """All that the command `dynobs fit` writes.

    Parameters
    ----------
    fits
        Fits of different models to the same trials.
    simulated
        Whether to mark the report and its figures as simulated.
    criterion, families
        As in `dynobs.compare`.
    level
        The share of probability that the intervals hold.
    contrasts
        For each fit, a list of expressions for `Fit.contrast`.
    threshold_at
        The proportions for `dynobs.thresholds`.

    Returns
    -------
    Results
        The tables, figures, report and verdict.

    Examples
    --------
    >>> dynobs.studies.fit_results([fit, rival]).page.html()  # doctest: +SKIP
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
    return draft.results()
