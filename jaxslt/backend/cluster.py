"""Several machines: joining them, and the few decisions that they take together."""

import os

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxslt.errors import JaxsltError


def join(coordinator: str | None, processes: int | None, process: int | None) -> None:
    """Join the other machines. With no arguments, JAX asks Slurm or Open MPI for them."""
    jax.config.update("jax_enable_preemption_service", False)  # SIGTERM is ours to handle.
    # A process with a cached program would not join the others' autotuning, and they would wait.
    os.environ["XLA_FLAGS"] = f"--xla_gpu_shard_autotuning=false {os.environ.get('XLA_FLAGS', '')}"
    given = [value is not None for value in (coordinator, processes, process)]
    if any(given) and not all(given):
        raise JaxsltError("--coordinator, --processes and --process go together. Give all three.")
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            local_device_ids=None if coordinator else granted_gpus(dict(os.environ)),
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator,
        )
    except (ValueError, RuntimeError) as error:
        raise JaxsltError(
            f"Could not join the other machines ({error}). "
            "Check --coordinator, --processes and --process."
        ) from error


def granted_gpus(environment: dict[str, str]) -> list[int] | None:
    """Return this Slurm task's share of the GPUs that it sees. JAX alone would take one."""
    visible = environment.get("CUDA_VISIBLE_DEVICES")
    if not visible or "SLURM_LOCALID" not in environment or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    count, task = len(visible.split(",")), int(environment["SLURM_LOCALID"])
    if "SLURM_GPUS_PER_TASK" in environment:  # As in `2` or `h100:2`.
        each = int(environment["SLURM_GPUS_PER_TASK"].rpartition(":")[2])
    else:  # As in `2(x3),1`: three machines with two tasks, then one with one.
        groups = (
            x.rstrip(")").split("(x") for x in environment["SLURM_STEP_TASKS_PER_NODE"].split(",")
        )
        tasks = [int(size) for size, *times in groups for _ in range(int(times[0]) if times else 1)]
        each = max(1, count // tasks[int(environment["SLURM_NODEID"])])
    first = 0 if each >= count else task * each  # Slurm may show a task its own GPUs alone.
    return list(range(first, first + min(each, count)))


def meet(name: str) -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices(name)


def largest(value: float) -> float:
    """Return the largest of the processes' values, so that all take the same decision."""
    if jax.process_count() == 1:
        return value
    bits = multihost_utils.process_allgather(np.array([value], np.float64).view(np.uint32))
    return float(np.ascontiguousarray(bits).view(np.float64).max())
