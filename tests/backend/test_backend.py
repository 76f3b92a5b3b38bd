import os
import subprocess
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxslt import LWTA, GaussianDense, weight_kl
from jaxslt.backend import allocator, cpu, gpu, ops, runtime
from jaxslt.model.noise import Noise
from jaxslt.model.transformer.attention import Attention
from tests.helpers import TINY, as_on_a_gpu


def self_attention(frames):
    def apply(layer, x, visible):
        return layer(x, layer.keys_values(x, Noise()), visible, Noise())

    x = np.random.default_rng(0).standard_normal((1, frames, TINY.width), np.float32)
    visible = np.arange(frames)[None, None] < frames - 5
    params = Attention(TINY).init(jax.random.key(0), x[:, :2], visible[..., :2], method=apply)
    return jax.jit(lambda x: Attention(TINY).apply(params, x, visible, method=apply)), x


def test_attention_in_blocks_gives_the_same(monkeypatch):
    attend, x = self_attention(50)
    whole = attend(x)
    monkeypatch.setattr(ops, "BLOCK", 16)
    attend, x = self_attention(50)
    assert "while" in attend.lower(x).as_text()
    np.testing.assert_allclose(attend(x), whole, atol=1e-5)


def test_memory_grows_with_a_clips_length_and_not_its_square():
    def memory(frames):
        attend, x = self_attention(frames)
        return attend.lower(x).compile().memory_analysis().temp_size_in_bytes

    assert memory(16_384) < min(4.5 * memory(4096), 3e8)


def test_no_cpu_trick_reaches_another_device():
    def program():
        attend, x = self_attention(8)
        return jax.jit(jax.grad(lambda x: attend(x).sum())).lower(x).as_text()

    assert ("optimization_barrier" in program()) == cpu.in_use()
    with as_on_a_gpu():
        assert "optimization_barrier" not in program()


def test_tensorfloat32_is_float32_on_a_cpu_and_not_on_a_gpu():
    def program(precision):
        x = np.ones((2, 2), np.float32)
        return (
            jax.jit(jax.grad(lambda x: ops.affine(x, x, None, precision).sum())).lower(x).as_text()
        )

    assert (program("tensorfloat32") == program("float32")) == cpu.in_use()
    with as_on_a_gpu():
        assert "HIGH," in program("tensorfloat32") and "HIGHEST" not in program("tensorfloat32")
        assert "HIGH," not in program("float32")


def test_bfloat16_products_are_summed_in_float32():
    x = np.ones((1, 257), np.float32)  # bfloat16 holds 256 and 258, but not 257.
    assert ops.affine(x, x.T, None, "bfloat16").item() == 257


def test_a_truncated_compiled_program_is_compiled_again_with_jaxs_warning(tmp_path):
    program = (
        "import jax; from jaxslt.backend import runtime; runtime.configure();"
        "print(jax.jit(jax.numpy.square)(3.0))"
    )

    def run():
        environment = os.environ | {"JAXSLT_CACHE": str(tmp_path)}
        command = [sys.executable, "-c", program]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        assert done.stdout == "9.0\n"
        return done.stderr

    assert "cache" not in run()
    (entry,) = tmp_path.glob("compiled/jit_square-*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert "Error reading persistent compilation cache entry" in run()


@pytest.mark.parametrize(("platforms", "warned"), [("", True), ("cpu", False)])
def test_a_gpu_that_is_not_used_is_pointed_out(monkeypatch, capsys, platforms, warned):
    monkeypatch.setattr(gpu, "_DRIVER_FILES", [__file__])
    monkeypatch.setattr(cpu, "in_use", lambda: True)
    monkeypatch.setenv("JAX_PLATFORMS", platforms)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    runtime.note_unused_gpu.__wrapped__()
    assert ("JAX runs on the CPU" in capsys.readouterr().err) == warned


@pytest.mark.parametrize(
    ("has_gpu", "variables", "tuned"),
    [
        (False, {}, True),
        (False, {"GLIBC_TUNABLES": ""}, False),
        (True, {}, False),
        (True, {"JAX_PLATFORMS": "cuda"}, False),
        (True, {"JAX_PLATFORMS": "cpu"}, True),
        (True, {"CUDA_VISIBLE_DEVICES": ""}, True),
    ],
)
def test_the_allocator_is_tuned_only_for_work_on_a_cpu(monkeypatch, has_gpu, variables, tuned):
    restarts = []
    monkeypatch.setattr(gpu, "_DRIVER_FILES", [__file__] if has_gpu else [])
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "environ", dict(variables))
    monkeypatch.setattr(os, "execve", lambda *arguments: restarts.append(arguments))
    allocator.restart_tuned()
    assert bool(restarts) == tuned


@jax.custom_vjp
def straight_through(a):
    return (a == a.max(-2, keepdims=True)).astype(a.dtype)


straight_through.defvjp(lambda a: (straight_through(a), None), lambda _, cotangent: (cotangent,))


@pytest.mark.parametrize("rule", [None, lambda a, gumbel, _: straight_through(a + gumbel)])
def test_a_gpus_gradient_recomputes_the_same_draws(rule):
    class Block(nn.Module):
        @nn.compact
        def __call__(self, x, noise):
            return LWTA(rule=rule)(GaussianDense(8)(x, noise), noise)

    x, key = np.random.default_rng(0).standard_normal((3, 5), np.float32), jax.random.key(0)
    params = jax.jit(Block().init)(key, x, Noise(key, key))["params"]

    def values():
        @jax.jit  # Under it, the derivative is traced after the layers have returned.
        def loss(params, noise):
            y, sown = Block().apply({"params": params}, x, noise, mutable=["kl"])
            return (y**2).sum() + jax.tree.leaves(sown)[0].sum() + weight_kl(params) / 100

        return jax.tree.leaves(jax.jit(jax.value_and_grad(loss))(params, Noise(key, key)))

    with as_on_a_gpu():
        found = values()
    for got, wanted in zip(found, values(), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ri,io->ro", [(2, 3), (3, 4)]),
        ("ri,io->ro", [(2, 4), (4, 3)]),
        ("ri,oi->ro", [(2, 3), (4, 3)]),
        ("bhqs,bhsd->bhqd", [(2, 2, 3, 4), (2, 2, 4, 5)]),
    ],
)
def test_bfloat16_gradients_on_a_cpu_are_exact_for_small_integers(equation, shapes, monkeypatch):
    monkeypatch.setattr(cpu, "in_use", lambda: True)
    random = np.random.RandomState(0)
    operands = [random.randint(-99, 99, shape).astype(np.float32) for shape in shapes]
    exact, exact_backward = jax.vjp(lambda *x: jnp.einsum(equation, *x), *operands)
    found, backward = jax.vjp(lambda *x: ops.einsum(equation, *x, "bfloat16"), *operands)
    cotangent = random.randint(-99, 99, exact.shape).astype(np.float32)
    np.testing.assert_array_equal(found, exact)
    for got, wanted in zip(backward(cotangent), exact_backward(cotangent), strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_bfloat16_gradients_are_products_of_bfloat16(monkeypatch):
    monkeypatch.setattr(cpu, "in_use", lambda: False)
    x, kernel = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)
    gradient = jax.jit(jax.grad(lambda *x: ops.affine(*x, None, "bfloat16").sum(), (0, 1)))
    to_x, to_kernel = gradient(x, kernel)
    np.testing.assert_array_equal(to_x, np.ones((2, 4)) @ kernel.T)
    np.testing.assert_array_equal(to_kernel, x.T @ np.ones((2, 4)))
    products = [line for line in gradient.lower(x, kernel).as_text().splitlines() if "dot_" in line]
    assert len(products) == 2 and not any("f32" in line for line in products)


def test_compiled_programs_are_dropped_before_they_use_up_the_memory_maps(tmp_path):
    program = """
import sys, pathlib, jax
from jaxslt.backend import runtime
jax.jit(jax.numpy.sin)(1.0)
before = runtime.memory_maps()
function = jax.jit(jax.numpy.cumsum)
for size in range(2, 40):
    function(jax.numpy.ones(size))
runtime._MAP_LIMIT, held = pathlib.Path(sys.argv[1]), runtime.memory_maps() - before
for limit in (65530, 2 * before):
    runtime._MAP_LIMIT.write_text(str(limit))
    runtime.make_room_for_programs()
    print(round((runtime.memory_maps() - before) / held))
"""
    command = [sys.executable, "-c", program, tmp_path / "limit"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "1\n0\n"
