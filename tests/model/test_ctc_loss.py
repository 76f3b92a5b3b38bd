"""Our CTC loss against Optax's. tests/inference/test_ctc.py compares it with a sum over paths."""

import contextlib

import jax
import numpy as np
import optax
import pytest

from jaxslt.data.labels import BLANK
from jaxslt.model.ctc import ctc_loss
from tests.helpers import as_on_a_gpu

RANDOM = np.random.default_rng(0)
LOGITS = 4 * RANDOM.standard_normal((4, 21, 7), np.float32)
MASK = np.arange(21) < np.array([[21], [12], [5], [21]])
MASK[3, [0, 8, 9]] = False  # A user's encoder may leave out any position.
LABELS = np.array([[4, 5, 5, 6, 4], [6, *[BLANK] * 4], [4, 4, 4, BLANK, BLANK], [5, 4, 5, 4, 5]])


def value_and_gradient(loss):
    def both(logits):
        values, pull_back = jax.vjp(loss, logits)
        return values, pull_back(np.float32([1, 2, 3, 4]))[0]

    return jax.jit(both)(LOGITS)


@pytest.fixture(scope="module")
def of_optax():
    def loss(logits):
        paddings = np.float32(~MASK), np.float32(LABELS == BLANK)
        total = optax.ctc_loss(logits, paddings[0], LABELS, paddings[1], blank_id=BLANK)
        return total / (LABELS != BLANK).sum(1)

    with jax.default_matmul_precision("highest"):
        return value_and_gradient(loss)


@pytest.mark.accelerator
@pytest.mark.parametrize("device", [contextlib.nullcontext, as_on_a_gpu])
def test_values_and_gradients_are_optaxs(of_optax, device):
    with device():
        values, gradient = value_and_gradient(lambda logits: ctc_loss(logits, MASK, LABELS))
    np.testing.assert_allclose(values, of_optax[0], rtol=1e-5)
    np.testing.assert_allclose(gradient, of_optax[1], atol=1e-4)
