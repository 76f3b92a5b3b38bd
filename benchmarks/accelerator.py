"""Checks whatever accelerator is present: parity, same seed, resuming, and then the benchmark."""

import argparse
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to speed.py.", allow_abbrev=False
    )
    parser.add_argument(
        "--deterministic", action="store_true", help="time the bitwise-deterministic kernels"
    )
    args, rest = parser.parse_known_args()

    def python(*arguments: str, deterministic: bool) -> int:
        environment = os.environ | {"JAXSLT_DETERMINISTIC": str(int(deterministic))}
        environment["JAXSLT_TEST_OPTIMIZED"] = "1"
        return subprocess.call([sys.executable, *arguments], cwd=ROOT, env=environment)

    python("-c", "import jax; print('JAX', jax.__version__, jax.devices())", deterministic=False)
    # Equal bits are promised with deterministic kernels only, so the checks always use them.
    failed = python("-m", "pytest", "-q", "-m", "accelerator", deterministic=True)
    sys.exit(python("benchmarks/speed.py", *rest, deterministic=args.deterministic) or failed)


if __name__ == "__main__":
    main()
