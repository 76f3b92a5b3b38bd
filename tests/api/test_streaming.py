"""Long recordings, from the training of a segmenter to subtitles and streams."""

import dataclasses
import itertools
import json
import logging
import shutil

import jax
import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.data.manifests.cues import read_subtitles
from jaxslt.segmentation import cutting
from jaxslt.segmentation.joined_clips import BEFORE, INSIDE
from jaxslt.storage import runs
from tests.helpers import WIDTH, WORDS, saved_state

FPS = 5
SETTINGS = {"train.steps": 300, "train.validate_every": 300, "train.segmenter_steps": 200}
SETTINGS |= {"data.fps": FPS}
SHAPES = np.random.default_rng(0).standard_normal((len(WORDS), WIDTH))


def sentences(count, seed):
    """Clips of two frames a word. Each ends with the last word, which occurs nowhere else."""
    random, clips = np.random.default_rng(seed), []
    for number in range(count):
        words = [*random.permutation(4)[: random.integers(3, 5)], 4]
        frames = SHAPES[words].repeat(2, 0) + random.normal(0, 0.03, (2 * len(words), WIDTH))
        clips.append({"id": number, "frames": frames, "text": " ".join(WORDS[w] for w in words)})
    return clips


def train(config, folder, **changes):
    clips = {"train": sentences(30, 1), "dev": sentences(8, 2)}
    return jaxslt.train(config, folder, **clips, settings=SETTINGS | changes).path


@pytest.fixture(scope="module")
def plain(config, tmp_path_factory):
    return train(config, tmp_path_factory.mktemp("plain"), **{"train.segmenter_steps": 0})


@pytest.fixture(scope="module")
def segmenting(config, plain, tmp_path_factory):
    """The same run, resumed to add a segmenter."""
    return train(config, shutil.copytree(plain, tmp_path_factory.mktemp("segmenting") / "run"))


CLIPS = [clip["frames"] for clip in sentences(8, 3)]


def film(pause):
    """Returns the clips with `pause(clip)` after each, and each clip's frames in the result."""
    parts = [part for clip in CLIPS for part in (clip, pause(clip))]
    ends = np.cumsum([0, *map(len, parts)]).tolist()
    return np.concatenate(parts), list(zip(ends[:-1:2], ends[1::2], strict=True))


def nobody(clip):
    return np.full((7, WIDTH), np.nan)


def still(clip):
    return clip[-1:].repeat(14, 0)


def no_pause(clip):
    return clip[:0]


def spans(found):
    return [(sentence.start_frame, sentence.end_frame) for sentence in found]


def test_a_model_without_a_segmenter_splits_at_pauses(plain):
    translator = jaxslt.Translator.load(plain)
    frames, true = film(nobody)
    found = list(translator.stream(frames, fps=FPS))
    assert spans(found) == true
    assert [x.text for x in found] == translator.translate(CLIPS)
    assert (found[1].start, found[1].end) == (true[1][0] / FPS, true[1][1] / FPS)
    frames, true = film(still)
    found = spans(translator.stream(frames, fps=FPS))
    assert len(found) == len(true) and np.abs(np.subtract(found, true)).max() <= 3


def test_a_segmenter_needs_no_pauses_and_answers_within_a_second(segmenting):
    frames, true = film(no_pause)
    stream = jaxslt.Translator.load(segmenting).stream(fps=FPS)
    given = [(x, count) for count, frame in enumerate(frames, 1) for x in stream.push(frame)]
    given += [(x, len(frames)) for x in stream.finish()]
    found = spans(x for x, _ in given)
    assert len(found) == len(true) and np.abs(np.subtract(found, true)).max() <= 1
    assert all(count - end <= FPS for (_, count), (_, end) in zip(given, true, strict=True))
    with pytest.raises(jaxslt.JaxsltError, match="has finished"):
        stream.push(frames[0])


@pytest.mark.parametrize("frames_before", [4, 1000])
def test_signs_after_a_pause_are_kept_whatever_the_segmenter_says(
    segmenting, monkeypatch, frames_before
):
    predict = cutting.Predictor.__call__

    def starting_late(self, values):
        prediction = predict(self, values)
        positions = np.arange(len(prediction.classes))
        chosen = np.where(positions < frames_before, BEFORE, INSIDE)
        return prediction._replace(classes=np.where(np.eye(3, dtype=bool)[chosen], 0.0, -9.0))

    monkeypatch.setattr(cutting.Predictor, "__call__", starting_late)
    frames, true = film(nobody)
    found = spans(jaxslt.Translator.load(segmenting).stream(frames, fps=FPS))
    assert found == true


def test_a_segmenter_changes_no_weight_and_belongs_to_one_checkpoint(plain, segmenting, tmp_path):
    before, after = saved_state(plain, 300), saved_state(segmenting, 300)
    assert all(np.array_equal(before[path], after[path]) for path in before)
    segmenter = runs.load_model(segmenting).card.segmenter
    assert segmenter.steps == 200 and runs.load_model(plain).card.segmenter is None
    record = shutil.copytree(segmenting, tmp_path / "run") / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"segmenter_checkpoint": 200}))
    assert runs.load_model(record.parent).card.segmenter is None


def test_a_segmenter_survives_export_compress_and_calibrate(segmenting, tmp_path):
    paths = [tmp_path / f"{name}.safetensors" for name in ("whole", "small", "calibrated")]
    jaxslt.export(segmenting, paths[0])
    jaxslt.compress(paths[0], paths[1])
    jaxslt.calibrate(paths[1], paths[2])
    segmenter = runs.load_model(segmenting).card.segmenter
    assert segmenter and all(runs.load_model(path).card.segmenter == segmenter for path in paths)
    frames, true = film(no_pause)
    found = spans(jaxslt.Translator.load(paths[2]).stream(frames, fps=FPS))
    assert len(found) == len(true) and np.abs(np.subtract(found, true)).max() <= 1


def test_a_run_replaces_its_parents_segmenter_and_keeps_its_parents_longest_clip(
    config, segmenting, tmp_path
):
    run = shutil.copytree(segmenting, tmp_path / "run")
    record = runs.read_record(run)
    own = record.card.segmenter
    inherited = replace(record.card, segmenter=replace(own, usual_frames=99), longest_clip=77)
    runs.write_record(run, replace(record, card=inherited, segmenter_checkpoint=None))
    card = runs.load_model(train(config, run)).card
    assert (card.segmenter.usual_frames, card.longest_clip) == (own.usual_frames, 77)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.ones(WIDTH + 1), "width 7, but the model takes"),
        (np.full(WIDTH + 1, np.nan), "width 7, but the model takes"),
        (np.r_[np.nan, np.ones(WIDTH - 1)], "NaN or infinite"),
        (np.r_[np.ones((3, WIDTH)), np.full((1, WIDTH), np.inf)], "in frame 3"),
        (np.ones((3, 0)), "without values"),
        (["rain"] * WIDTH, "real numbers"),
        (None, "a frame of NaNs"),
    ],
)
def test_a_stream_refuses_bad_frames_at_once_and_goes_on(segmenting, bad, message):
    translator, frames = jaxslt.Translator.load(segmenting), film(no_pause)[0][:30]
    stream, found = translator.stream(fps=FPS), []
    for frame in frames:
        with pytest.raises(jaxslt.JaxsltError, match=message):
            stream.push(bad)
        found += stream.push(frame)
    assert found and found + stream.finish() == list(translator.stream(frames, fps=FPS))


def test_no_frames_and_frames_of_nobody_give_no_sentence(segmenting):
    translator = jaxslt.Translator.load(segmenting)
    assert list(translator.stream([], fps=FPS)) == []
    stream = translator.stream(fps=FPS)
    assert stream.push([]) == stream.push(np.empty((0, WIDTH))) == []
    assert stream.push(np.full((50, WIDTH), np.nan)) == stream.push(np.zeros(WIDTH)) == []
    (sentence,) = stream.push(CLIPS[0]) + stream.finish()
    assert sentence.start_frame == 51 and stream.finish() == []


def test_a_second_loop_over_a_stream_goes_on_where_the_first_stopped(segmenting):
    translator, frames = jaxslt.Translator.load(segmenting), film(no_pause)[0]
    stream = translator.stream(frames, fps=FPS)
    first = next(iter(stream))
    assert [first, *stream] == list(translator.stream(frames, fps=FPS))


def test_a_missing_recording_is_refused_before_any_is_translated(segmenting, tmp_path, monkeypatch):
    np.save(path := tmp_path / "film.npy", CLIPS[0])
    monkeypatch.delattr(jaxslt.Stream, "read")
    with pytest.raises(jaxslt.JaxsltError, match=r"other\.npy is missing"):
        jaxslt.translate(segmenting, [path, tmp_path / "other.npy"], segment=True, fps=FPS)


def test_a_stream_compiles_nothing_and_holds_few_frames_once_it_is_open(segmenting, caplog):
    translator = jaxslt.Translator.load(segmenting)
    frames = np.concatenate([film(no_pause)[0], np.full((300, WIDTH), np.nan), film(still)[0]])
    whole = list(translator.stream([frames], fps=FPS, n_best=2))
    stream, buffer, found = translator.stream(fps=FPS, n_best=2), np.empty(WIDTH), []
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        for buffer[:] in frames:  # As a camera does, this reuses one array.
            found += stream.push(buffer)
            assert stream._pending.end - stream._pending.first < 32
        found += stream.finish()
    assert "Compiling" not in caplog.text
    assert found == whole and len(found) == 2 * len(CLIPS)


def test_a_stream_at_another_rate_is_resampled(segmenting):
    model = runs.load_model(segmenting)
    inputs = replace(model.card.inputs, fps=FPS)
    card = replace(model.card, inputs=inputs)
    translator = jaxslt.Translator([dataclasses.replace(model, card=card)])
    frames = film(no_pause)[0]
    usual, fast = translator.stream(frames), translator.stream(frames.repeat(3, 0), fps=3 * FPS)
    for one, other in zip(usual, fast, strict=True):
        assert (one.text, one.start, 3 * one.start_frame) == (
            other.text,
            pytest.approx(other.start),
            other.start_frame,
        )


def test_endless_signing_is_cut_with_one_warning(plain, capsys):
    frames = film(no_pause)[0]
    found = spans(jaxslt.Translator.load(plain).stream(frames))
    assert (found[0][0], found[-1][1]) == (0, len(frames)) and len(found) > 2
    assert all(one[1] == other[0] for one, other in itertools.pairwise(found))
    assert capsys.readouterr().err.count("train.segmenter_steps") == 1


def test_the_command_writes_the_sentences_with_their_times(cli, segmenting, tmp_path):
    frames, true = film(nobody)
    np.save(path := tmp_path / "film.npy", frames)
    command = ("translate", segmenting, path, "--segment", "--fps", FPS)
    cli(*command, "--output", tmp_path / "film.json")
    rows = json.loads((tmp_path / "film.json").read_text())["translations"]
    times = [(row["start"], row["end"]) for row in rows]
    assert np.abs(np.subtract(times, np.divide(true, FPS))).max() < 1.5 / FPS
    assert (rows[1]["id"], rows[1]["recording"]) == (f"{path}#2", str(path))
    for suffix in (".srt", ".vtt", ".eaf"):
        cli(*command, "--output", path.with_suffix(suffix))
        scores = jaxslt.score(path.with_suffix(suffix), path.with_suffix(".srt"))
        assert (scores.wer, scores.time_f1) == (0, 100)
    cues = read_subtitles(path.with_suffix(".srt"))
    assert [cue[:3] for cue in cues] == [(x["start"], x["end"], x["text"]) for x in rows]
    first = f"[00:00.0 --> 00:{rows[0]['end']:04.1f}] {rows[0]['text']}"
    assert cli(*command).out.splitlines()[0] == first
    assert cli(*command[:4]).out == cli(*command).out  # The model's data.fps is the default.
    err = cli(*command, "--max-length", 2).err
    assert "film.npy at 0.0 s: the translation stopped at the limit of 2 tokens" in err


def test_no_signing_replaces_no_subtitles(cli, segmenting, tmp_path):
    np.save(path := tmp_path / "film.npy", np.full((50, WIDTH), np.nan))
    (tmp_path / "film.srt").write_text("good")
    err = cli("translate", segmenting, path, "--segment", "--output", tmp_path / "film.srt", code=1)
    assert "left as it was" in err.err and (tmp_path / "film.srt").read_text() == "good"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.npy", b"junk", "b.npy is damaged"),
        ("b.npy", np.ones((30, WIDTH + 1)), "width 7"),
        ("b.mp4", b"junk", "b.mp4 is damaged"),
        ("out-a.eaf", b"mine", "out-a.eaf would be lost"),
    ],
)
def test_a_fault_is_found_before_any_recording_is_translated(
    segmenting, tmp_path, monkeypatch, name, content, message
):
    for path in (recordings := [tmp_path / "a.npy", tmp_path / "b.npy"]):
        np.save(path, film(nobody)[0])
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    else:
        np.save(tmp_path / name, content)
    if name == "b.mp4":
        recordings[1] = tmp_path / name
    monkeypatch.delattr(jaxslt.Stream, "read")
    with pytest.raises(jaxslt.JaxsltError, match=message):
        jaxslt.translate(segmenting, recordings, segment=True, output=tmp_path / "out.eaf")


def test_a_manifest_names_parts_of_recordings_and_an_empty_one_gets_its_file(
    cli, segmenting, tmp_path
):
    frames, true = film(nobody)
    np.save(tmp_path / "film.npy", frames)
    np.save(tmp_path / "empty.npy", np.full((20_000, WIDTH), np.nan))  # Over a clip's limit.
    start, end = true[2][0] / FPS, true[3][1] / FPS
    table = f"id,path,start,end\na,film.npy,{start},{end}\nb,empty.npy,,\n"
    (tmp_path / "films.csv").write_text(table)
    options = ("--segment", "--fps", FPS, "--output", tmp_path / "out.srt")
    result = cli("translate", segmenting, "--data", tmp_path / "films.csv", *options)
    cues = read_subtitles(tmp_path / "out-film.srt")
    assert len(cues) == 2 and (cues[0].start, cues[1].end) == pytest.approx((start, end), abs=0.21)
    assert "No signing was found in b" in result.err
    assert not (tmp_path / "out-empty.srt").read_text().strip()
    assert "--segment" in cli("translate", segmenting, tmp_path / "empty.npy", code=1).err


def test_a_long_clip_and_an_unfinished_sentence_get_a_warning(cli, plain, tmp_path):
    np.save(short := tmp_path / "short.npy", CLIPS[0])
    np.save(long := tmp_path / "long.npy", np.concatenate(CLIPS[:2]))
    np.save(film := tmp_path / "film.npy", np.concatenate(CLIPS))
    assert "--segment" in cli("translate", plain, film, code=1).err
    assert "Warning" not in cli("translate", plain, short).err
    err = cli("translate", plain, short, long).err
    assert "long.npy" in err and "--segment" in err and "short.npy" not in err
    err = cli("translate", plain, short, "--max-length", 2).err
    assert "short.npy: the translation stopped" in err and "--max-length" in err
    assert "--max-length" in cli("evaluate", plain, "--split", "dev", "--max-length", 2).err


def test_a_stream_refuses_what_it_cannot_time(run):
    translator = jaxslt.Translator.load(run)
    with pytest.raises(jaxslt.JaxsltError, match="`fps=`"):
        translator.stream()
    with pytest.raises(jaxslt.JaxsltError, match="`segment=True`"):
        translator.stream("film.mp4", fps=FPS)
