import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt import Translator
from jaxslt.config.schema import DataConfig
from jaxslt.data import frame_rates
from jaxslt.data.clips import Clip
from jaxslt.data.inputs import Inputs, fit
from jaxslt.data.opening import open_corpus
from jaxslt.data.spec import DataSpec
from jaxslt.inference.ensemble import Ensemble, load_models
from jaxslt.inference.model_data import open_clips
from jaxslt.storage import runs
from tests.helpers import pose_bytes, read_clips


@pytest.mark.parametrize(
    ("fps", "frames", "wanted"),
    [
        (60, 7, [0, 2, 4, 6]),
        (50, 10, [0, 2, 3, 5, 7, 8]),
        (15, 3, [0, 0, 1, 1, 2, 2]),
        (29.97, 5, [0, 1, 2, 3, 4]),
        (None, 3, [0, 1, 2]),
        (240, 1, [0]),
    ],
)
def test_a_clip_is_brought_to_the_models_rate(fps, frames, wanted):
    corpus = open_corpus(DataSpec.of_clips([np.arange(frames)[:, None]], DataConfig(fps=fps)))
    model = Inputs("features", 1, fps=30)
    assert model.of_clip(corpus, 0)[:, 0].tolist() == wanted
    assert model.length_of(corpus.clips[0]) == len(wanted)
    assert fit(corpus, [0], DataConfig()).fps == fps
    assert len(replace(model, fps=None).of_clip(corpus, 0)) == frames


@pytest.mark.parametrize(
    ("rates", "usual"), [([60, 25, 25, 24], 25), ([30, None, 30], 30), ([None], None)]
)
def test_a_model_takes_its_clips_median_rate(rates, usual):
    assert frame_rates.usual_rate([Clip("a", fps=rate) for rate in rates]) == usual


def test_twice_the_rate_gives_the_same_sentences_and_times(config, trained):
    (old,) = load_models(trained)
    card = replace(old.card, inputs=replace(old.card.inputs, fps=25))
    ensemble = Ensemble([dataclasses.replace(old, card=card)])
    clips = [clip["frames"] for clip in read_clips(config, "dev")]
    doubled = open_clips(card, [clip.repeat(2, 0) for clip in clips], fps=50)
    assert ensemble.translate(doubled) == ensemble.translate(open_clips(card, clips))
    assert card.frames_covered(2, 5, 9, fps=50) == (4, 9)
    assert card.frames_covered(1, 2, 9, fps=5) == (0, 1)
    assert not card.inputs.differences(old.card.inputs)
    assert card.inputs.differences(replace(card.inputs, fps=30)) == ["fps"]


def test_a_stated_rate_is_refused_until_the_model_has_its_own(cli, config, trained, tmp_path):
    clips = [clip["frames"] for clip in read_clips(config, "dev")]
    doubled = [clip.repeat(2, 0) for clip in clips]
    translator = jaxslt.Translator.load(trained)
    few = read_clips(config, "test")
    for call in (
        lambda: translator.translate(doubled, fps=20),
        lambda: translator.stream(fps=20),
        lambda: jaxslt.evaluate(trained, split="dev", fps=20),
        lambda: jaxslt.translate(trained, doubled, fps=20, segment=True),
        lambda: jaxslt.adapt(trained, tmp_path / "run", data=few, settings={"data.fps": 20}),
    ):
        with pytest.raises(jaxslt.JaxsltError, match=r"has 20 frames a second.*`model_fps=`"):
            call()
    cli("export", trained, "--out", tmp_path / "model", "--model-fps", 10)
    for knows in (Translator.load(tmp_path / "model"), Translator.load(trained, model_fps=10)):
        assert knows.translate(doubled, fps=20) == translator.translate(clips)
    with pytest.raises(jaxslt.JaxsltError, match="frame rate is 10"):
        Translator.load(tmp_path / "model", model_fps=20)


@pytest.mark.slow
def test_an_adapted_model_has_one_default_rate_and_replays_at_the_parents(
    config, trained, tmp_path
):
    few = [clip | {"frames": clip["frames"].repeat(3, 0)} for clip in read_clips(config, "test")]
    settings, replay = {"data.fps": 30, "train.steps": 1}, config.parent / "train.tsv"
    jaxslt.adapt(trained, tmp_path, data=few, replay=replay, model_fps=10, settings=settings)
    translator = Translator.load(tmp_path)
    card = runs.load_model(tmp_path).card
    assert (card.inputs.fps, card.config.data.replay.fps, card.longest_clip) == (10, 10, 10)
    frames = few[0]["frames"]
    (sentence,) = translator.stream(frames)
    assert sentence.end == pytest.approx(len(frames) / 30, abs=0.1)
    assert (
        [sentence.text] == translator.translate([frames]) == translator.translate([frames], fps=30)
    )


def test_a_clock_is_no_frame_rate_and_a_corpus_states_all_its_rates(tmp_path):
    (path := tmp_path / "a.pose").write_bytes(pose_bytes(fps=1000))
    for config in (DataConfig(), DataConfig(fps=10)):  # A model's rate says nothing of this clip's.
        with pytest.raises(jaxslt.JaxsltError, match="states 1,000 frames a second"):
            open_corpus(DataSpec.of_clips([path], config))

    for name, fps in (("a", 25), ("b", 0)):
        (tmp_path / f"{name}.pose").write_bytes(pose_bytes(fps=fps))
    (tmp_path / "clips.csv").write_text("id,text\na,hi\nb,ho\n")
    with pytest.raises(jaxslt.JaxsltError, match=r"b and others do not\. Set data\.fps"):
        jaxslt.train("poses", tmp_path / "run", train=tmp_path / "clips.csv")
