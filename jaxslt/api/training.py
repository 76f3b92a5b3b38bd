"""Training one model, or a study's."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxslt.api.arguments import AnyPath, as_path, public
from jaxslt.api.earlier import as_begun
from jaxslt.config.loading import Overrides, load
from jaxslt.evaluation.splits import Data, is_paths
from jaxslt.model.extensions import Extensions, checked
from jaxslt.studies.plan import load_plan
from jaxslt.training import loop


@dataclasses.dataclass(frozen=True)
class Run:
    """Where a run ended, and its best validation."""

    path: Path
    step: int
    best_step: int | None


@public
def train(
    config: AnyPath,
    out: AnyPath,
    *,
    train: Data | None = None,
    dev: Data | None = None,
    test: Data | None = None,
    settings: Overrides | None = None,
    extensions: Extensions | None = None,
) -> Run:
    """Trains a model in the folder `out`, or resumes the run that is there.

    Args:
        config: a YAML file, or the name of a shipped config.
        out: the run's folder.
        train, dev, test: in place of the config's. Each is a path, or a sequence of mappings with
            `id`, `frames`, `text` and optionally `gloss` and `signer`. The run keeps a copy.
        settings: config keys to override, as in {"train.steps": 400}.
        extensions: Python functions in place of the prior, the activation, and so on.
    """
    given: dict[str, Any] = {
        k: x for k, x in {"train": train, "dev": dev, "test": test}.items() if x is not None
    }
    given = {k: list(x) if isinstance(x, Iterator) else x for k, x in given.items()}  # Read twice.
    paths = {f"data.{split}": x for split, x in given.items() if is_paths(x)}
    clips: Any = {split: x for split, x in given.items() if not is_paths(x)}
    name, run = str(as_path(config, "config")), as_path(out, "out")
    loaded = as_begun(
        lambda read: load(name, settings or {}, paths, read=read), lambda each: [(run, each)]
    )
    end = loop.train(loaded, run, clips, checked(extensions))
    return Run(Path(out), end.step, end.best_step)


@public
def study(plan: AnyPath, out: AnyPath, *, settings: Overrides | None = None) -> dict[str, Any]:
    """Trains variants × seeds, writes the report into `out`, and returns its `results.json`."""
    from jaxslt.studies import measure, report  # Matplotlib is slow to import.

    folder = as_path(out, "out")
    loaded = as_begun(
        lambda read: load_plan(str(plan), settings or {}, read), lambda each: each.runs(folder)
    )
    results = measure.run_study(loaded, folder)
    report.write_report(results, folder)
    return results
