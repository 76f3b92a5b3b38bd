"""Writes a model as a static web page, on which a person signs to a camera and reads the sentence.

The page's own files are in `page/`, and are the same for every model. They learn about the model
from `settings.json`, whose fields `page/types.d.ts` explains.
"""

import hashlib
import importlib.metadata
import importlib.resources
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jaxslt import files, guard
from jaxslt.data.clips import KIND_NAMES
from jaxslt.data.poses.layouts import LAYOUTS, stored_components
from jaxslt.data.vocabulary import SPECIALS
from jaxslt.errors import JaxsltError, listing, reading
from jaxslt.exporting import npm_packages
from jaxslt.inference.long_clips import MAY_BE_SEVERAL
from jaxslt.progress import say
from jaxslt.trained.card import Card, Model

_VERSION = 1
_PAGE = Path(__file__).with_name("page")
_LEAST_MOVEMENT_SECONDS = 0.3  # As in a stream, which also asks for a third of a short sentence.
_CHECKSUMS = "checksums.json"  # It tells the files of an earlier export from the user's own.


def write(model: Model, folder: Path, build_onnx: Callable[[], bytes]) -> None:
    """Write the page into a folder that is new, or that holds nothing but an earlier page.

    `build_onnx` returns the model's ONNX file. It is slow, so it is called after all checks.
    """
    _require_camera_input(model)
    earlier = _earlier_page(folder)
    files.require_writable(folder / "index.html")
    contents = _libraries()
    contents["model.onnx"] = build_onnx()
    settings = _settings(model.card, _parts_of(contents["model.onnx"]))
    contents["settings.json"] = json.dumps(settings).encode()
    for path in sorted(_PAGE.iterdir()):
        if path.suffix in (".html", ".css", ".js"):
            contents[path.name] = path.read_bytes()

    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    record = json.dumps({"version": _VERSION, "sha256": checksums}, indent=1).encode()
    # The record comes first, so that a first export that was interrupted can be run again.
    files.write_all({folder / name: x for name, x in ({_CHECKSUMS: record} | contents).items()})
    for name in earlier - contents.keys():
        guard.check_write(folder / name)
        (folder / name).unlink()
    say(
        f"Wrote {folder}, {sum(map(len, contents.values())) / 1e6:.1f} MB. To try the page, run "
        "`python -m http.server --bind 127.0.0.1` in that folder, and open http://127.0.0.1:8000."
    )


def _require_camera_input(model: Model) -> None:
    """Refuse a model whose input cannot be made from the points that Holistic finds in a video."""
    inputs = model.card.inputs
    if inputs.pose is None or inputs.kind not in ("hands", "holistic"):
        raise JaxsltError(
            f"{model.name} takes {KIND_NAMES[inputs.kind]}, but a page gets MediaPipe Holistic's "
            "points from its camera. Train a model on videos, or on those points or their hands."
        )
    if not inputs.pose.normalize:
        raise JaxsltError(
            f"{model.name} does not normalise its points, so it fits only the camera that filmed "
            "its training clips. Train it with data.pose.normalize."
        )
    missing = []
    if not inputs.fps:
        missing.append("the frame rate of its training clips, as in `model_fps=25`")
    if _takes_shares(model.card) and not inputs.pose.aspect_ratio:
        missing.append('the shape of its training images, as in `aspect_ratio="16:9"`')
    if missing:
        raise JaxsltError(
            f"A camera's points must be converted for {model.name}. Give {', and '.join(missing)}."
        )


def _takes_shares(card: Card) -> bool:
    """Tell whether the model takes shares of the image. One of unknown units does."""
    target = card.inputs.target(card.config.data)
    return target is not None and target.units != "pixels"


def _earlier_page(folder: Path) -> set[str]:
    """Return the files that an earlier export wrote here, and refuse a folder that has others.

    Hidden files, such as those of Git, are never written and may stay.
    """
    if folder.exists() and not folder.is_dir():
        raise JaxsltError(f"{folder} is a file, but a page is a folder. Choose another name.")
    recorded = {}
    if (folder / _CHECKSUMS).exists():
        with reading(folder / _CHECKSUMS, "the list of a page's files"):
            recorded = dict(json.loads((folder / _CHECKSUMS).read_bytes())["sha256"])
    visible = [path for entry in folder.glob("[!.]*") for path in (entry, *entry.rglob("[!.]*"))]
    found = {path.relative_to(folder).as_posix() for path in visible if path.is_file()}
    found.discard(_CHECKSUMS)
    others = [
        name
        for name in sorted(found)
        if name not in recorded
        or recorded[name] != hashlib.sha256((folder / name).read_bytes()).hexdigest()
    ]
    if others:
        raise JaxsltError(
            f"{folder} holds files that `export` did not write, or that were changed since: "
            f"{listing(others, 3)}. Choose a new folder."
        )
    return found


def _libraries() -> dict[str, bytes]:
    """Return the files of the page's two libraries and their licences, by their paths.

    Neither npm package has its licence's text. ONNX Runtime's comes from its Python package.
    Holistic's is the Apache License 2.0, of which JAX has a plain copy.
    """
    runtime = npm_packages.files_of(npm_packages.ONNXRUNTIME)
    installed = importlib.resources.files("onnxruntime")
    runtime["LICENSE.txt"] = (installed / "LICENSE").read_bytes()
    runtime["ThirdPartyNotices.txt"] = (installed / "ThirdPartyNotices.txt").read_bytes()
    holistic = npm_packages.files_of(npm_packages.HOLISTIC)
    apache = importlib.metadata.distribution("jax").read_text("licenses/LICENSE")
    assert apache is not None
    holistic["LICENSE.txt"] = apache.encode()
    by_folder = {"onnxruntime": runtime, "holistic": holistic}
    return {f"{folder}/{n}": x for folder, each in by_folder.items() for n, x in each.items()}


def _parts_of(onnx_file: bytes) -> list[tuple[str, int]]:
    """Return the components of the file's input, which ONNX Runtime cannot tell a browser."""
    import onnx

    metadata = {each.key: each.value for each in onnx.load_from_string(onnx_file).metadata_props}
    return json.loads(metadata["parts"])


def _settings(card: Card, parts: list[tuple[str, int]]) -> dict[str, Any]:
    """Return what the page must know about the model. It is public, so it has no path or name."""
    pose, fps = card.inputs.pose, card.inputs.fps
    assert pose and fps
    shortest = card.segmenter.shortest_frames if card.segmenter else 0
    return {
        "version": _VERSION,
        "parts": parts,
        "usesFace": "face" in stored_components(card.inputs.kind, pose),
        "bones": {name: part.bones for name, part in LAYOUTS["holistic"].components.items()},
        "aspectRatio": pose.aspect_ratio if _takes_shares(card) else None,
        "minPointConfidence": pose.min_confidence,
        "fps": fps,
        "leastSeconds": max(_LEAST_MOVEMENT_SECONDS, shortest / 3 / fps),
        "mostSeconds": MAY_BE_SEVERAL * card.sentence_frames / fps,
        "vocabulary": card.vocabulary.tokens,
        "level": card.vocabulary.level,
        "known": _known_words(card),
    }


def _known_words(card: Card) -> list[str]:
    """Return the model's words. A model that spells has only its glosses to list, if it has any."""
    for vocabulary in (card.vocabulary, card.labels and card.labels.vocabulary):
        if vocabulary and vocabulary.level == "word":
            return list(vocabulary.tokens[len(SPECIALS) :])
    return []
