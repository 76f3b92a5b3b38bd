"""Several machines: joining them, and the few decisions that they take together."""

import ipaddress
import os
import socket

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxslt.errors import JaxsltError
from jaxslt.progress import say

_MPI_RANK = "OMPI_COMM_WORLD_LOCAL_RANK"  # Open MPI's mpirun sets it, and srun does not.


def join(coordinator: str | None, processes: int | None, process: int | None) -> None:
    """Join the other machines. With no arguments, JAX asks Slurm or Open MPI for them."""
    jax.config.update("jax_enable_preemption_service", False)  # SIGTERM is ours to handle.
    # A process with a cached program would not join the others' autotuning, and they would wait.
    os.environ["XLA_FLAGS"] = f"--xla_gpu_shard_autotuning=false {os.environ.get('XLA_FLAGS', '')}"
    given = [value is not None for value in (coordinator, processes, process)]
    if any(given) and not all(given):
        raise JaxsltError("--coordinator, --processes and --process go together. Give all three.")
    detection = bind_address = None
    if coordinator is not None:
        host, _, port = coordinator.rpartition(":")
        if not (host and port.isdecimal()):
            raise JaxsltError(f"--coordinator is {coordinator!r}. Write it as HOST:PORT.")
        detection = "deactivate"
        bind_address = _address_to_listen_at(host, port) if process == 0 else None
    elif _MPI_RANK in os.environ:
        # Where JAX does not know this mpirun, it would count the tasks of the Slurm job around it.
        detection = "ompi"
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            cluster_detection_method=detection,
            coordinator_bind_address=bind_address,
        )
    except (KeyError, ValueError, RuntimeError) as error:
        cause = f"{error} is not set" if isinstance(error, KeyError) else error
        raise JaxsltError(
            f"Could not join the other machines ({cause}). "
            "Give or check --coordinator, --processes and --process."
        ) from error


def _address_to_listen_at(host: str, port: str) -> str:
    """Return where process 0 listens: at the host that was named, if other machines can reach it.

    Debian and Ubuntu map a machine's own name to 127.0.1.1, while others know it by its real
    address. Process 0 then listens on every interface, as JAX does by default.
    """
    if chosen := os.environ.get("JAX_COORDINATOR_BIND_ADDRESS"):
        return chosen
    name = host.strip("[]").lower()
    try:
        addresses = {str(found[4][0]) for found in socket.getaddrinfo(name, None)}
    except (OSError, UnicodeError) as error:
        raise JaxsltError(f"--coordinator names {host}, which is unknown ({error}).") from error
    meant_as_loopback = name in addresses or name.partition(".")[0] == "localhost"
    if meant_as_loopback or not any(ipaddress.ip_address(x).is_loopback for x in addresses):
        return f"{host}:{port}"
    say(f"{host} is a loopback address here, so port {port} is opened on every interface.")
    return f"[::]:{port}"


def meet(name: str) -> None:
    """Wait until every process has made the call with this name."""
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)


def largest(value: float) -> float:
    """Return the largest of the processes' values, so that all take the same decision."""
    if jax.process_count() == 1:
        return value
    bits = multihost_utils.process_allgather(np.array([value], np.float64).view(np.uint32))
    return float(np.ascontiguousarray(bits).view(np.float64).max())
