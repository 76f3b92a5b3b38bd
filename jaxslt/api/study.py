"""The `study` function, which trains variants over several seeds and reports on them."""

from typing import Any

from jaxslt.api.arguments import AnyPath, as_path, public
from jaxslt.config.loading import Overrides
from jaxslt.studies.plan import load_plan


@public
def study(plan: AnyPath, out: AnyPath, *, settings: Overrides | None = None) -> dict[str, Any]:
    """Train variants × seeds, write the report into `out`, and return its `results.json`."""
    from jaxslt.studies import measure, report  # Matplotlib is slow to import.

    folder = as_path(out, "out")
    results = measure.run_study(load_plan(str(plan), settings or {}), folder)
    report.write_report(results, folder)
    return results
