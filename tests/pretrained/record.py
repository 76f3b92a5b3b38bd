"""Makes the tiny models of tests/samples/t5, and records what Transformers computes with T5s.

Run it with a Python that has PyTorch, Transformers and SentencePiece. No test runs it.
"""

import io
import json
from pathlib import Path

import numpy as np
import sentencepiece
import torch
import transformers

FOLDER = Path(__file__).parent.parent / "samples" / "t5"
HUB = ("google-t5/t5-small", "google/flan-t5-small")
PAIRS = [
    ("translate English to German: The rain stops at noon.", "Der Regen hört mittags auf."),
    ("tomorrow sun", "Tomorrow, the ﬁne sun shines!"),
    ("summarize: " + "snow, wind and then fog in the north; " * 14, "snow " * 19 + "and fog"),
]
LENGTH = 12  # Tokens of a greedy sentence.
ENTRIES = 8  # Of each gradient: so many of its largest, and so many evenly spread.


def make_tiny(kind):
    folder, spiece = FOLDER / kind, io.BytesIO()
    folder.mkdir(parents=True, exist_ok=True)
    words = "rain sun wind snow fog"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*(text for pair in PAIRS for text in pair), *words.split() * 30]),
        model_writer=spiece,
        vocab_size=330 if kind == "mt5" else 70,
        hard_vocab_limit=False,
        byte_fallback=kind == "mt5",
        character_coverage=1.0,
        normalization_rule_name="identity",
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    (folder / "spiece.model").write_bytes(spiece.getvalue())
    size = len(sentencepiece.SentencePieceProcessor(model_proto=spiece.getvalue())) + 3
    sizes = {"d_model": 16, "d_kv": 4, "num_heads": 3, "d_ff": 24, "num_decoder_layers": 1}
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=size,
        num_layers=2 if kind == "mt5" else 1,
        decoder_start_token_id=0,
        **sizes,
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    with torch.no_grad():
        for name, values in model.named_parameters():
            values.copy_(torch.randn_like(values) * 0.4 + ("norm" in name))
    if kind == "mt5":
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) * 0.4)
        config.save_pretrained(folder)
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    else:
        model.save_pretrained(folder)
        (folder / "generation_config.json").unlink()
    return model.eval(), sentencepiece.SentencePieceProcessor(model_proto=spiece.getvalue())


def padded(rows, filler):
    return torch.tensor([row + [filler] * (max(map(len, rows)) - len(row)) for row in rows])


def record(model, encode, name):
    sources, targets = ([encode(pair[side]) for pair in PAIRS] for side in (0, 1))
    inputs = {"input_ids": padded(sources, 0), "attention_mask": padded(sources, -1) >= 0}
    labels = padded(targets, -100)
    output = model(**inputs, labels=labels)
    output.loss.backward()
    columns = np.linspace(3, output.logits.shape[-1] - 1, 40).astype(int)
    greedy = model.generate(**inputs, max_new_tokens=LENGTH, num_beams=1, do_sample=False)
    arrays = {"columns": columns, "logits": output.logits.detach()[labels >= 0][:, columns]}
    facts = {"pairs": PAIRS, "sources": sources, "targets": targets, "loss": output.loss.item()}
    facts |= {"greedy": greedy[:, 1:].tolist(), "tensors": {}}
    places, gradients = [], []
    for tensor, values in model.named_parameters():
        gradient = values.grad.flatten()
        spread = torch.linspace(0, len(gradient) - 2, ENTRIES, dtype=torch.float64).long()
        places.append(torch.cat([gradient.abs().topk(ENTRIES).indices, spread]))
        gradients.append(gradient[places[-1]])
        facts["tensors"][tensor] = list(values.shape)
    arrays |= {"places": torch.stack(places), "gradients": torch.stack(gradients)}
    np.savez_compressed(FOLDER / f"{name}.npz", facts=json.dumps(facts), **arrays)


if __name__ == "__main__":
    for kind in ("t5", "mt5"):
        model, pieces = make_tiny(kind)
        record(model, lambda text, pieces=pieces: pieces.encode(text, add_eos=True), kind)
    for name in HUB:
        # In float32, these deep models' own rounding would use up most of the tests' tolerance.
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).double().eval()
        record(model, transformers.AutoTokenizer.from_pretrained(name).encode, name.split("/")[1])
