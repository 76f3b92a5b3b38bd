"""Which GPUs a process takes and where it listens. Nothing here opens a socket."""

import os
import socket

import jax
import pytest

from jaxslt import JaxsltError
from jaxslt.backend import cluster

FOUR = "0,1,2,3"


def srun(task, tasks=None, **others):
    found = {"LOCALID": task, "NODEID": 1, "STEP_TASKS_PER_NODE": tasks} | others
    return {f"SLURM_{name}": str(x) for name, x in found.items() if x is not None}


def mpirun(rank, ranks):
    return {"OMPI_COMM_WORLD_LOCAL_RANK": str(rank), "OMPI_COMM_WORLD_LOCAL_SIZE": str(ranks)}


@pytest.mark.parametrize(
    ("visible", "launcher", "wanted"),
    [
        (FOUR, srun(0, "1(x2)"), [0, 1, 2, 3]),
        (FOUR, srun(1, "4,2", GPUS_ON_NODE=4), [2, 3]),
        (FOUR, srun(3, "4(x2)"), [3]),
        ("2,3", srun(1, GPUS_PER_TASK="h100:2"), [0, 1]),
        ("3,4,5", srun(1, GPUS_PER_TASK="h100:2,a100:1"), [0, 1, 2]),
        (FOUR, srun(1, GPUS_PER_TASK=2), [2, 3]),
        ("3", srun(3, "4(x2)"), [0]),
        # --gpu-bind=per_task:2
        ("6,7", srun(3, "4(x2)", GPUS_ON_NODE=8), [0, 1]),
        ("6,7", srun(3, "4(x2)"), [0, 1]),
        ("0,1", srun(1, "2(x2)", GPUS_ON_NODE=4), [0, 1]),
        # A batch script, mpirun in it, and mpirun's daemon on a second machine.
        (FOUR, srun(0, GPUS_ON_NODE=4), [0, 1, 2, 3]),
        (FOUR, srun(0, GPUS_ON_NODE=4, GPUS_PER_TASK=1) | mpirun(2, 4), [2]),
        (FOUR, srun(0, "1(x2)", GPUS_ON_NODE=4) | mpirun(1, 2), [2, 3]),
        ("2", mpirun(2, 4), [0]),
        ("0,1", srun(0) | {"JAX_LOCAL_DEVICE_IDS": "1"}, None),
        ("", srun(0), None),
        (FOUR, {}, None),
    ],
)
def test_a_process_takes_all_the_gpus_that_it_was_granted(visible, launcher, wanted):
    assert cluster.granted_gpus({"CUDA_VISIBLE_DEVICES": visible} | launcher) == wanted


@pytest.mark.parametrize(
    ("visible", "launcher"),
    [
        ("2,3", srun(3, "4(x2)", GPUS_ON_NODE=4)),  # --gpu-bind=closest
        ("0,1", srun(3, "4(x2)", GPUS_ON_NODE=2)),
        ("0", srun(0, "1(x2)", GPUS_ON_NODE=4, GPUS_PER_TASK=1) | mpirun(1, 4)),
    ],
)
def test_processes_that_might_take_the_same_gpu_are_refused(visible, launcher):
    with pytest.raises(JaxsltError, match="cannot tell which are its own"):
        cluster.granted_gpus({"CUDA_VISIBLE_DEVICES": visible} | launcher)


@pytest.fixture
def joined(monkeypatch):
    """The options that JAX is given, in place of joining."""
    options = {}
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **given: options.update(given))
    return options


@pytest.mark.parametrize(
    ("host", "address", "wanted"),
    [
        ("node1", "127.0.1.1", "[::]"),
        ("node1", "192.0.2.1", "node1"),
        ("localhost", "127.0.0.1", "localhost"),
        ("127.0.0.1", "127.0.0.1", "127.0.0.1"),
        ("[::1]", "::1", "[::1]"),
    ],
)
def test_process_0_listens_where_the_others_can_reach_it(
    joined, monkeypatch, host, address, wanted
):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (address, 0))])
    cluster.join(f"{host}:1234", 2, 0)
    assert joined["coordinator_bind_address"] == f"{wanted}:1234"


def test_mpirun_counts_the_processes_and_not_the_slurm_job_around_it(joined):
    os.environ.update({"CUDA_VISIBLE_DEVICES": FOUR} | srun(0) | mpirun(3, 4))
    cluster.join(None, None, None)
    assert (joined["cluster_detection_method"], joined["local_device_ids"]) == ("ompi", [3])


def test_a_coordinator_needs_a_port(joined):
    with pytest.raises(JaxsltError, match="HOST:PORT"):
        cluster.join("node1", 2, 0)
