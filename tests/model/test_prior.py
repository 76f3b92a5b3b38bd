"""The terms that hold a model near its parent, against their closed forms."""

import numpy as np
import pytest

from jaxslt.model.posterior import Gaussian
from jaxslt.model.prior import Prior, distance_to_prior, kl_to_prior

MEAN, RHO, CENTRE = np.random.default_rng(0).normal(0, 0.2, (3, 4, 5)).astype(np.float32)
PARAMS = {"layer": {"kernel": MEAN, "kernel_rho": RHO}, "other": {"bias": MEAN[0]}}
SIGMA = np.asarray(Gaussian(MEAN, RHO).sigma)


def prior_of(mean, scale):
    return Prior({"layer": {"kernel": mean}}, {"layer": {"kernel": scale**-2}})


def test_the_kl_is_that_between_two_gaussians():
    scale = SIGMA[::-1]
    exact = np.log(scale / SIGMA) + (SIGMA**2 + (MEAN - CENTRE) ** 2) / (2 * scale**2) - 0.5
    assert kl_to_prior(PARAMS, prior_of(CENTRE, scale)) == pytest.approx(exact.sum(), rel=1e-5)
    assert kl_to_prior(PARAMS, prior_of(MEAN, SIGMA)) == pytest.approx(0, abs=1e-5)


def test_the_distance_is_half_the_weighted_squares():
    exact = ((MEAN - CENTRE) ** 2).sum() / 8
    prior = prior_of(CENTRE, np.full_like(MEAN, 2))
    assert distance_to_prior(PARAMS, prior) == pytest.approx(exact, rel=1e-5)
