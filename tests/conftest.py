import os
import tempfile
from pathlib import Path

# Before JAX is imported: tests never touch the user's cache, and share one among their processes.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="jaxslt-tests-")
    os.environ["JAXSLT_CACHE"] = os.environ.get("JAXSLT_TEST_CACHE", _cache.name)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import hypothesis
import pytest

from jaxslt import runtime

runtime.configure()
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = os.environ.get("JAXSLT_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("JAXSLT_TEST_DATA does not name the folder of outside data")
    return Path(folder).absolute()
