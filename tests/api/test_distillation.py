"""One model learns from others' translations."""

import numpy as np
import pytest

import jaxslt
from jaxslt.storage import runs
from jaxslt.training.training_data import open_training_data
from tests.helpers import read_clips, saved_state, snapshot


@pytest.mark.slow
def test_a_student_sees_both_sentences_and_resumes_with_the_same_command(
    cli, config, run, trained, tmp_path
):
    whole, parts, clips = tmp_path / "whole", tmp_path / "parts", read_clips(config, "train")
    assert jaxslt.distill([run, trained], whole).step == 12
    cli("distill", run, trained, "--out", parts, "--set", "train.steps=8")
    taught = jaxslt.Translator.load([run, trained]).translate([clip["frames"] for clip in clips])
    references = [clip["text"] for clip in clips]
    assert set(taught) - {"", *references}

    card = runs.read_record(whole).card
    batches, seen = open_training_data(card.config).batches(card), []
    for step in range(batches.per_epoch):
        batch = batches.at(step, range(8))
        for frames, length, tokens in zip(batch.source, batch.lengths, batch.tokens, strict=True):
            if length:
                seen.append((frames[0].tobytes(), card.vocabulary.decode(tokens)))
    starts = [clip["frames"][0].astype("f4").tobytes() for clip in clips]
    assert sorted(seen) == sorted(
        x for x in zip(starts * 2, references + taught, strict=True) if x[1]
    )
    assert card.vocabulary == runs.read_record(run).card.vocabulary

    assert "teachers translate" not in cli("distill", run, trained, "--out", parts).err
    np.testing.assert_equal(saved_state(parts, 12), saved_state(whole, 12))

    before = snapshot(parts)
    for others in ([trained, run], [run, trained, "--alpha", 2]):
        assert "these teachers" in cli("distill", *others, "--out", parts, code=1).err
    assert "these teachers" in cli("distill", trained, "--out", run, code=1).err
    assert snapshot(parts) == before


def test_sentences_of_other_clips_are_refused(config, tmp_path):
    (tmp_path / "taught.txt").write_text("train0|rain\n")
    with pytest.raises(jaxslt.JaxsltError, match="no line for train1"):
        jaxslt.train(
            config, tmp_path / "run", settings={"train.distilled": tmp_path / "taught.txt"}
        )
