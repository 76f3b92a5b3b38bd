"""The `adapt` function, which tunes a trained model on a few clips of a new signer or new signs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from jaxslt.api.arguments import Paths, as_path, public
from jaxslt.api.training import Run
from jaxslt.config.loading import Overrides, Tree, absolute
from jaxslt.config.schema import DataConfig, FrameRate
from jaxslt.data.manifests import manifests
from jaxslt.data.spec import Data, DataSpec, is_paths
from jaxslt.errors import JaxsltError
from jaxslt.files import AnyPath
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.training.transfer import adaptation


@public
def adapt(
    model: AnyPath,
    out: AnyPath,
    *,
    data: Data,
    replay: Paths | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    aspect_ratio: float | str | None = None,
    model_fps: FrameRate | None = None,
    settings: Overrides | None = None,
    extensions: Extensions | None = None,
) -> Run:
    """Tune a trained model on a few clips in the folder `out`, or resume the run that is there.

    The new model keeps the words, glosses and preprocessing of `model`, and adds new words.

    Args:
        model: a run folder or a model file. It is not changed.
        out: the new model's run folder.
        data: a manifest, or mappings with `id`, `frames`, `text` and optionally `gloss`.
        replay: the manifest that `model` was trained on. Its clips are mixed with the new ones.
        root: where the manifest's clips are, if not beside it.
        columns: the manifest's columns by their role, as in {"text": "Satz"}.
        aspect_ratio: the shape of the images, as in "16:9", if the points must change their units.
        model_fps: the frame rate of the model's training clips, if it did not record it.
        settings: config keys to override, as in {"train.steps": 400}.
        extensions: the Python parts that the model was trained with, if it has any.
    """
    parent, run, given = as_path(model, "model"), as_path(out, "out"), extensions or NONE
    base = adaptation.parent_card(parent, run, given)
    if model_fps is not None:
        base = base.with_frame_rate(model_fps)
    spec = DataSpec.of(data, base.config.data, root=root, columns=columns)
    keys = _data_keys(spec)
    if replay is not None:
        keys |= _replay_keys(replay, base.config.data, spec)
    if aspect_ratio is not None:
        base.inputs.with_aspect_ratio(aspect_ratio)  # This refuses a ratio that cannot apply.
        keys["data.pose.aspect_ratio"] = aspect_ratio
    clips = {} if spec.mappings is None else {"train": spec.mappings}
    end = adaptation.adapt(base, parent, run, [keys, settings or {}], clips, given)
    return Run(run, end.step, end.best_step)


def _data_keys(spec: DataSpec) -> Tree:
    """Return the keys that name the new clips. The model's columns hold where a table has them."""
    if not spec.paths:
        return {}
    root = Path(spec.config.root) if spec.config.root else None
    columns = manifests.columns_to_read(spec.paths[0], root, spec.columns, spec.config.columns)
    return {
        "data.train": list(spec.paths) if len(spec.paths) > 1 else spec.paths[0],
        "data.root": root,
        "data.columns": msgspec.to_builtins(columns),
    }


def _replay_keys(replay: Paths, base: DataConfig, new: DataSpec) -> Tree:
    """Return the keys that name the replayed clips.

    A manifest that the model has read before is read in the same way. Any other has the new root.
    """
    if not is_paths(replay):
        raise JaxsltError("`replay=` must be the path of a manifest, or a list of such paths.")
    paths = _absolute(replay)
    known = next((x for x in (base.replay, base) if x.train and _absolute(x.train) == paths), None)
    earlier = known or (base.replay if base.replay.train else base)
    keys: dict[str, Any] = {
        "train": paths if len(paths) > 1 else paths[0],
        "root": (known or new.config).root,
        "columns": msgspec.to_builtins(earlier.columns),
        "fps": earlier.fps,
    }
    return {"data.replay": keys}


def _absolute(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [absolute(os.fspath(as_path(path, "replay")), Path.cwd()) for path in listed]
