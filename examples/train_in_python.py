"""Train on arrays, evaluate, and translate. The clips are made up: a shape for each word."""

import numpy as np

import jaxslt

WORDS = ["rain", "sun", "wind", "snow"]
SETTINGS = {
    "model": {
        "width": 16,
        "heads": 2,
        "feed_forward": 32,
        "encoder_layers": 1,
        "decoder_layers": 1,
    },
    "train": {"steps": 200, "batch_size": 8, "buckets": 1, "validate_every": 200},
    "train.learning_rate": 0.01,
}


def made_up(count: int, seed: int) -> list[dict]:
    random, clips = np.random.default_rng(seed), []
    for number in range(count):
        signs = random.permutation(len(WORDS))[:2]
        frames = np.eye(len(WORDS))[signs].repeat(3, 0) + random.normal(0, 0.1, (6, len(WORDS)))
        clips.append(
            {"id": str(number), "frames": frames, "text": " ".join(WORDS[n] for n in signs)}
        )
    return clips


train, dev = made_up(64, seed=0), made_up(8, seed=1)

if __name__ == "__main__":
    run = jaxslt.train("small", "runs/arrays", train=train, dev=dev, settings=SETTINGS)
    print("Word error rate:", jaxslt.evaluate(run.path, data=dev).wer)
    print(jaxslt.Translator.load(run.path).translate([dev[0]["frames"]]))
