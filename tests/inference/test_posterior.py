import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import dynobs
from dynobs.inference import FitWarning


def test_the_defaults_converge(posterior):
    summary = posterior.summary()
    assert summary["r_hat"].max() <= 1.01
    assert summary["ess"].min() >= 1000
    assert posterior.scores()["converged"].all()


@pytest.mark.parametrize(
    "prior", [stats.lognorm(0.3, scale=5), stats.uniform(1, 5)], ids=["log", "edge"]
)
def test_the_posterior_matches_a_grid(subject, prior):
    fixed = {"lapse": 0, "p_common": 0.7, "sigma_prior": 9}
    priors = {"sigma_auditory": prior, "gamma": "beta(2, 3)"}
    model = dynobs.model("exponential-learner", fixed=fixed, priors=priors)
    axes = [np.linspace(3, 9, 121)[:-1] + 0.025, np.linspace(0, 1, 101)[:-1] + 0.005]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=2).reshape(-1, 2)
    plain = dynobs.model("exponential-learner", fixed=fixed)
    heights = dynobs.log_density(plain, subject[:150], prior=False)(grid)
    weights = special.softmax(
        heights + prior.logpdf(grid[:, 0]) + stats.beta.logpdf(grid[:, 1], 2, 3)
    )
    mean = weights @ grid
    sd = np.sqrt(weights @ (grid - mean) ** 2)
    draws = dynobs.fit(model, subject[:150], seed=1, min_ess=6000).draws()
    assert (np.abs(draws.mean() - mean) < 4.5 * sd / np.sqrt(6000)).all()
    np.testing.assert_allclose(draws.std(), sd, rtol=0.05)


def test_it_says_when_it_cannot_converge(learner, subject):
    with pytest.warns(FitWarning, match="did not converge in 100 steps"):
        fit = dynobs.fit(learner, subject, seed=1, max_steps=100)
    assert not fit.scores()["converged"].item()


def test_a_seed_gives_the_same_draws_at_any_jobs_and_beside_any_subjects(learner, study, posterior):
    for jobs in (1, 3):
        alone = dynobs.fit(learner, study[study["subject"] == 2], seed=1, jobs=jobs)
        pd.testing.assert_frame_equal(alone.draws(), posterior.draws(2), check_exact=True)
        assert alone.scores()["waic"].item() == posterior.scores()["waic"][1]


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
@pytest.mark.parametrize(
    "settings",
    [{"min_ess": 0, "max_r_hat": 2}, {"draws": 300, "min_ess": 0, "max_r_hat": 1 + 1e-9}],
    ids=["summed as the chains run", "of thinned chains"],
)
@pytest.mark.parametrize("held", [1, 1 << 30])
def test_waic_is_its_definition(learner, subject, settings, held, monkeypatch):
    monkeypatch.setattr("dynobs.inference.waic._MOST_HELD", held)
    fit = dynobs.fit(learner, subject, seed=1, max_steps=1000, **settings)
    terms = np.concatenate(fit.pointwise())
    lppd = np.log(np.exp(terms).mean(axis=0)).sum()
    expected = -2 * (lppd - terms.var(axis=0, ddof=1).sum())
    assert fit.scores()["waic"].item() == pytest.approx(expected, rel=1e-10)


def test_loo_matches_plain_importance_sampling_where_that_is_safe(posterior):
    terms = np.concatenate(posterior.pointwise(1))
    found = posterior.loo().iloc[0]
    assert found["max_pareto_k"] < 0.7
    assert found["loo"] == pytest.approx(2 * np.log(np.exp(-terms).mean(axis=0)).sum(), abs=0.1)


def test_both_methods_report_the_same_maximum(learner, study, posterior):
    maximum = dynobs.fit(learner, study, "ml").scores()["log_likelihood"]
    np.testing.assert_allclose(posterior.scores()["log_likelihood"], maximum, atol=1e-4)


def test_the_evidence_matches_quadrature(subject):
    priors = {"sigma_auditory": stats.lognorm(0.5, scale=5), "gamma": stats.beta(2, 3)}
    model = dynobs.model(
        "exponential-learner", fixed={"lapse": 0, "p_common": 0.7, "sigma_prior": 9}
    )
    sigma, gamma = np.meshgrid(np.arange(3.025, 10, 0.05), np.arange(0.01, 1, 0.02))
    grid = np.column_stack([sigma.ravel(), gamma.ravel()])
    terms = dynobs.log_density(model, subject[:150], prior=False)(grid)
    terms += priors["sigma_auditory"].logpdf(grid[:, 0]) + priors["gamma"].logpdf(grid[:, 1])
    expected = special.logsumexp(terms) + np.log(0.05 * 0.02)
    scores = dynobs.fit(model.with_options(priors=priors), subject[:150], seed=1).scores().iloc[0]
    assert scores["log_evidence_se"] < 0.02
    assert scores["log_evidence"] == pytest.approx(expected, abs=4 * scores["log_evidence_se"])


@pytest.mark.filterwarnings("ignore::dynobs.inference.FitWarning")
def test_a_peak_far_in_the_tail_of_the_prior_is_not_missed():
    # Three easy trials, and priors as wide as they are, make a broad mode in which all is noise.
    rng = np.random.default_rng(0)
    stimulus = np.c_[np.tile([90, -90, 90], (8, 1)), rng.normal(0, 0.7, (8, 300))]
    response = stimulus + rng.standard_normal(stimulus.shape) > 0
    columns = {"subject": np.repeat(range(8), 303), "stimulus": stimulus.ravel()}
    trials = pd.DataFrame(columns | {"response": response.ravel() * 1})
    model = dynobs.model("sdt", priors={"sigma": "lognormal(30, 1)", "bias": "normal(0, 30)"})
    sampled, maximised = (dynobs.fit(model, trials, each, seed=1) for each in ("mcmc", "ml"))
    assert sampled.summary().query("parameter == 'sigma'")["estimate"].between(0.6, 2).all()
    assert sampled.scores()["log_likelihood"].equals(maximised.scores()["log_likelihood"])


@pytest.mark.parametrize("method", ["ml", "mcmc"])
def test_radians_and_degrees_give_the_same_conclusions(learner, subject, method):
    places = ["auditory", "visual", "visual_sd", "response"]
    in_radians = subject.assign(**{name: np.radians(subject[name]) for name in places})
    model = learner.with_options(buttons=np.radians([-10, -5, 0, 5, 10]))
    degrees, radians = (
        dynobs.fit(*each, method, seed=1) for each in [(learner, subject), (model, in_radians)]
    )
    factor = np.where(degrees.summary()["parameter"].str.startswith("sigma"), np.pi / 180, 1)
    for column in ("estimate", "lower", "upper"):
        np.testing.assert_allclose(
            radians.summary()[column], degrees.summary()[column] * factor, rtol=1e-3
        )
    pd.testing.assert_frame_equal(radians.scores(), degrees.scores(), rtol=1e-4)


def test_draws_that_would_not_fit_in_memory_are_refused_at_once(learner, study):
    crowd = study.assign(subject=np.arange(len(study)) // 10)
    with pytest.raises(ValueError, match="480,000,000 numbers"):
        dynobs.fit(learner, crowd, draws=250_000, max_steps=250_000)
