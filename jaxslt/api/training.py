"""Training one model, or a study's."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxslt.api.arguments import AnyPath, as_path
from jaxslt.config.loading import Overrides
from jaxslt.signjoey.config import load
from jaxslt.studies.plan import load_plan
from jaxslt.training import loop


@dataclasses.dataclass(frozen=True)
class Run:
    """Where a run ended, and its best validation."""

    path: Path
    step: int
    best_step: int | None


def train(config: AnyPath, out: AnyPath, *, settings: Overrides | None = None) -> Run:
    """Trains a model in the folder `out`, or resumes the run that is there."""
    end = loop.train(load(str(config), settings or {}), as_path(out, "out"))
    return Run(Path(out), end.step, end.best_step)


def study(plan: AnyPath, out: AnyPath, *, settings: Overrides | None = None) -> dict[str, Any]:
    """Trains variants × seeds, writes the report into `out`, and returns its `results.json`."""
    from jaxslt.studies import measure, report  # Matplotlib is slow to import.

    results = measure.run_study(load_plan(str(plan), settings or {}), as_path(out, "out"))
    report.write_report(results, Path(out))
    return results
