import itertools

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import optimize, stats
from statsmodels.stats.anova import AnovaRM

from dynobs import InputError, analysis
from tests.analysis.linear_observer import observed


def cells(subjects, **levels):
    """Values whose variance grows along the cells, so that sphericity fails."""
    index = itertools.product(range(subjects), *map(range, levels.values()))
    table = pd.DataFrame(index, columns=["subject", *levels])
    scale = 1 + table[list(levels)[-1]] ** 2
    return table.assign(y=np.random.default_rng(0).normal(0.2, 1, len(table)) * scale)


def test_three_way_f_matches_statsmodels():
    table = cells(18, a=3, b=2, c=7).sample(frac=1, random_state=0)
    ours = analysis.repeated_measures_anova(table, "y", ["a", "b", "c"])
    theirs = AnovaRM(table, "y", "subject", ["a", "b", "c"]).fit().anova_table
    assert ours.effect.str.replace(" × ", ":").tolist() == theirs.index.tolist()
    assert np.allclose(ours.F, theirs["F Value"])
    assert np.allclose(ours.df1 / ours.epsilon.where(ours.corrected, 1), theirs["Num DF"])
    assert np.allclose(ours.p[~ours.corrected], theirs["Pr > F"].to_numpy()[~ours.corrected])


def test_sphericity_and_its_correction_match_pingouin():
    pingouin = pytest.importorskip("pingouin")
    table = cells(25, part=2, bin=9)
    ours = analysis.repeated_measures_anova(table, "y", ["part", "bin"]).set_index("effect")
    for effect, within in [("bin", "bin"), ("part × bin", ["part", "bin"])]:
        arguments = {"data": table, "dv": "y", "subject": "subject", "within": within}
        assert ours.epsilon[effect] == pytest.approx(pingouin.epsilon(**arguments))
        assert ours.mauchly_w[effect] == pytest.approx(pingouin.sphericity(**arguments).W)
    theirs = pingouin.rm_anova(table, "y", ["part", "bin"], "subject", effsize="np2")
    assert ours.corrected.tolist() == [False, True, True]
    assert np.allclose(ours.p, theirs.filter(like="GG").squeeze())
    assert np.allclose(ours.partial_eta_squared, theirs.np2)


def test_mauchlys_p_is_uniform_under_sphericity():
    table, rng = cells(10, a=5), np.random.default_rng(1)
    p = [
        analysis.repeated_measures_anova(table.assign(y=rng.normal(size=50)), "y", ["a"]).mauchly_p[
            0
        ]
        for _ in range(300)
    ]
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_with_too_few_subjects_for_mauchly_the_correction_is_made():
    row = analysis.repeated_measures_anova(cells(4, a=9), "y", ["a"]).iloc[0]
    assert np.isnan(row.mauchly_p) and row.corrected and row.df1 < 8


def test_empty_and_doubled_cells_are_named():
    table = cells(5, a=3)
    assert analysis.repeated_measures_anova(table[:-1], "y", ["a"]).note[0].endswith(": 4.")
    with pytest.raises(InputError, match="second value"):
        analysis.repeated_measures_anova(pd.concat([table, table[:1]]), "y", ["a"])


@pytest.mark.parametrize("name", ["sinusoid", "jumps"])
def test_memory_shows_and_its_absence_does_not(name):
    def p_values(trials):
        anova = analysis.asymmetry_anova(trials).set_index("effect")
        change = analysis.noise_tests(trials).iloc[1]
        return anova.difference["part"], change["mean"], anova.p["part"], change.p

    difference, slope, *p = p_values(observed(name, subjects=10, memory=0.4))
    assert difference > 0 > slope and max(p) < 1e-4
    assert min(p_values(observed(name, subjects=10))[2:]) > 0.01


@pytest.fixture(scope="module")
def study():
    trials = observed(subjects=5, memory=0.2, pull=0.05, noise=2)
    trials["response"] += 0.03 * trials.subject * (trials.auditory - trials.visual_nominal)
    weights = analysis.auditory_weights(trials)
    before = weights.groupby("subject").visual_sd.transform(lambda sd: np.roll(sd, 1))
    return trials, weights.assign(change=weights.visual_sd - before)


def test_equation_2_matches_statsmodels_and_scipy(study):
    trials, weights = study
    fits = [smf.ols("weight ~ visual_sd + change", w).fit() for _, w in weights.groupby("subject")]
    betas = np.array([fit.params.iloc[1:] for fit in fits])
    slopes = analysis.noise_slopes(trials, centred=False)
    tests = analysis.noise_tests(trials, centred=False)
    assert np.allclose(slopes.filter(like="beta"), betas)
    assert np.allclose(slopes.filter(like="p_"), [fit.pvalues.iloc[1:] for fit in fits], atol=0)
    assert np.allclose(tests[["t", "p"]].T, stats.ttest_1samp(betas, 0)[:2], atol=0)
    assert np.allclose(tests.cohen_d, betas.mean(0) / betas.std(0, ddof=1))


def test_a_subject_who_ignores_reliability_fails_the_inclusion_criterion(study):
    trials = study[0].copy()
    deaf = trials.subject == 3
    trials.loc[deaf, "response"] = trials.visual + np.random.default_rng(2).normal(size=len(trials))
    assert analysis.noise_slopes(trials).included.tolist() == [True, True, False, True, True]


@pytest.mark.parametrize("alike", [False, True])
def test_mixed_models_reach_the_maximum_of_the_normal_likelihood(study, alike):
    trials, weights = study
    if alike:  # the variance between subjects is then on its bound
        trials, weights = (
            pd.concat([table[table.subject == 1].assign(subject=n) for n in range(5)])
            for table in study
        )
    same = np.equal.outer(*[weights.subject.to_numpy()] * 2)

    def maximum(terms):
        x, y = np.column_stack([np.ones(100), weights[terms]]), weights.weight.to_numpy()

        def negative(ratio):
            shape = np.eye(100) + ratio * same
            inverse = np.linalg.inv(shape)
            error = y - x @ np.linalg.solve(x.T @ inverse @ x, x.T @ inverse @ y)
            return -stats.multivariate_normal.logpdf(
                error, cov=shape * (error @ inverse @ error) / 100
            )

        return -min(optimize.minimize_scalar(negative, bounds=(0, 20)).fun, negative(0))

    expected = np.array([maximum(["visual_sd"]), maximum(["visual_sd", "change"])])
    ours = analysis.noise_mixed_models(trials, centred=False)
    assert np.allclose(ours.log_likelihood, expected, atol=1e-4, rtol=0)
    assert np.allclose(ours.bic, np.array([4, 5]) * np.log(100) - 2 * expected)
    assert ours.p[1] == pytest.approx(stats.chi2.sf(2 * np.diff(expected)[0], 1), rel=1e-3)


def test_the_previous_clouds_pull_and_its_correlations(study):
    trials = study[0]
    tests = analysis.previous_location_tests(trials).set_index("term")
    assert tests["mean"].beta_previous == pytest.approx(0.05, abs=0.01)
    weights = analysis.auditory_weights(trials, previous_location=True)
    for column in ("visual_sd", "previous_sd"):
        r = [w.beta_previous.corr(w[column]) for _, w in weights.groupby("subject")]
        assert tests.t[f"z_with_{column}"] == pytest.approx(stats.ttest_1samp(np.arctanh(r), 0)[0])


def test_a_curved_weight_fools_equation_2_but_not_the_default():
    trials = observed("jumps", subjects=10)
    weight = trials.visual_sd_nominal**2 / (trials.visual_sd_nominal**2 + 36)
    trials["response"] = weight * trials.auditory + (1 - weight) * trials.visual_nominal
    printed = analysis.noise_tests(trials, centred=False).iloc[1]
    centred = analysis.noise_tests(trials).iloc[1]
    assert printed.p < 1e-4
    assert centred.p > 0.01 and abs(centred["mean"]) < abs(printed["mean"]) / 5
    assert analysis.noise_tests(observed("jumps", memory=0.5)).t[1] < -3
