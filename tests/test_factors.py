import numpy as np
import pytest
from scipy.linalg import subspace_angles
from scipy.stats import multivariate_normal

from voxshift.compute.em import run_em
from voxshift.data import Stats
from voxshift.gmm.factors import FactorModel, principal_start


def sampled(loadings, count, rng):
    counts = rng.gamma(2, 4, (count, len(loadings)))[:, :, None]
    shifts = np.einsum("cfr,nr->ncf", loadings, rng.normal(size=(count, loadings.shape[2])))
    offsets = counts * shifts + np.sqrt(counts) * rng.normal(size=shifts.shape)
    return Stats(counts[:, :, 0].astype(np.float32), offsets.astype(np.float32))


@pytest.mark.parametrize("rank", [3, 40])
def test_factors_and_likelihood_match_the_joint_gaussian(rank, rng):
    loadings = rng.normal(0, 0.3, (12, 5, rank)).astype(np.float32)
    model, stats, flat = FactorModel(loadings), sampled(loadings, 4, rng), loadings.reshape(60, rank).astype(float)
    likelihood = 0
    for counts, offsets, factors in zip(stats.counts, stats.offsets, model.factors(stats), strict=True):
        noise, means = np.diag(1 / np.repeat(counts, 5)), (offsets / counts[:, None]).ravel()
        np.testing.assert_allclose(factors, flat.T @ np.linalg.solve(flat @ flat.T + noise, means), atol=1e-4)
        likelihood += multivariate_normal(cov=flat @ flat.T + noise).logpdf(means)
        likelihood -= multivariate_normal(cov=noise).logpdf(means)
    assert model.statistics(stats).log_likelihood == pytest.approx(likelihood, rel=1e-4)


def test_training_recovers_the_subspace_and_its_scale(rng):
    loadings = rng.normal(0, 0.3, (12, 5, 3))
    shards = [sampled(loadings, 700, rng) for _ in range(3)]
    model, objectives = run_em(principal_start(shards, 3, rng), shards, 4)
    found, true = model.loadings.reshape(60, 3), loadings.reshape(60, 3)
    assert np.diff(objectives).min() > -1e-6
    assert subspace_angles(found, true).max() < 0.06
    assert np.linalg.norm(found @ found.T - true @ true.T) < 0.1 * np.linalg.norm(true @ true.T)
