import json
from pathlib import Path

import numpy as np
import pytest

import dynobs
from tests.parts.released_cases import CASES, table

RECORDED = json.loads(Path(__file__).with_name("released.json").read_text())


@pytest.mark.parametrize(("case", "recorded"), list(zip(CASES, RECORDED, strict=True)))
def test_log_likelihoods_are_those_of_the_first_release(case, recorded):
    name, options, kind = case
    options, trials = options | ({"fixed": {"lapse": 0}} if "glm" in name else {}), table(kind)
    likelihood = dynobs.model(name, **options).with_data_defaults(trials).likelihood(trials)
    assert likelihood.space.names == recorded["names"]
    # Localisation rests on searches and quadrature, each with its own tolerance.
    tolerance = 1e-9 if kind in ("levels", "overlapping") else 2e-5
    found = likelihood.total(np.array(recorded["values"]))
    np.testing.assert_allclose(found, recorded["totals"], rtol=tolerance)
