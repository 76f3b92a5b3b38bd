"""Translates the YAML files of SignJoey and of the paper's authors into our keys.

Each key is translated, checked against the one value that we implement, or known to change no
result. Anything else is refused by name. A key that a file omits has SignJoey's default.
"""

from pathlib import Path
from typing import Any

from jaxslt.errors import JaxsltError

_SIDES = ("model.encoder", "model.decoder")
_FRAMES, _WORDS = (f"{side}.embeddings" for side in _SIDES)

# Their key: (our key, their default).
_RENAMED: dict[str, tuple[str, Any]] = {
    "data.train": ("data.train", None),
    "data.dev": ("data.dev", None),
    "data.test": ("data.test", None),
    "data.max_sent_length": ("data.max_frames", None),
    "data.frame_subsampling_ratio": ("data.stride", "1"),
    "data.level": ("text.level", "word"),
    "data.txt_lowercase": ("text.lowercase", "false"),
    "training.random_seed": ("seed", "42"),
    "training.epochs": ("train.epochs", "500"),
    "training.learning_rate": ("train.learning_rate", "3e-4"),
    "training.betas": ("train.betas", ["0.9", "0.999"]),
    "training.weight_decay": ("train.weight_decay", "0"),
    "training.label_smoothing": ("train.label_smoothing", "0"),
    "training.recognition_loss_weight": ("train.ctc_weight", "1"),
    "training.validation_freq": ("train.validate_every", "100"),
    "training.patience": ("train.plateau.patience", "10"),
    "training.decrease_factor": ("train.plateau.factor", "0.1"),
    "training.learning_rate_min": ("train.plateau.min_learning_rate", "1e-8"),
    "training.kl_weight": ("kl.scale", "0"),
    "training.eval_batch_size": ("decode.batch_size", "32"),
    "training.translation_max_output_length": ("decode.max_length", None),
    "model.inference_sample_size": ("decode.samples", "1"),
    "model.encoder.num_layers": ("model.encoder_layers", "8"),
    "model.decoder.num_layers": ("model.decoder_layers", "4"),
}

_METRICS = {"bleu": "bleu4", "chrf": "chrf", "wer": "gloss_wer"}

# Keys that decide what the network computes, with the one value that we implement.
_NETWORK = {
    "model.tied_softmax": "false",
    "model.encoder.skip_encoder": "false",
    f"{_WORDS}.bayesian": "false",
    **{f"{side}.type": "transformer" for side in _SIDES},
    **{f"{part}.ibp": "false" for part in (*_SIDES, _FRAMES, _WORDS)},
    **{f"{part}.scale": "false" for part in (_FRAMES, _WORDS)},
    **{f"{part}.norm_type": "batch" for part in (_FRAMES, _WORDS)},
}
# The same for keys that matter to training alone.
_TRAINING = {
    "data.random_train_subset": "-1",
    "data.random_dev_subset": "-1",
    "data.random_frame_subsampling": "false",
    "data.txt_voc_min_freq": "1",
    "training.translation_loss_weight": "1",
    "training.optimizer": "adam",
    "training.eps": "1e-8",
    "training.amsgrad": "false",
    "training.early_stopping_metric": "eval_metric",
    "training.batch_type": "sentence",
    "training.translation_normalization": "batch",
    "training.eval_translation_beam_size": "1",
    "training.shuffle": "true",
    "model.initializer": "xavier",
    "model.bias_initializer": "zeros",
    "model.init_gain": "1",
    "model.embed_initializer": "xavier",
    "model.embed_init_gain": "1",
    **{f"{part}.freeze": "false" for part in (*_SIDES, _FRAMES, _WORDS)},
}
# SignJoey's defaults that differ from the value that we implement.
_THEIR_DEFAULTS = {
    "training.optimizer": "radam",
    "model.embed_initializer": "normal",
    **{f"{side}.type": "recurrent" for side in _SIDES},
    **{f"{part}.norm_type": "none" for part in (_FRAMES, _WORDS)},
}
_WITHOUT_EFFECT = {
    "name",
    *(f"data.{key}" for key in ("version", "sgn", "txt", "gls", "feature_size", "batch_size")),
    "data.gls_vocab",
    "testing.recognition_beam_sizes",
    *(f"training.{key}" for key in ("model_dir", "overwrite", "use_cuda", "keep_last_ckpts")),
    *(f"training.{key}" for key in ("logging_freq", "num_valid_log", "eval_recognition_beam_size")),
    *(f"training.reset_{key}" for key in ("best_ckpt", "scheduler", "optimizer")),
    "training.eval_translation_beam_alpha",
    f"{_WORDS}.lwta_competitors",
}


def recognize(tree: dict[str, Any]) -> bool:
    """Tell whether a config is SignJoey's, which has a section `model.encoder`."""
    return isinstance(model := tree.get("model"), dict) and "encoder" in model


def _plain(value: Any) -> Any:
    try:
        return float(value)
    except (TypeError, ValueError):
        return {"yes": "true", "no": "false"}.get(text := str(value).lower(), text)


class _Keys:
    """SignJoey's keys. Reading one removes it, so that whatever is left was not understood."""

    def __init__(self, flat: dict[str, Any]) -> None:
        self.left = {key: value for key, value in flat.items() if value is not None}
        self.lacking: list[str] = []

    def take(self, key: str, default: Any = None) -> Any:
        return self.left.pop(key, default)

    def common(self, keys: list[str], default: Any) -> Any:
        """Return the value of several of SignJoey's keys that are one key in our config."""
        values = [self.take(key, default) for key in keys]
        if len({_plain(value) for value in values}) > 1:
            self.lacking.append(f"different values for {', '.join(keys)}")
        return values[0]

    def require(self, implemented: dict[str, str]) -> None:
        for key, ours in implemented.items():
            theirs = self.take(key, _THEIR_DEFAULTS.get(key, ours))
            if _plain(theirs) != _plain(ours):
                self.lacking.append(f"{key}: {theirs} (only {ours})")


def translate(flat: dict[str, Any], path: Path, *, training: bool = True) -> dict[str, Any]:
    """Return our dotted keys for SignJoey's, and refuse what jaxslt does not implement.

    Without `training`, only the keys that decide what a trained network computes are checked.
    """
    keys = _Keys(flat)
    ours = {new: keys.take(old, default) for old, (new, default) in _RENAMED.items()}
    ours |= _network(keys) | _data(keys) | _schedule(keys, training)
    keys.require(_NETWORK | _TRAINING if training else _NETWORK)
    if str(ours["data.stride"]) not in ("1", "2"):  # They then start at a later frame.
        keys.lacking.append(f"data.frame_subsampling_ratio: {ours['data.stride']} (only 1 or 2)")
    if ours["text.level"] != "word":
        keys.lacking.append(f"data.level: {ours['text.level']} (only word)")
    for key in keys.left.keys() - _WITHOUT_EFFECT - _TRAINING.keys():
        if training or key.startswith("model."):
            keys.lacking.append(key)
    if keys.lacking:
        raise JaxsltError(
            f"{path} asks for what jaxslt lacks. Change or remove:\n  "
            + "\n  ".join(sorted(keys.lacking))
        )
    return ours


def _network(keys: _Keys) -> dict[str, Any]:
    def both(name: str) -> list[str]:
        return [f"{side}.{name}" for side in _SIDES]

    glosses = _plain(keys.take("model.gloss_input", "false")) == "true"
    switches = [*both("bayesian_attention"), *both("bayesian_feedforward")]
    switches += ["model.decoder.bayesian_output", *([] if glosses else [f"{_FRAMES}.bayesian"])]
    gaussian = _plain(keys.common(switches, "false")) == "true"
    activation = keys.common(both("activation"), "relu")
    embeddings = [f"{_WORDS}.activation_type"]
    ours = {}
    if glosses:
        keys.require({f"{_FRAMES}.bayesian": "false"})
        embeddings.append(f"{_FRAMES}.activation_type")
    else:
        ours["model.frame_activation"] = keys.take(f"{_FRAMES}.activation_type", "none")
    dropout = keys.left.get("model.encoder.dropout", "0.2")
    sizes = both("hidden_size") + both("embeddings.embedding_dim")
    competitors = [*both("lwta_competitors"), f"{_FRAMES}.lwta_competitors"]
    mean_weights = _plain(keys.take("model.simplified_inference", "true")) == "true"
    ours |= {
        "data.source": "gloss" if glosses else "frames",
        "model.width": keys.common(sizes, "512"),
        "model.heads": keys.common(both("num_heads"), "8"),
        "model.feed_forward": keys.common(both("ff_size"), "2048"),
        "model.dropout": keys.common(both("dropout") + both("embeddings.dropout"), dropout),
        "model.competitors": keys.common(competitors, "4"),
        "model.word_activation": keys.common(embeddings, "relu"),
        "decode.weights": "mean" if mean_weights else "sampled",
    }
    if gaussian:
        return ours | {"model.activation": activation}
    return ours | {
        "model.weights": "ordinary",
        "model.activation": "relu",  # Their ordinary feed-forward ignores the key.
        "model.encoder_attention_scale": 1.0,
        "model.feed_forward_scale": 1.0,
        "model.frame_norm_first": True,
        "model.logits_bias": False,
    }


def _data(keys: _Keys) -> dict[str, Any]:
    """Return the config's paths, which SignJoey takes as relative to the working folder."""
    paths = {
        "data.folder": keys.take("data.data_path", "data"),
        "text.vocabulary": keys.take("data.txt_vocab"),
        "train.init_from": keys.take("training.load_model"),
    }
    return {key: path and str(Path(str(path)).absolute()) for key, path in paths.items()}


def _schedule(keys: _Keys, training: bool) -> dict[str, Any]:
    ours: dict[str, Any] = {}
    size, parts = (
        keys.take("training.batch_size", "32"),
        keys.take("training.batch_multiplier", "1"),
    )
    whole = str(size).isdecimal() and str(parts).isdecimal()
    ours["train.batch_size"] = int(size) * int(parts) if whole else size
    ours["train.accumulate"] = parts
    metric = str(keys.take("training.eval_metric", "bleu"))
    if training and metric not in _METRICS:
        keys.lacking.append(f"training.eval_metric: {metric} (only {', '.join(_METRICS)})")
    ours["train.select_by"] = _METRICS.get(metric, "bleu4") if training else "bleu4"
    if (scheduling := keys.take("training.scheduling")) is None:
        ours["train.plateau.factor"] = 1.0
    elif scheduling != "plateau" and training:
        keys.lacking.append(f"training.scheduling: {scheduling} (only plateau)")
    # A list of several is their search on dev, which is `evaluate --tune` here.
    for name, key in (("sizes", "decode.beam"), ("alphas", "decode.alpha")):
        values = keys.take(f"testing.translation_beam_{name}")
        if isinstance(values, list) and len(values) == 1:
            ours[key] = values[0]
    return ours
