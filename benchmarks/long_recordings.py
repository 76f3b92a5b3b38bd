"""How well and how fast a model finds the sentences of a recording that is made of joined clips.

The clips must be arrays of points. docs/results/real-signing.md has the commands.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import jaxslt
from jaxslt.backend import runtime
from jaxslt.config.schema import DataConfig
from jaxslt.data.frames import arrays
from jaxslt.data.manifests import cues
from jaxslt.data.manifests.cues import Cue
from jaxslt.data.opening import open_rows
from jaxslt.data.spec import DataSpec
from jaxslt.scoring.cue_scores import pairs_in_time

Clips = list[tuple[np.ndarray, str]]

JOINS = ("still", "out-of-view", "no-pauses", "trimmed")
LONGEST_PAUSE = 3.0  # Seconds.
TREMBLE = 0.002  # Of a still hand's points, as a share of the image.
TRIMMED = (0.2, 0.5)  # Seconds that are cut from a clip's start and end, where signers rest.


def read_clips(manifest: Path, count: int, seed: int) -> Clips:
    rows = open_rows(DataSpec.of(manifest, DataConfig()))
    chosen = [rows[index] for index in np.random.RandomState(seed).permutation(len(rows))[:count]]
    found = ((arrays.read_frames(at.path, at.key).values, clip.text) for clip, at in chosen)
    return [(frames.astype(np.float32), text) for frames, text in found]


def join(
    clips: Iterable[tuple[np.ndarray, str]], kind: str, fps: float, seed: int
) -> tuple[np.ndarray, list[Cue]]:
    """Return one recording of the clips, and a cue with each clip's times and sentence."""
    random = np.random.RandomState(seed)
    parts, references, frame = [], [], 0
    for frames, text in clips:
        if kind == "trimmed":
            frames = frames[round(TRIMMED[0] * fps) : -round(TRIMMED[1] * fps)]
        pause = frames[-1:].repeat(random.randint(round(LONGEST_PAUSE * fps) + 1), 0)
        if kind == "still":
            pause += random.normal(0, TREMBLE, pause.shape)
        elif kind == "out-of-view":
            pause[:] = np.nan
        else:
            pause = pause[:0]
        parts += [frames, pause]
        references.append(Cue(frame / fps, (frame + len(frames)) / fps, text))
        frame += len(frames) + len(pause)
    return np.concatenate(parts), references


def measure(translator: jaxslt.Translator, clips: Clips, kind: str, fps: float, seed: int) -> str:
    """Stream a recording frame by frame, and return its row of the table."""
    recording, references = join(clips, kind, fps, seed)
    stream, given_at = translator.stream(fps=fps), {}
    for count, frame in enumerate([*recording, None], 1):
        for sentence in stream.finish() if frame is None else stream.push(frame):
            given_at[Cue(sentence.start, sentence.end, sentence.text)] = count / fps
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "found.srt"), Path(folder, "references.srt")
        for path, found in ((ours, list(given_at)), (theirs, references)):
            timed = [(round(cue.start * 1000), round(cue.end * 1000), cue.text) for cue in found]
            path.write_text(cues.format_subtitles(timed, "srt"))
        scores = jaxslt.score(ours, theirs)
    assert isinstance(scores, jaxslt.SubtitleScoring)
    delays = [given_at[cue] - true.end for cue, true in pairs_in_time(list(given_at), references)]
    median, most, worst = np.percentile(delays, [50, 95, 100])
    return (
        f"| {kind} | {len(given_at)} | {scores.wer:.1f} | {scores.time_f1:.1f} "
        f"| {median:.1f} | {most:.1f} | {worst:.1f} |"
    )


def one_hour(model: Path, clips: Clips, fps: float, seed: int) -> str:
    """Time the whole command on an hour without pauses, which has the most sentences."""
    frames = round(3600 * fps)
    repeats = frames // sum(len(values) for values, _ in clips) + 1
    with tempfile.TemporaryDirectory() as folder:
        film = Path(folder, "hour.npy")
        np.save(film, join(clips * repeats, "no-pauses", fps, seed)[0][:frames])
        options = ["--segment", "--fps", str(fps), "--output", str(film.with_suffix(".srt"))]
        began = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "jaxslt", "translate", model, film, *options], check=True
        )
        seconds = time.monotonic() - began
        sentences = len(cues.read_subtitles(film.with_suffix(".srt")))
    gigabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9  # On Linux.
    return f"One hour, {sentences} sentences: {seconds:.0f} s and {gigabytes:.2f} GB."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("manifest", type=Path, help="clips that the model was not trained on")
    parser.add_argument("--fps", type=float, default=10)
    parser.add_argument("--clips", type=int, default=80)
    parser.add_argument("--seed", type=int, default=0, help="chooses the clips and the pauses")
    parser.add_argument("--joins", nargs="+", choices=JOINS, default=JOINS)
    parser.add_argument("--hour", action="store_true", help="measure time and memory instead")
    given = parser.parse_args()
    clips = read_clips(given.manifest, given.clips, given.seed)
    if given.hour:
        print(one_hour(given.model, clips, given.fps, given.seed))
        return
    runtime.configure()
    translator = jaxslt.Translator.load(given.model)
    frames, texts = zip(*clips, strict=True)
    print(f"WER of the cut clips: {jaxslt.score(translator.translate(frames), texts).wer:.1f}")
    print("| joins | cues | WER | F1 | delay in seconds: median | 95th percentile | longest |")
    for kind in given.joins:
        print(measure(translator, clips, kind, given.fps, given.seed), flush=True)


if __name__ == "__main__":
    main()
