"""How a process finds the others, and where it listens. Nothing here opens a socket."""

import os
import socket

import jax
import pytest

from jaxslt import JaxsltError
from jaxslt.backend import cluster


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
    os.environ.update({"SLURM_LOCALID": "0", "OMPI_COMM_WORLD_LOCAL_RANK": "3"})
    cluster.join(None, None, None)
    assert joined["cluster_detection_method"] == "ompi"


def test_a_coordinator_needs_a_port(joined):
    with pytest.raises(JaxsltError, match="HOST:PORT"):
        cluster.join("node1", 2, 0)
