"""The CTC loss, prefix scores and joint search, each against a sum over every path."""

import collections
import itertools

import jax
import numpy as np
import pytest

from jaxslt.data.labels import BLANK
from jaxslt.data.vocabulary import BOS, EOS, UNK
from jaxslt.inference import ctc_decoding, predictive, rows
from jaxslt.inference.ensemble import Ensemble
from jaxslt.inference.model_data import open_clips
from jaxslt.model.ctc import ctc_loss
from jaxslt.model.noise import Noise
from tests.helpers import as_on_a_gpu, random_clips, random_model


def by_sentence(log_probs, labels):
    """The probability of each sequence of these labels."""
    totals = collections.defaultdict(float)
    for path in itertools.product([BLANK, *labels], repeat=len(log_probs)):
        spelt = tuple(label for label, _ in itertools.groupby(path) if label != BLANK)
        totals[spelt] += np.exp(np.float64(log_probs[np.arange(len(path)), path]).sum())
    return totals


def test_the_loss_and_its_gradient_multiply_in_full_float32():
    def total(logits):
        return ctc_loss(logits, np.ones((2, 5), bool), np.array([[4, 5], [5, 4]])).sum()

    program = jax.jit(jax.value_and_grad(total)).lower(np.zeros((2, 5, 6), np.float32)).as_text()
    products = [line for line in program.splitlines() if "dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)


def test_the_loss_sums_every_path_and_is_zero_for_a_clip_that_is_too_short():
    logits = np.random.default_rng(0).normal(size=(3, 5, 6)).astype(np.float32)
    mask = np.arange(5) < np.array([[5], [3], [2]])
    labels = np.array([[4, 5, 4], [4, 4, BLANK], [4, 4, BLANK]])
    loss, grads = jax.vjp(lambda x: ctc_loss(x, mask, labels), logits)
    totals = [
        by_sentence(np.array(jax.nn.log_softmax(x)), [4, 5]) for x in (logits[0], logits[1, :3])
    ]
    wanted = [-np.log(totals[0][4, 5, 4]) / 3, -np.log(totals[1][4, 4]) / 2, 0]
    np.testing.assert_allclose(loss, wanted, rtol=1e-5)
    assert not grads(np.ones(3, np.float32))[0][2].any()


@pytest.mark.parametrize("sentence", [(), (4,), (4, 4), (5, 4, 5)])
def test_the_steps_scores_add_up_to_the_sentences_and_padding_changes_nothing(sentence):
    logits = np.random.default_rng(1).normal(size=(1, 7, 6)).astype(np.float32)
    logits[..., [BOS, EOS]] = -1e4
    frames = ctc_decoding.log_probs(logits, np.arange(7)[None] < 5)
    prefixes, total = ctc_decoding.empty(frames, 1), 0.0
    for token in (*sentence, EOS):
        total += ctc_decoding.next_token(frames, prefixes)[0, 0, token]
        prefixes = ctc_decoding.extend(frames, prefixes, np.array([[token]]), np.array([[0]]))
    wanted = by_sentence(np.array(frames[0, :5]), [UNK, 4, 5])[sentence]
    assert float(total) == pytest.approx(np.log(wanted), rel=1e-5)


def test_a_gpu_extends_the_prefixes_to_the_same_values_with_no_loop():
    logits = np.random.default_rng(2).normal(0, 4, (2, 21, 6)).astype(np.float32)
    frames = ctc_decoding.log_probs(logits, np.arange(21) < np.array([[21], [9]]))

    def spell(frames):
        prefixes = ctc_decoding.empty(frames, 1)
        for token in (4, 4):
            tokens = jax.numpy.full((2, 1), token)
            prefixes = ctc_decoding.extend(frames, prefixes, tokens, 0 * tokens)
        return prefixes[:2]

    wanted = jax.jit(spell)(frames)
    with as_on_a_gpu():
        lowered = jax.jit(lambda x: spell(x)).lower(frames)
    assert "while" not in lowered.as_text()
    found = lowered.compile()(frames)
    np.testing.assert_allclose(np.maximum(found, -1e6), np.maximum(wanted, -1e6), rtol=1e-5)


def test_joint_search_over_samples_finds_the_best_of_all_sentences():
    model, words = random_model(head=True, inference_temperature=1.67), [UNK, *range(4, 9)]
    model.variables["params"]["head"]["bias"] = np.float32([-1, -2, -1e4, -1e4, 0, 0, 0, 0, 0])
    (clip,) = random_clips(4)
    options = {"samples": 3, "beam": 64, "alpha": -1, "max_length": 3, "ctc_weight": 0.6}
    ensemble = Ensemble([model], **options)
    ((_, encoded),) = ensemble.engine.encode(ensemble.sources(open_clips(model.card, [clip])), 64)
    rules = predictive.search_rules(ensemble.options, predictive.search_limits([model.card]))
    running = rows.RunningSearch(ensemble.engine.groups, [-1], rules)
    ((_, tokens, scores),) = *running.add([0], encoded), *running.finish()

    short = [s for size in range(3) for s in itertools.product(words, repeat=size)]
    sentences = [(*s, EOS) for s in short] + list(itertools.product(words, repeat=3))
    padded = np.array([(BOS, *s, *[EOS] * (3 - len(s))) for s in sentences])
    source, inputs = clip[None].repeat(len(padded), 0), padded[:, :-1]

    def outputs(variables, noise: Noise):
        masks = np.ones(source.shape[:2], bool), np.ones(inputs.shape, bool)
        network = model.network.bind(variables)
        encoding = network.encode(source, masks[0], noise)
        logits, _ = network.decode(inputs, masks[1], encoding.context, noise)
        return logits, encoding.ctc_logits[0]

    drawn = jax.jit(lambda samples: samples.map(outputs))(ensemble.engine.groups[0])
    decoder, head = (np.array(jax.nn.log_softmax(x.mean((0, 1)))) for x in drawn)
    totals, wanted = by_sentence(head, words), {}
    for row, s in enumerate(sentences):
        spelt = totals[s[:-1]] if s[-1] == EOS else sum(p for k, p in totals.items() if k[:3] == s)
        if spelt:
            wanted[s] = 0.4 * decoder[row, range(len(s)), s].sum() + 0.6 * np.log(spelt)
    best = max(wanted, key=wanted.get)
    assert len(best) > 1 and tuple(tokens[0, 0, : len(best)]) == best
    assert scores[0, 0] == pytest.approx(wanted[best], rel=1e-4)


def test_runs_merge_repeats_and_a_blank_parts_them():
    assert ctc_decoding.runs([BLANK, 4, 4, BLANK, 4, 5]) == [(4, 1, 3), (4, 4, 5), (5, 5, 6)]
