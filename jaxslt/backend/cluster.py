"""Several machines: joining them, and the few decisions that they take together."""

import ipaddress
import os
import socket
from collections.abc import Mapping

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxslt.errors import JaxsltError
from jaxslt.progress import say

_MPI_RANK = "OMPI_COMM_WORLD_LOCAL_RANK"  # Open MPI's mpirun sets it, and srun does not.
_MPI_RANKS = "OMPI_COMM_WORLD_LOCAL_SIZE"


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
            local_device_ids=granted_gpus(os.environ),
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


def granted_gpus(environment: Mapping[str, str]) -> list[int] | None:
    """Return this process's share of the GPUs that it sees, or None to leave the choice to JAX.

    JAX alone would take one GPU, whose number is the process's on its machine. That GPU does not
    exist if Slurm shows each task only its own.
    """
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    is_launched = _MPI_RANK in environment or "SLURM_LOCALID" in environment
    if not (visible and is_launched) or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    count = len(visible.split(","))
    # Slurm counts all GPUs of the step here, even for a task that is bound to a few of them.
    on_machine = int(environment.get("SLURM_GPUS_ON_NODE", 0))
    per_task = environment.get("SLURM_GPUS_PER_TASK")
    if _MPI_RANK in environment:
        # Slurm's variables describe the batch script or mpirun's daemon, which all ranks inherit.
        index, processes = int(environment[_MPI_RANK]), int(environment[_MPI_RANKS])
        if per_task and "SLURM_STEP_TASKS_PER_NODE" in environment:
            on_machine = count  # Slurm bound the daemon, so its ranks all see the same GPUs.
    elif per_task:  # As in `2`, `h100:2` or `h100:2,a100:1`.
        index = int(environment["SLURM_LOCALID"])
        each = sum(int(kind.rpartition(":")[2]) for kind in per_task.split(","))
        if (index + 1) * each <= count:  # The task is not bound, or it is the first.
            return list(range(index * each, (index + 1) * each))
        return list(range(count))
    else:
        index, processes = int(environment["SLURM_LOCALID"]), _slurm_tasks_here(environment)

    sees_them_all = count >= on_machine if on_machine else count >= processes
    if sees_them_all and count >= processes:
        each = count // processes
        return list(range(index * each, (index + 1) * each))
    if not on_machine or count * processes <= on_machine:  # Each process sees only its own.
        return list(range(count))
    raise JaxsltError(
        f"{processes} processes on this machine share {on_machine} GPU(s), and this one sees "
        f"{count}, so it cannot tell which are its own. Start one process for each GPU with "
        "`srun --gpus-per-task=1`, or set JAX_LOCAL_DEVICE_IDS for each."
    )


def _slurm_tasks_here(environment: Mapping[str, str]) -> int:
    """Return the number of tasks that srun started on this machine. A batch script is one task."""
    if not (groups := environment.get("SLURM_STEP_TASKS_PER_NODE")):
        return 1
    tasks = []
    # `2(x3),1` is three machines with two tasks, and then one with one.
    for group in groups.split(","):
        size, _, times = group.rstrip(")").partition("(x")
        tasks += [int(size)] * int(times or 1)
    return tasks[int(environment["SLURM_NODEID"])]


def meet(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)


def largest(value: float) -> float:
    """Return the largest of the processes' values, so that all take the same decision."""
    if jax.process_count() == 1:
        return value
    bits = multihost_utils.process_allgather(np.array([value], np.float64).view(np.uint32))
    return float(np.ascontiguousarray(bits).view(np.float64).max())
