"""Defines a variant of a study and its baseline, and trains a variant's runs."""

import dataclasses
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from jaxslt.config.schema import Config, ModelConfig
from jaxslt.errors import CannotResume
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.storage import runs
from jaxslt.trained.card import Model
from jaxslt.training import loop

# Where SignJoey's ordinary layers differ from the paper's, besides weights and activation.
_SIGNJOEY: dict[str, Any] = {
    "encoder_attention_scale": 1.0,
    "feed_forward_scale": 1.0,
    "frame_norm_first": True,
    "logits_bias": False,
}


@dataclasses.dataclass(frozen=True)
class Variant:
    """One system of a study, which is trained once for each seed.

    Attributes:
        config: its config, whose seed each run replaces.
        extensions: the Python parts with which it is trained and measured.
        origin: where the config came from. Its runs record this.
    """

    config: Config
    extensions: Extensions = NONE
    origin: runs.Origin | None = None

    def train(self, seed: int, run: Path) -> Path:
        """Train or resume the run of one seed, and return the folder of its last checkpoint."""
        config = replace(self.config, seed=seed)
        try:
            end = loop.train(config, run, extensions=self.extensions, origin=self.origin)
        except CannotResume as error:
            remedy = "Rename the variant, or delete that run's folder."
            raise CannotResume(error.cause, remedy) from error
        return run / runs.CHECKPOINTS / str(end.step)

    def load(self, path: Path) -> Model:
        """Open one of the variant's runs or checkpoints with its extensions."""
        return runs.load_model(path).with_extensions(self.extensions)


def runs_folder(study: Path, name: str) -> Path:
    """Return the folder that holds all the runs of the variant of that name."""
    return study / "runs" / name


def baseline_of(config: Config) -> Config:
    """Return the config with ordinary weights, and with ReLU in place of LWTA.

    If the config has the paper's layers, the baseline has SignJoey's, as it does in the paper.
    """
    model = config.model
    changes: dict[str, Any] = {"weights": "ordinary"}
    for key in ("activation", "frame_activation"):
        if getattr(model, key) == "lwta":
            changes[key] = "relu"
    if all(getattr(model, key) == getattr(ModelConfig(), key) for key in _SIGNJOEY):
        changes |= _SIGNJOEY
    rounds = replace(config.train.rounds, choose_by="confidence")  # It has no samples to disagree.
    train = replace(config.train, rounds=rounds)
    return replace(config, model=replace(model, **changes), train=train)


def baseline_extensions(extensions: Extensions) -> Extensions:
    """Return the extensions that still apply to a Transformer with ordinary weights and ReLU."""
    return extensions.only(("encoder", "loss", "optimizer"))
