"""Transformers' side of `peer.py`'s workloads with t5-small. It runs one for each line it reads."""

import sys

import torch
import transformers

TOKENS, BEAM, WORDS = 16, 4, 2892  # As in workloads.py, which needs jaxslt.


def main(task: str, precision: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained("google-t5/t5-small").to(device)
    model.train(task == "train")
    adam = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    tokens = torch.randint(3, WORDS, (16 if task == "train" else 32, TOKENS), device=device)
    lowered = torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16")
    for _ in sys.stdin:
        if task == "train":
            with lowered:
                loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
            adam.zero_grad()
            loss.backward()
            adam.step()
            loss.item()
        else:
            with lowered, torch.inference_mode():
                found = model.generate(input_ids=tokens, num_beams=BEAM, max_new_tokens=TOKENS)
            assert len(found.tolist()[0]) == TOKENS + 1, "The search ended early."
        print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
