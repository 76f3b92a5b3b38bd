"""The peer of `peer.py`: an ordinary pre-norm Transformer of the paper's size, in PyTorch.

It has fused attention and Adam, and a beam search with cached keys and values. Its arguments are
`train` or `decode`, the number of clips, and the precision.
"""

import os
import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

FEATURES, WORDS, FRAMES, TOKENS, BEAM = 1024, 2892, 128, 16, 4
WIDTH, HEADS, HIDDEN, LAYERS, DROPOUT = 512, 8, 2048, 2, 0.2
if os.environ.get("BENCHMARK_TINY"):  # For `accelerator.py --quick`.
    WIDTH, HIDDEN, LAYERS = 16, 32, 1
Pair = tuple[Tensor, Tensor]  # Keys and values, each (batch, heads, slots, depth).


def heads(x: Tensor) -> Tensor:
    return x.unflatten(-1, (HEADS, -1)).transpose(1, 2)


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.output = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.both = nn.Linear(WIDTH, 2 * WIDTH)

    def pair(self, x: Tensor) -> Pair:
        keys, values = self.both(x).chunk(2, -1)
        return heads(keys), heads(values)

    def forward(self, x: Tensor, pair: Pair, causal: bool = False) -> Tensor:
        queries = heads(self.query(x).reshape(len(pair[0]), -1, WIDTH))  # A clip's beams share it.
        mixed = functional.scaled_dot_product_attention(
            queries, *pair, dropout_p=DROPOUT * self.training, is_causal=causal
        )
        return self.output(mixed.transpose(1, 2).reshape(x.shape))


class Layer(nn.Module):
    def __init__(self, decoder: bool) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2 + decoder))
        self.own, self.cross = Attention(), Attention() if decoder else None
        self.dropout = nn.Dropout(DROPOUT)
        self.feed_forward = nn.Sequential(
            nn.Linear(WIDTH, HIDDEN), nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(HIDDEN, WIDTH)
        )

    def forward(self, h: Tensor, clip: Pair | None, past: Pair | None) -> tuple[Tensor, Pair]:
        pair = self.own.pair(x := self.norms[0](h))
        if past:
            pair = torch.cat([past[0], pair[0]], 2), torch.cat([past[1], pair[1]], 2)
        h = h + self.dropout(self.own(x, pair, causal=bool(clip) and not past))
        if self.cross:
            h = h + self.dropout(self.cross(self.norms[2](h), clip))
        return h + self.dropout(self.feed_forward(self.norms[1](h))), pair


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.frames, self.frame_norm = nn.Linear(FEATURES, WIDTH), nn.BatchNorm1d(WIDTH)
        self.words, self.dropout = nn.Embedding(WORDS, WIDTH), nn.Dropout(DROPOUT)
        self.encoder = nn.ModuleList(Layer(False) for _ in range(LAYERS))
        self.decoder = nn.ModuleList(Layer(True) for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        self.logits = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS))
        angles = torch.arange(FRAMES)[:, None] / 1e4 ** torch.linspace(0, 1, WIDTH // 2)
        self.register_buffer("places", torch.cat([angles.sin(), angles.cos()], 1))

    def encode(self, source: Tensor) -> list[Pair]:
        h = self.frame_norm(self.frames(source).flatten(0, 1)).relu().unflatten(0, source.shape[:2])
        h = self.dropout(h + self.places)
        for layer in self.encoder:
            h, _ = layer(h, None, None)
        h = self.norm(h)
        return [layer.cross.pair(h) for layer in self.decoder]

    def decode(self, tokens: Tensor, at: int, clips: list[Pair], past: list) -> Tensor:
        """Logits for tokens from the position `at` on. It extends `past` in place."""
        h = self.dropout(self.words(tokens) + self.places[at : at + tokens.shape[1]])
        for number, layer in enumerate(self.decoder):
            h, past[number] = layer(h, clips[number], past[number])
        return self.logits(h)


def training(model: Transformer, source: Tensor, lowered: torch.autocast) -> Callable[[], object]:
    adam = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    tokens = torch.randint(WORDS, (len(source), TOKENS + 1), device=source.device)

    def step() -> float:
        with lowered:
            logits = model.decode(tokens[:, :-1], 0, model.encode(source), [None] * LAYERS)
            loss = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        adam.zero_grad()
        loss.backward()
        adam.step()
        return float(loss.detach())

    return step


def decoding(model: Transformer, source: Tensor, lowered: torch.autocast) -> Callable[[], object]:
    """Exactly 16 tokens, as ours, so no beam finishes early."""
    model.eval()
    rows = torch.arange(len(source), device=source.device)[:, None]

    @torch.inference_mode()
    @lowered
    def search() -> object:
        clips, past = model.encode(source), list[Pair | None]([None] * LAYERS)
        tokens = rows.new_zeros(len(source) * BEAM, 1)
        scores = source.new_tensor([0] + [-1e9] * (BEAM - 1)).repeat(len(source))
        for at in range(TOKENS):
            logits = model.decode(tokens[:, -1:], at, clips, past)[:, 0]
            totals = scores.reshape(-1, 1) + logits.float().log_softmax(-1)
            scores, best = totals.reshape(len(source), -1).topk(BEAM)
            parents = (rows * BEAM + best // WORDS).flatten()
            tokens = torch.cat([tokens[parents], (best % WORDS).reshape(-1, 1)], 1)
            past = [pair and (pair[0][parents], pair[1][parents]) for pair in past]
        return tokens[::BEAM].tolist()

    return search


def main(task: str, clips: str, precision: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cuda.matmul.allow_tf32 = precision == "tensorfloat32"
    source = torch.randn(int(clips), FRAMES, FEATURES, device=device)
    lowered = torch.autocast(device, torch.bfloat16, enabled=precision == "bfloat16")
    run = (training if task == "train" else decoding)(Transformer().to(device), source, lowered)
    for _ in sys.stdin:
        run()
        print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
