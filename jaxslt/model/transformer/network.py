"""The paper's network: a pre-norm Transformer. Its baseline and ablations are settings of it."""

import flax.linen as nn
from jaxtyping import Array, Bool, Float, Int

from jaxslt.config.schema import ModelConfig
from jaxslt.model.beam_cache import BeamCache, empty_cache
from jaxslt.model.network import Beams, Encoding, Mode, Source, TokenAxis, TokenStates
from jaxslt.model.noise import Noise
from jaxslt.model.transformer.attention import dense
from jaxslt.model.transformer.decoder import ClipMemory, Decoder
from jaxslt.model.transformer.encoder import build_encoder, run_encoder


class Transformer(nn.Module):
    """An encoder, a decoder and perhaps a CTC head. `Network` describes its methods.

    Attributes:
        words: the size of the output's vocabulary.
        glosses: that of the input's, or None where the input is frames.
        labels: that of the CTC head's, or None where there is no such head.
    """

    config: ModelConfig
    words: int
    glosses: int | None = None
    labels: int | None = None
    mode: Mode = Mode()

    def setup(self) -> None:
        self.encoder = build_encoder(self.config, self.mode, self.glosses)
        self.decoder = Decoder(self.config, self.mode, self.words)
        self.head = dense(self.config, self.labels, "logits") if self.labels else None

    def encode(self, source: Source, mask: Bool[Array, "batch frames"], noise: Noise) -> Encoding:
        h, mask = run_encoder(self.encoder, self.config.width, source, mask, noise)
        context = self.decoder.read(h, mask, noise)
        return Encoding(context, mask, self.head(h, noise) if self.head else None, h)

    def decode(
        self,
        tokens: Int[Array, "batch tokens"],
        mask: Bool[Array, "batch tokens"],
        context: ClipMemory,
        noise: Noise,
    ) -> tuple[Float[Array, "batch tokens words"], TokenStates]:
        return self.decoder(tokens, mask, context, noise)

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
            "encoder/embedding/table": TokenAxis("glosses", 0),
            "decoder/embedding/table": TokenAxis("words", 0),
            "decoder/logits/kernel": TokenAxis("words", 1),
            "decoder/logits/bias": TokenAxis("words", 0),
            "head/kernel": TokenAxis("labels", 1),
            "head/bias": TokenAxis("labels", 0),
        }
