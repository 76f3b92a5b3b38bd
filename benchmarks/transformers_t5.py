"""Transformers' side of `peer.py`'s training of t5-small: a step for each line that it reads."""

import sys

import torch
import transformers

SENTENCES, TOKENS, WORDS = 16, 16, 2892  # As in jaxslt_t5.py, which needs jaxslt.


def main(precision: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small").to(device)
    adam = torch.optim.Adam(model.train().parameters(), 1e-4, fused=True)
    tokens = torch.randint(3, WORDS, (SENTENCES, TOKENS), device=device)
    for _ in sys.stdin:
        with torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16"):
            loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
        adam.zero_grad()
        loss.backward()
        adam.step()
        loss.item()
        print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
