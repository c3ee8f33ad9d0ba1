"""What must and must not change a fit, for every registered model."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.models import BUILT_IN
from dynobs.models.cohort import Cohort
from dynobs.parameters.constraints import bare

pytestmark = pytest.mark.filterwarnings("ignore::dynobs.FitWarning")

CHOOSING = [name for name, kind in BUILT_IN.items() if kind.two_choices]
PLACES = ["auditory", "visual", "visual_sd", "response"]
# These take 0 as the border between the two responses, or as the middle of space.
ORIGIN_FREE = ["sdt", "glm", "static-glm", "dynamic-glm"]


@cache
def case(name, subject=1):
    model = dynobs.model(name)
    design = "context-test" if model.two_choices else "jumps"
    table = dynobs.design(design, trials=600 if model.two_choices else 150, seed=subject)
    table = table.assign(subject=subject)
    params = model.example(table) | {"lapse": 0.03}
    return model, model.simulate(table, params, seed=subject), params


def likelihood_of(model, table):
    return model.with_data_defaults(table).likelihood(table)


def over_the_prior(model, table, flipped=()):
    """Log-likelihoods at fixed quantiles of the default priors.

    If these agree for two tables, so do their posteriors, whatever the parameters' units.
    """
    likelihood = likelihood_of(model, table)
    space = likelihood.space
    quantiles = np.random.default_rng(0).uniform(0.2, 0.8, (8, len(space.names)))
    is_flipped = np.isin([bare(name) for name in space.names], flipped)
    return likelihood.total(space.quantiles(np.where(is_flipped, 1 - quantiles, quantiles)))


def assert_alike(found, expected):
    assert np.isfinite(expected).sum() >= 4
    np.testing.assert_allclose(found, expected, rtol=2e-5)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("unit", [1e-3, 40.0])
def test_the_units_change_no_posterior(name, unit):
    model, table, _ = case(name)
    columns = ["stimulus"] if model.two_choices else PLACES
    scaled = table.assign(**{column: unit * table[column] for column in columns})
    buttons = {} if model.two_choices else {"buttons": unit * np.arange(-10, 11, 5)}
    expected = over_the_prior(model, table)
    assert_alike(over_the_prior(model.with_options(**buttons), scaled), expected)


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_side_changes_no_posterior(name):
    model, table, _ = case(name)
    signed = (
        ["stimulus", "context", "cue"] if model.two_choices else ["auditory", "visual", "response"]
    )
    mirrored = table.assign(**{column: -table[column] for column in signed})
    if model.two_choices:
        mirrored = mirrored.assign(response=1 - table["response"], category=1 - table["category"])
    if name == "ideal-observer":  # its contexts must be the same ones
        model = model.with_options(category_probabilities=[0.3, 0.5, 0.7])
    found = over_the_prior(model, mirrored, ("bias", "intercept"))
    assert_alike(found, over_the_prior(model, table))


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("origin", [45, -90])
def test_another_origin_changes_nothing_or_is_refused(name, origin):
    model, table, _ = case(name)
    columns = ["stimulus"] if model.two_choices else ["auditory", "visual", "response"]
    moved = table.assign(**{column: table[column] + origin for column in columns})
    if name in ORIGIN_FREE:
        before, after = (dynobs.fit(model, each, "ml") for each in (table, moved))
        np.testing.assert_allclose(after.predict(), before.predict(), atol=2e-3)
    elif name != "drifting-glm":
        buttons = {} if model.two_choices else {"buttons": origin + np.arange(-10, 11, 5)}
        with pytest.raises(dynobs.InputError, match="--zero"):
            dynobs.fit(model.with_options(**buttons), moved, "ml")


@pytest.mark.parametrize("name", BUILT_IN)
def test_row_order_coding_and_other_subjects_change_nothing(name):
    model, table, params = case(name)
    expected = model.log_likelihood(table, params)
    shuffled = table.sample(frac=1, random_state=0)
    np.testing.assert_allclose(model.log_likelihood(shuffled, params), expected[shuffled.index])
    renumbered = table.assign(trial=3 * table["trial"] + 7, note="unused")
    np.testing.assert_allclose(model.log_likelihood(renumbered, params), expected)
    if model.two_choices:
        signed = table.assign(
            response=2 * table["response"] - 1, category=2 * table["category"] - 1
        )
        np.testing.assert_allclose(model.log_likelihood(signed, params), expected)
    # What the observer knows of the task comes from the whole table, and then stays as it is.
    model, both = model.with_data_defaults(table), pd.concat([case(name, 2)[1], table])
    np.testing.assert_allclose(model.log_likelihood(both, params)[-len(table) :], expected)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_parameter_takes_a_formula_and_the_gradient_is_exact(name):
    model, table, _ = case(name)
    table = table.assign(pupil=np.random.default_rng(0).normal(0, 0.3, len(table)))
    off = [record.name for record in model.declare(None) if record.off]
    freed = model.with_options(free=off)
    names = dict.fromkeys(bare(each) for each in freed.space(table).names)
    likelihood = likelihood_of(freed.with_options(formulas=dict.fromkeys(names, "pupil")), table)
    space = likelihood.space
    assert {f"{name}:pupil" for name in names} <= set(space.names)
    values = space.quantiles(np.random.default_rng(1).uniform(0.42, 0.58, (1, len(space.names))))
    steps = np.diag(np.ptp(space.quantiles([0.4999, 0.5001]), axis=0))
    expected = (likelihood.total(values + steps) - likelihood.total(values - steps)) / 2
    total, gradient = likelihood.gradient(values[0])
    assert total == pytest.approx(likelihood.total(values)[0], rel=1e-7)
    assert (expected != 0).all()
    np.testing.assert_allclose(steps @ gradient, expected, rtol=2e-3, atol=2e-6)


@pytest.mark.parametrize("name", BUILT_IN)
def test_subjects_score_the_same_together_as_alone(name):
    model, tables = case(name)[0], [case(name, subject)[1] for subject in (1, 2, 1)]
    tables[2] = tables[2][:90].assign(response=lambda own: own["response"].mask(own.index < 9))
    likelihoods = [likelihood_of(model, table) for table in tables]
    rng = np.random.default_rng(0)
    values = [
        k.space.quantiles(rng.uniform(0.3, 0.7, (19, len(k.space.names)))) for k in likelihoods
    ]
    alone = np.transpose([each.total(own) for each, own in zip(likelihoods, values, strict=True)])
    np.testing.assert_allclose(Cohort(likelihoods).totals(np.hstack(values)), alone, rtol=1e-9)


@pytest.mark.parametrize("name", BUILT_IN)
def test_one_parameter_set_scores_as_it_does_in_a_batch(name):
    likelihood = likelihood_of(*case(name)[:2])
    values = likelihood.space.quantiles([0.45, 0.6])
    alone, together = (likelihood.pointwise(each)[:, 0] for each in (values[:1], values))
    np.testing.assert_allclose(alone, together, rtol=1e-7, atol=1e-9)
