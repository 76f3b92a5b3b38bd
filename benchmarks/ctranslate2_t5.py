"""CTranslate2's side of `peer.py`'s real sentences. It translates them for each line it reads."""

import json
import os
import sys
from pathlib import Path

import ctranslate2  # type: ignore[import-not-found]
import tokenizers  # type: ignore[import-not-found]

BATCH_SIZE, BEAM = 32, 4


def main(folder: str, compute_type: str) -> None:
    task = json.loads(Path(folder, "task.json").read_text())
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/transformers/tokenizer.json")
    # A batch on each core is faster than all cores on one batch.
    translator = ctranslate2.Translator(
        f"{folder}/ctranslate2",
        "auto",
        compute_type=compute_type,
        inter_threads=len(os.sched_getaffinity(0)),
        intra_threads=1,
    )
    for _ in sys.stdin:
        results = translator.translate_batch(
            [each.tokens for each in tokenizer.encode_batch(task["prepared"])],
            max_batch_size=BATCH_SIZE,
            beam_size=BEAM,
            max_decoding_length=task["max_length"],
            disable_unk=True,
        )
        ids = [list(map(tokenizer.token_to_id, result.hypotheses[0])) for result in results]
        print(json.dumps(tokenizer.decode_batch(ids)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
