"""Compares an ONNX file with the model that it came from, and times it on one thread.

    python benchmarks/onnx_agreement.py MODEL model.onnx clips.npz

The .npz file has an array of points or of features for each clip, at the model's frame rate.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import onnxruntime

import jaxslt
from jaxslt.data.vocabulary import Vocabulary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "file", "clips"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    clips = [clip.astype(np.float32) for clip in np.load(arguments.clips).values()]
    expected = jaxslt.Translator.load(arguments.model).translate(clips)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(arguments.file, options)
    about = session.get_modelmeta().custom_metadata_map
    vocabulary = Vocabulary(tuple(json.loads(about["vocabulary"])), about["level"])
    clip_input, _ = session.get_inputs()
    same, seconds = 0, []
    for clip, sentence in zip(clips, expected, strict=True):
        start = time.perf_counter()
        tokens, _ = session.run(None, {clip_input.name: clip, "fps": np.array(0, np.float32)})
        seconds.append(time.perf_counter() - start)
        same += vocabulary.decode(tokens.tolist()) == sentence
    print(
        f"{arguments.file.stat().st_size:,} bytes. {same} of {len(clips)} sentences are the same."
    )
    print(f"A sentence takes a median of {1000 * np.median(seconds):.0f} ms.")


if __name__ == "__main__":
    main()
