"""One device against two, and against two processes: the same loss and the same update."""

import os
import socket

import numpy as np
import pytest

from jaxslt.config.loading import load
from jaxslt.training.loop import train
from jaxslt.training.tracking import read_log
from tests.helpers import finish, saved_state, start

ON_CPU = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()} | {
    "JAX_PLATFORMS": "cpu"
}
ONE_STEP = ("--set", "train.steps=1")


@pytest.fixture(scope="module")
def single(config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    train(load(str(config), ["train.steps=1"]), folder)
    return folder


def assert_same_step(one, other):
    """Adam's first moment is the gradient. Its first update is that one's sign, times the rate."""
    assert read_log(other)[0] == pytest.approx(read_log(one)[0], rel=1e-5)
    first, second = saved_state(one, 1), saved_state(other, 1)
    for name in first:
        gradient = first.get(name.replace("model/params", "optimizer/mu"), first[name])
        clear = np.abs(gradient) > 1e-5 if name.startswith("model/params") else ...
        np.testing.assert_allclose(
            second[name][clear], first[name][clear], 1e-4, 1e-6, err_msg=name
        )


@pytest.mark.slow
def test_two_devices(config, single, tmp_path):
    flags = f"{ON_CPU.get('XLA_FLAGS', '')} --xla_force_host_platform_device_count=2"
    two = ON_CPU | {"XLA_FLAGS": flags}
    assert "2 × cpu" in finish(start("train", config, "--out", tmp_path, *ONE_STEP, env=two))
    assert_same_step(single, tmp_path)


@pytest.mark.slow
def test_two_processes_on_loopback(config, single, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        cluster = ("--coordinator", f"127.0.0.1:{free.getsockname()[1]}", "--processes", 2)
    arguments = ("train", config, "--out", tmp_path, *ONE_STEP, *cluster)
    processes = [start(*arguments, "--process", index, env=ON_CPU) for index in range(2)]
    try:
        assert all("2 × cpu" in finish(process) for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert_same_step(single, tmp_path)
