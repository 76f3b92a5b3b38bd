"""The tiny model that was recorded from the authors' code."""

from pathlib import Path

import numpy as np
from flax.traverse_util import unflatten_dict

from jaxslt.config.schema import ModelConfig
from jaxslt.storage.signjoey_checkpoints import convert

TINY = Path(__file__).parents[1] / "samples" / "tiny"
CONFIG = ModelConfig(width=16, heads=2, feed_forward=32, dropout=0.0, precision="float32")
STEP, INFERENCE = (dict(np.load(TINY / f"{name}.npz")) for name in ("train_step", "inference"))
VARIABLES = unflatten_dict(convert(np.load(TINY / "weights.npz"), CONFIG), sep="/")
