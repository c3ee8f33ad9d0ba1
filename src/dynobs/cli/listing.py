"""`dynobs models`."""

from typing import Any

from dynobs.cli import console


def models(name: str | None = None, /) -> None:
    """List the models and the designs, or describe one model.

    Parameters
    ----------
    name
        A model, to see its columns, options and parameters.
    """
    import pandas as pd

    from dynobs.designs import describe_designs
    from dynobs.models import BUILT_IN, model

    if name is None:
        rows = [
            (
                each.name,
                each.description,
                ", ".join(r.name for r in each.declare(None) if not r.off),
            )
            for each in map(model, BUILT_IN)
        ]
        console.show("Models", pd.DataFrame(rows, columns=["model", "what it is", "parameters"]))
        console.show("Designs", describe_designs())
        return
    chosen = model(name)
    console.say(f"{chosen.name}: {chosen.description}")
    console.say(f"Columns: {', '.join([*chosen.columns, 'response'])}")
    console.say(
        f"Optional columns: {', '.join([*chosen.optional_columns, 'subject, session, trial'])}"
    )
    console.say(f"Options: {', '.join(chosen.option_names()) or 'none'}")
    records = [
        (each.name, each.meaning, each.unit, _prior(each), ", ".join(each.by))
        for each in chosen.declare(None)
    ]
    table = pd.DataFrame(records, columns=["parameter", "meaning", "unit", "prior", "varies by"])
    console.show("Parameters, with the priors for stimuli whose root mean square is 1", table)


def _prior(record: Any) -> str:
    prior = f"{record.prior:.3g}"
    return f"off at {record.neutral:g}; with --free, {prior}" if record.off else prior
