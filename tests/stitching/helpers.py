"""An invented sign language, in which each sign is one shape of the hand at one place."""

import numpy as np

from tests.helpers import WORDS

_RANDOM = np.random.default_rng(0)
SHAPES = _RANDOM.normal(0, 0.02, (len(WORDS), 21, 2))
PLACES = np.c_[np.linspace(0.3, 0.5, len(WORDS)), _RANDOM.uniform(0.25, 0.45, len(WORDS))]
REST = np.array([0.35, 0.9])
SENTENCES = ["rain sun", "sun wind snow", "fog rain", "snow fog sun", "wind rain", "rain snow fog"]
TINY = {
    "model.width": 16,
    "model.heads": 2,
    "model.feed_forward": 16,
    "model.convolutions": 1,
    "train.batch_size": 8,
    "train.buckets": 1,
    "train.steps": 12,
    "train.warmup": 2,
    "train.segmenter_steps": 0,
    "train.rounds.count": 2,
    "train.rounds.after": 0.5,
    "data.pose.detect_mirroring": False,
}


def signed(text, random, hold=5, rest=2):
    """One hand rests, holds each sign, and rests again. The other hand is out of view."""
    numbers = [WORDS.index(word) for word in text.split()]
    resting = [REST + SHAPES[0]] * rest
    hand = [*resting, *(PLACES[n] + SHAPES[n] for n in np.repeat(numbers, hold)), *resting]
    hand = np.array(hand) + random.normal(0, 0.001, (len(hand), 21, 2))
    return np.concatenate([hand, np.full_like(hand, np.nan)], 1)


def write_data(folder):
    """Write a folder for each sign, sentences, and untranslated clips. Return their settings."""
    random = np.random.default_rng(1)
    for word in WORDS:
        (folder / "signs" / word).mkdir(parents=True)
        for take in range(2):
            np.save(folder / "signs" / word / f"{take}.npy", signed(word, random, hold=9))
    rows = [f"{text.upper()}\t{text}" for text in (*SENTENCES, "rain hail", "hail sleet")]
    (folder / "sentences.tsv").write_text("\n".join(["gloss\ttext", *rows]))
    for number, text in enumerate(SENTENCES * 2):
        np.save(folder / f"clip{number}.npy", signed(text, random))
    rows = [f"clip{number}\t{text}\t{text.upper()}" for number, text in enumerate(SENTENCES * 2)]
    (folder / "translated.tsv").write_text("\n".join(["id\ttext\tgloss", *rows]))
    (folder / "clips.tsv").write_text("\n".join(["id", *(row.split()[0] for row in rows)]))
    return {
        "data.dictionary": folder / "signs",
        "data.sentences": folder / "sentences.tsv",
        "data.untranslated": folder / "clips.tsv",
        "data.pose.layout": "hands",
        "data.fps": 10,
    }
