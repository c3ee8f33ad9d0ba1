import math
import runpy
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest

import dynobs

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_learner.py"
LOCATING = {"sigma_auditory": 6, "p_common": 0.7, "sigma_prior": 9, "lapse": 0.02, "gamma": 0.4}
CHOOSING = {"sigma": 4, "learning_rate": 0.2, "prior_weight": 0.6, "lapse": 0.02}
CELL = """
import numpy as np
POWER = 2.0
SCALES = np.array([1.0])
def seen(sd):
    return SCALES[0] / sd**POWER
def init(visual_sd):
    return seen(visual_sd)
def step(last, visual_sd, gamma):
    now = (1 - gamma) * seen(visual_sd) + gamma * last
    return now, now
"""


def notebook(cell, scope=None):
    """Run a cell that has no source file."""
    scope = {"__name__": "__main__"} if scope is None else scope
    exec(compile(cell, "<cell>", "exec"), scope)
    return scope


def learner(scope, **options):
    functions = scope["init"], scope["step"]
    return dynobs.reliability_learner("mine", *functions, {"gamma": (0, 1)}, **options)


@pytest.fixture(scope="module")
def trials():
    design = dynobs.design("sinusoid", subjects=2, trials=200, seed=1)
    design["session"] = design["trial"] > 120
    return dynobs.model("exponential-learner").simulate(design, LOCATING, seed=1)


def variances(model, trials):
    return model.beliefs(trials, LOCATING)["visual_variance"].to_numpy()


@pytest.mark.parametrize("options", [{}, {"vary": {"gamma": "session"}}, {"fixed": {"gamma": 0.4}}])
def test_a_rewritten_exponential_learner_is_the_built_in_one(trials, options):
    params = LOCATING | ({"gamma[True]": 0.8} if "vary" in options else {})
    ours = learner(notebook(CELL)).with_options(**options)
    theirs = dynobs.model("exponential-learner", **options)
    assert ours.log_likelihood(trials, params) == pytest.approx(
        theirs.log_likelihood(trials, params)
    )
    assert ours.simulate(trials, params, seed=2).equals(theirs.simulate(trials, params, seed=2))


def test_a_rewritten_exponential_prior_is_the_built_in_one():
    def step(average, category, learning_rate, prior_weight):
        belief = prior_weight * average + (1 - prior_weight) / 2
        known = not math.isnan(category)
        return average + learning_rate * (category - average) if known else average, belief

    ranges = {"learning_rate": (0, 1), "prior_weight": (0, 1)}
    ours = dynobs.context_learner("mine", lambda: 0.5, step, ranges, fixed={"bias": 0})
    design = dynobs.design("context-training", trials=300, seed=1).drop(columns="contrast")
    design["category"] = (2.0 * design["category"] - 1).mask(design["trial"] % 7 == 0)
    expected = dynobs.model("exponential-prior").predict(design, CHOOSING)
    pd.testing.assert_frame_equal(ours.predict(design, CHOOSING), expected)
    assert dynobs.check_model(ours)["passed"].all()


def test_edits_reach_the_model_and_its_digest_but_not_a_finished_fit(trials):
    scope = notebook(CELL)
    model = learner(scope)
    fit = dynobs.fit(model, trials, seed=1, draws=50, min_ess=0, max_r_hat=2)
    first, fitted, digests = variances(model, trials), fit.beliefs(), [model.code_digest()]
    assert learner(notebook("\n\n" + CELL)).code_digest() == digests[0]

    scope["SCALES"][0] = 4.0
    assert variances(model, trials) == pytest.approx(first / 4)
    digests.append(model.code_digest())
    notebook("def seen(sd):\n    return 1 / POWER", scope)
    assert variances(model, trials) == pytest.approx(2)
    digests.append(model.code_digest())
    scope["POWER"] = 3.0
    digests.append(model.code_digest())
    narrower = {"gamma": (0, 0.5)}
    digests.append(
        dynobs.reliability_learner("mine", scope["init"], scope["step"], narrower).code_digest()
    )

    assert len(set(digests)) == len(digests)
    assert fit.beliefs().equals(fitted)
    assert fit.model.code_digest() == digests[0]


def test_a_file_with_a_neighbouring_module_is_fitted_by_a_worker_that_has_neither(trials, tmp_path):
    (tmp_path / "lab_tools.py").write_text(
        "import numba\nONE = 1.0\n@numba.njit\ndef seen(sd):\n    return ONE / sd**2\n"
    )
    (tmp_path / "mine.py").write_text(
        "import dynobs, lab_tools\n"
        + CELL.replace("SCALES[0] / sd**POWER", "lab_tools.seen(sd)")
        + "mine = dynobs.reliability_learner('mine', init, step, {'gamma': (0, 1)},\n"
        "    fixed={'lapse': 0.02})\n"
    )
    model = dynobs.model(f"{tmp_path}/mine.py:mine", fixed={"p_common": 0.7}).with_data_defaults(
        trials
    )
    assert model.options["fixed"] == {"lapse": 0.02, "p_common": 0.7}
    expected = dynobs.model("exponential-learner").log_likelihood(trials, LOCATING)
    assert model.log_likelihood(trials, LOCATING) == pytest.approx(expected)
    brief = {"hierarchical": True, "seed": 1, "draws": 40, "min_ess": 0, "max_r_hat": 100}
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, **local) as cluster, cluster.get_client() as client:
        remote = dynobs.fit(model, trials, client=client, **brief)
        assert client.submit(model.code_digest).result() == model.code_digest()
    assert remote.summary().equals(dynobs.fit(model, trials, **brief).summary())


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (None, ":m", "There is no file"),
        ("x = (", ":m", "line 1.* is not valid Python"),
        ("\nx = 1 / 0", ":m", "line 2: x = 1 / 0. raised ZeroDivisionError"),
        ("import dynobs\nmine = dynobs.model('sdt')", ":mien", "Did you mean 'mine'"),
        ("import dynobs\nmine = dynobs.model('sdt')", "", "Choose from: mine"),
    ],
)
def test_a_bad_file_gets_one_message(tmp_path, source, name, message):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(dynobs.InputError, match=message):
        dynobs.model(f"{tmp_path}/mine.py{name}")


STEP = "def step(last, visual_sd, gamma):\n    "
MISTAKES = [
    ("def step(last, visual_sd, gama):\n    return last, last", "gamma is declared.*mean gama"),
    ("def step(last, visual_SD, gamma):\n    return last, last", "visual_SD.*mean visual_sd"),
    ("def step(visual_sd, gamma):\n    return 1.0, 1.0", "state as its first"),
    ("def step(last, gamma, **row):\n    return last, last", "name each argument"),
    ("def step(last, gamma, response):\n    return last, last", "takes response"),
    (STEP + "return last, lats", r"step \(<cell>, line 2\) raised NameError"),
    (STEP + "return last", r"must return \(state, dot_precision\).*returned a number"),
    (STEP + "return (last, last), last", r"received a number.*returned \(a number, a number\)"),
    (STEP + "return last, np.ones(3)[int(visual_sd)]", "line 2. raised IndexError.*row"),
    (STEP + "return last, gamma - 0.4", "value 0 on the subject's row 1 with .*gamma=0.4"),
    (STEP + "return last, np.sqrt(15 - visual_sd)", "value nan on the subject's row"),
    (STEP + "return last, 1 + np.random.random()", "no random numbers"),
    (
        "from scipy import stats\ndef seen(sd):\n    x = 1.0\n    return stats.norm.cdf(sd)",
        r"Numba cannot compile seen \(<cell>, line 4\)",
    ),
    ("SCALES = {0: 1.0}", r"Numba cannot compile seen \(<cell>, line 6\).*SCALES"),
]


@pytest.mark.parametrize(("cell", "message"), MISTAKES)
def test_a_mistake_gets_a_short_message_about_the_users_function(trials, cell, message):
    with pytest.raises(dynobs.InputError, match=message) as caught:
        learner(notebook(cell, notebook(CELL))).log_likelihood(trials, LOCATING)
    assert len(str(caught.value)) < 400
    assert "\n" not in str(caught.value)


def test_a_belief_that_fails_in_part_of_the_range_stops_the_fit(trials):
    model = learner(notebook(STEP + "return last, 0.6 - gamma", notebook(CELL)))
    assert np.isfinite(model.log_likelihood(trials, LOCATING)).all()
    with pytest.raises(dynobs.InputError, match=r"gave the value -0.*gamma=0\.[6-9]"):
        dynobs.fit(model, trials, method="ml")


def test_a_context_learner_may_not_use_the_feedback_before_it_answers():
    def step(average, category):
        average += 0.2 * (category - average)
        return average, average

    with pytest.raises(dynobs.InputError, match=r"looks ahead.*category"):
        model = dynobs.context_learner("peeker", lambda: 0.5, step)
        model.predict(dynobs.design("context-training", trials=50, seed=1), {"sigma": 3})


@pytest.mark.parametrize(
    ("given", "support", "median"),
    [
        ((2, 6), (2, 6), 4),
        ("lognormal(5, 1)", (0, math.inf), 5),
        ("normal(1000, 2)", (-math.inf, math.inf), 1000),
        ("scipy.expon(1, 2)", (1, math.inf), 1 + 2 * math.log(2)),
    ],
)
def test_a_parameter_is_a_range_or_a_prior(trials, given, support, median):
    scope = notebook(CELL)
    model = dynobs.reliability_learner("mine", scope["init"], scope["step"], {"gamma": given})
    (record,) = (each for each in model.declare(trials) if each.name == "gamma")
    assert record.support == support
    assert record.typical == pytest.approx(median)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("sdt", {"gamma": (0, 1)}, "no built-in"),
        ("mine", {"gamma": 0.5}, "a range such as"),
        ("mine", {"gamma": (1, 0)}, "a range such as"),
        ("mine", ["gamma"], "is a dict"),
        ("mine", {"gamma": (0, 1), "lapse": (0, 1)}, "lapse is taken"),
    ],
)
def test_bad_declarations_are_refused(name, parameters, message):
    scope = notebook(CELL)
    with pytest.raises(dynobs.InputError, match=message):
        dynobs.reliability_learner(name, scope["init"], scope["step"], parameters)


def test_a_hand_written_models_digest_follows_its_file_and_what_that_imports(tmp_path):
    source = (
        "import lab_constants\nfrom dynobs.models.discrimination.sdt import SignalDetection\n"
        "class Mine(SignalDetection):\n    def example(self, trials):\n        return {}\n"
    )

    def digest(extra, constant):
        (tmp_path / "lab_constants.py").write_text(f"VALUE = {constant}")
        (tmp_path / "mine.py").write_text(f"{source}mine = Mine()\n{extra}")
        return dynobs.model(f"{tmp_path}/mine.py:mine").code_digest()

    first = digest("", 1)
    assert digest("", 1) == first
    assert len({first, digest("X = 2", 1), digest("", 2), dynobs.model("sdt").code_digest()}) == 4
    in_notebook = notebook(source)["Mine"]()
    assert in_notebook.code_digest() != in_notebook.code_digest()


def test_the_example_is_short_and_finds_its_own_learner():
    lines = EXAMPLE.read_text().splitlines()
    assert len(lines) <= 40
    assert lines.index('if __name__ == "__main__":') - lines.index("def init(visual_sd):") <= 15
    own, rival = runpy.run_path(str(EXAMPLE), run_name="__main__")["fits"]
    assert own.scores()["waic"].sum() < rival.scores()["waic"].sum() - 10
    estimates = own.summary().groupby("parameter")["estimate"].median()
    assert estimates["rate_down"] < 0.4 < 0.7 < estimates["rate_up"]
