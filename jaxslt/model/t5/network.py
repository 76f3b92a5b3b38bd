"""A pretrained T5 behind glosses, or behind our encoder of frames."""

import flax.linen as nn
from jaxtyping import Array, Bool, Float, Int

from jaxslt.config.schema import ModelConfig
from jaxslt.model.beam_cache import BeamCache, empty_cache
from jaxslt.model.network import Beams, Encoding, Mode, Source, TokenAxis, TokenStates
from jaxslt.model.noise import Noise
from jaxslt.model.parts import NEW_ROWS
from jaxslt.model.t5.architecture import Architecture
from jaxslt.model.t5.stacks import Logits, TextDecoder, TextEncoder
from jaxslt.model.transformer.attention import dense
from jaxslt.model.transformer.decoder import ClipMemory
from jaxslt.model.transformer.embeddings import drop_positions
from jaxslt.model.transformer.encoder import build_encoder, run_encoder


class T5(nn.Module):
    """T5's encoder and decoder. `Network` describes the methods.

    Glosses enter as text. Frames pass through our encoder, which also feeds the CTC head, and then
    through a dense layer, the bridge, whose output stands in for T5's word embeddings.

    Attributes:
        words: the size of the vocabulary.
        reads_text: whether the source is the tokens of glosses, and not frames.
        labels: the size of the CTC head's vocabulary, or None where there is no such head.
        new_letters: how many tokens at the vocabulary's end the pretrained model lacked.
    """

    config: ModelConfig
    t5: Architecture
    words: int
    reads_text: bool
    labels: int | None = None
    mode: Mode = Mode()
    new_letters: int = 0

    def setup(self) -> None:
        config = self.config
        if not self.reads_text:
            self.encoder = build_encoder(config, self.mode, None)
            self.bridge = dense(config, self.t5.width, "contract")
        self.head = dense(config, self.labels, "logits") if self.labels else None
        self.text_encoder = TextEncoder(config, self.t5)
        self.decoder = TextDecoder(config, self.t5, self.words, self.new_letters)

    def encode(self, source: Source, mask: Bool[Array, "batch frames"], noise: Noise) -> Encoding:
        embedding = self.decoder.embedding
        if self.reads_text:
            embedded = drop_positions(
                embedding(source), "source", self.config.source_dropout, noise
            )
            h = signs = self.text_encoder(embedded, mask, noise)
        else:
            signs, mask = run_encoder(self.encoder, self.config.width, source, mask, noise)
            h = self.text_encoder(embedding.scaled(self.bridge(signs, noise)), mask, noise)
        ctc_logits = self.head(signs, noise) if self.head else None
        return Encoding(self.decoder.read(h, mask, noise), mask, ctc_logits, h)

    def decode(
        self,
        tokens: Int[Array, "batch tokens"],
        mask: Bool[Array, "batch tokens"],
        context: ClipMemory,
        noise: Noise,
    ) -> tuple[Logits, TokenStates]:
        return self.decoder(tokens, context, noise)

    def init_cache(self, context: ClipMemory, beam: int, max_length: int) -> BeamCache:
        return empty_cache(context.layers, beam, max_length)

    def step(
        self,
        tokens: Beams,
        parents: Beams,
        position: Int[Array, ""],
        cache: BeamCache,
        context: ClipMemory,
        noise: Noise,
    ) -> tuple[Float[Array, "batch beams words"], BeamCache, Float[Array, "batch beams positions"]]:
        return self.decoder.step(tokens, parents, position, cache, context, noise)

    def token_axes(self) -> dict[str, TokenAxis]:
        return {
            "decoder/embedding/table": TokenAxis("words", 0),
            "decoder/logits/table": TokenAxis("words", 0),
            f"decoder/embedding/{NEW_ROWS}": TokenAxis("new_letters", 0),
            f"decoder/logits/{NEW_ROWS}": TokenAxis("new_letters", 0),
            "head/kernel": TokenAxis("labels", 1),
            "head/bias": TokenAxis("labels", 0),
        }
