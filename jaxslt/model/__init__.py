"""The paper's model and its loss, as pure Flax modules and functions that read and write no files.

The paper is Voskou et al., "Stochastic Transformer Networks with Linear Competing Units" (ICCV
2021). To follow it, read these in order:

    posterior.py    Gaussian weights: their KL (eq. 4), and a draw of them (eq. 5).
    lwta.py         Competing units: the winners' KL (eq. 3), and a draw of the winners (eq. 6).
    transformer/    The Transformer that is built of those two layers. Start at network.py.
    loss.py         The negative ELBO (eq. 1).

They rest on these:

    noise.py        The random draws.
    layers.py       Ordinary dense layers, norms and dropout.
    network.py      The methods that every network has.
    forward.py      One pass of a training batch through a network.
    beam_cache.py   The keys and values that a decoder keeps during a search.
    variables.py    The tree of a network's parameters and statistics.

The rest is not in the paper:

    training_loss.py    Eq. 1 plus the further terms that a run may ask for.
    ctc.py, prior.py    Two of those terms: recognition, and a prior from a parent model.
    t5/                 A pretrained language model in place of the paper's Transformer.
    extensions.py       A user's own functions and modules.
    parts.py            The parts of a network that a config can freeze.
    part_settings.py    The config keys in which two networks must agree to share a part.

Axes in shapes: `batch` clips, `frames` the source's length, `positions` the length of the encoder's
output, `tokens` the target's length, `queries` and `slots` the two sides of an attention, `beams`,
`heads`, `depth` a head's size, `width` the model's, `units` the U competitors of a block, `blocks`,
`words` the vocabulary, and `labels` the CTC head's vocabulary. An axis marked `#` may have size 1,
and `*` stands for any number of axes.
"""
