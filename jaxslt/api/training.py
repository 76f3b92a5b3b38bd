"""The `train` function, which trains one model or resumes its run."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxslt.api.arguments import as_path, public
from jaxslt.config.loading import Overrides
from jaxslt.data.spec import Data, is_paths
from jaxslt.files import AnyPath
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.training import loop, resuming


@dataclasses.dataclass(frozen=True)
class Run:
    """A run's folder, the step at which it ended, and the step of its best validation."""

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
    """Train a model in the folder `out`, or resume the run that is there.

    Args:
        config: a YAML file, or the name of a shipped config.
        out: the run's folder.
        train, dev, test: in place of the config's. Each is a path, or a sequence of mappings with
            `id`, `frames`, `text` and optionally `gloss` and `signer`. The run keeps a copy.
        settings: config keys to override, as in {"train.steps": 400}.
        extensions: your own parts of the model or of its training, such as a prior or an encoder.
    """
    paths: dict[str, Any] = {}
    clips: dict[str, Any] = {}
    for split, data in {"train": train, "dev": dev, "test": test}.items():
        if is_paths(data):
            paths[f"data.{split}"] = data
        elif data is not None:
            clips[split] = data
    name, run = str(as_path(config, "config")), as_path(out, "out")
    loaded, origin = resuming.config_for_run(name, run, settings or {}, paths)
    end = loop.train(loaded, run, clips, extensions or NONE, origin)
    return Run(run, end.step, end.best_step)
