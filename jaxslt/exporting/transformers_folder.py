"""Writes a T5 of glosses as a folder that Hugging Face's Transformers loads.

This is the reverse of `jaxslt/pretrained/`. The folder has the mean weights, with the updates added
to the pretrained kernels.
"""

import base64
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from sentencepiece import sentencepiece_model_pb2

from jaxslt import files
from jaxslt.data.vocabulary import BOS, EOS, SPECIALS, UNK, Vocabulary
from jaxslt.errors import JaxsltError
from jaxslt.model.parts import NEW_ROWS
from jaxslt.model.posterior import point_values
from jaxslt.model.t5.architecture import Architecture
from jaxslt.model.t5.merging import with_merged_updates
from jaxslt.model.t5.pretrained_layers import GAIN
from jaxslt.pretrained.weights import BLOCKS, STACKS, Tensors, values_path
from jaxslt.storage.runs import run_that_owns
from jaxslt.trained.card import Card, Model

# T5's first three tokens, and the ids that they have here. Its padding also starts a sentence.
_SPECIALS = {"<pad>": BOS, "</s>": EOS, "<unk>": UNK}
_PAD_ID, _END_ID, _UNKNOWN_ID = range(3)
_SPECIAL_IDS = {"pad_token_id": _PAD_ID, "decoder_start_token_id": _PAD_ID, "eos_token_id": _END_ID}
_TOKENIZER_CONFIG = {
    "tokenizer_class": "PreTrainedTokenizerFast",  # T5Tokenizer cannot spell in bytes, as mT5 does.
    "model_input_names": ["input_ids", "attention_mask"],
    "clean_up_tokenization_spaces": False,
    **dict(zip(("pad_token", "eos_token", "unk_token"), _SPECIALS, strict=True)),
}
_MODEL_CARD = """\
---
library_name: transformers
pipeline_tag: translation
tags: [sign-language, jaxslt]
---

# A T5 that translates sign language glosses

This model was fine-tuned with jaxslt from `{pretrained}`.
The licences of that model and of the training data apply to it.

## Prepare the glosses

Write the glosses in lower case, and turn their hyphens and underscores into spaces. For example,
`I CAN'T-SEE YOU` becomes `i can't see you`. The model saw no other form in training. Add no prefix.

## Translate with Transformers

```python
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

folder = "."  # The folder that holds this file.
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForSeq2SeqLM.from_pretrained(folder)
text = "I CAN'T-SEE YOU".lower().replace("-", " ").replace("_", " ")
tokens = model.generate(**tokenizer(text, return_tensors="pt"))
print(tokenizer.decode(tokens[0], skip_special_tokens=True))
```

## Convert it for CTranslate2

    ct2-transformers-converter --model . --output_dir ../converted

Give CTranslate2 the tokens of this folder's tokenizer, and set `disable_unk=True`.

## Differences from jaxslt

- The folder has the mean weights. It draws no samples, and it has no confidences.
- Greedy search writes the sentences of `jaxslt translate --weights mean --beam 1`, unless one does
  not end within {limit} tokens. Beam search may choose other sentences, because each program has
  its own length penalty and its own rule for stopping.
- The model writes fluent sentences even where it has understood nothing. Have a person who knows
  the sign language check any translation that matters.
"""


def write(model: Model, folder: Path) -> None:
    """Write the model's weights, its tokenizer and a model card into a new or empty folder."""
    card = model.card
    if card.pretrained is None or card.inputs.glosses is None:
        found = f"takes {card.inputs.describe()}" if card.pretrained else "is not a T5"
        raise JaxsltError(
            f"{model.name} {found}. Only a T5 that translates glosses, such as a run of "
            "t5-gloss2text, can be written for Transformers."
        )
    if card.threshold:
        raise JaxsltError(
            f"{model.name} withholds doubtful sentences, and Transformers would write them all. "
            "Export the model that it was calibrated from."
        )
    if card.config.decode.ctc_weight and card.labels and card.labels.joint:
        raise JaxsltError(
            f"{model.name} searches with its CTC head, which Transformers lacks. To do without "
            "the head, add `ctc_weight=0`."
        )
    _require_unused(folder)
    t5, limit = card.pretrained.architecture, card.config.decode.max_length or card.length_limit
    ids = [*_SPECIALS.values(), *range(len(SPECIALS), len(card.vocabulary))]
    descriptions = {
        "tokenizer.json": _tokenizer(card.vocabulary),
        "tokenizer_config.json": _TOKENIZER_CONFIG,
        "generation_config.json": _generation_config(card, limit),
        "config.json": _config(t5, len(ids), card.config.model.dropout),  # Last: it marks a model.
    }
    contents: dict[str, str | bytes] = {
        "model.safetensors": safetensors.numpy.save(_tensors(model, t5, ids), {"format": "pt"}),
        "README.md": _MODEL_CARD.format(pretrained=card.pretrained, limit=limit),
        **{name: json.dumps(x, ensure_ascii=False, indent=1) for name, x in descriptions.items()},
    }
    files.write_all({folder / name: content for name, content in contents.items()})


def _require_unused(folder: Path) -> None:
    if run := run_that_owns(folder):
        raise JaxsltError(f"{folder} is a part of the run {run}. Choose another `out=`.")
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise JaxsltError(f"{folder} is in use. Choose a new or empty folder as `out=`.")
    files.require_writable(folder / "config.json")


def _tensors(model: Model, t5: Architecture, ids: list[int]) -> Tensors:
    """Return the weights under Transformers' names. `ids` are our ids of the tables' rows."""
    params = with_merged_updates(point_values(model.variables["params"]))

    def array(layer: str) -> np.ndarray:
        values = np.array(params[values_path(layer, params)])
        if (updates := params.get(f"{layer}/{NEW_ROWS}")) is not None:
            values[-len(updates) :] += updates
        return values * params[f"{layer}/{GAIN}"]

    tensors = {"shared.weight": array("decoder/embedding")[ids]}
    if not t5.tied:
        tensors["lm_head.weight"] = array("decoder/logits")[ids]
    for ours, (stack, kinds) in STACKS.items():
        tensors[f"{stack}.final_layer_norm.weight"] = array(f"{ours}/norm")
        first = f"{stack}.block.0.layer.0.SelfAttention"
        tensors[f"{first}.relative_attention_bias.weight"] = array(f"{ours}/positions")
        for number in range(t5.decoder_layers if stack == "decoder" else t5.encoder_layers):
            for place, kind in enumerate(kinds):
                block, prefix = f"{ours}/{kind}_{number}", f"{stack}.block.{number}.layer.{place}"
                tensors[f"{prefix}.layer_norm.weight"] = array(f"{block}/norm")
                module, layers = BLOCKS[kind]
                for layer, joined in layers.items():
                    names = ["wi_0", "wi_1"] if joined == "wi" and t5.gated else joined.split()
                    kernels = np.split(array(f"{block}/{layer}").T, len(names))
                    for name, kernel in zip(names, kernels, strict=True):
                        tensors[f"{prefix}.{module}.{name}.weight"] = np.ascontiguousarray(kernel)
    return tensors


def _config(t5: Architecture, words: int, dropout: float) -> dict[str, Any]:
    activation = t5.activation.removesuffix("_tanh")  # A gated GELU always has that form there.
    return {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        "is_encoder_decoder": True,
        "vocab_size": words,
        "d_model": t5.width,
        "d_kv": t5.depth,
        "d_ff": t5.feed_forward,
        "num_heads": t5.heads,
        "num_layers": t5.encoder_layers,
        "num_decoder_layers": t5.decoder_layers,
        "feed_forward_proj": f"gated-{activation}" if t5.gated else activation,
        "relative_attention_num_buckets": t5.buckets,
        "relative_attention_max_distance": t5.max_distance,
        "layer_norm_epsilon": t5.epsilon,
        "dropout_rate": dropout,
        "tie_word_embeddings": t5.tied,
        **_SPECIAL_IDS,
    }


def _generation_config(card: Card, max_length: int) -> dict[str, Any]:
    return {
        "num_beams": card.config.decode.beam,
        "max_new_tokens": max_length,
        "no_repeat_ngram_size": card.config.decode.block_repeats,
        "suppress_tokens": [_PAD_ID, _UNKNOWN_ID],
        **_SPECIAL_IDS,
    }


def _tokenizer(vocabulary: Vocabulary) -> dict[str, Any]:
    """Describe SentencePiece's model in the form of Hugging Face's library Tokenizers."""
    model = sentencepiece_model_pb2.ModelProto.FromString(vocabulary.sentencepiece)
    scores = {each.piece: each.score for each in model.pieces}
    lowest = min(scores.values())  # For the rows of the pretrained tables that no piece has.
    pieces = [(token, 0.0) for token in _SPECIALS]
    pieces += [(token, scores.get(token, lowest)) for token in vocabulary.tokens[len(SPECIALS) :]]
    table = base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode()
    words = {"type": "WhitespaceSplit"}
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    end = {"SpecialToken": {"id": "</s>", "type_id": 0}}
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": token, "special": True, **plain}
            for index, token in enumerate(_SPECIALS)
        ],
        "normalizer": {"type": "Precompiled", "precompiled_charsmap": table} if table else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [words, spaces]},
        "post_processor": {
            "type": "TemplateProcessing",
            "single": [first, end],
            "pair": [first, end, second, end],
            "special_tokens": {"</s>": {"id": "</s>", "ids": [_END_ID], "tokens": ["</s>"]}},
        },
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, spaces]},
        "model": {
            "type": "Unigram",
            "unk_id": _UNKNOWN_ID,
            "byte_fallback": model.trainer_spec.byte_fallback,
            "vocab": pieces,
        },
    }
