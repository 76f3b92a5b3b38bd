"""What a child's card keeps of its parent's. Nothing here is trained."""

import pytest
from msgspec.structs import replace

import jaxslt
from jaxslt.config.schema import Config, DataConfig, PoseConfig, TextConfig, TrainConfig
from jaxslt.data import labels, vocabulary
from jaxslt.data.clips import Clip
from jaxslt.data.inputs import Inputs
from jaxslt.data.poses.mirroring import MirrorDetector
from jaxslt.data.vocabulary import SPECIALS, UNK
from jaxslt.trained.card import Card
from jaxslt.training.transfer import parent_card

OLD = [Clip("a", "rain sun", "RAIN SUN"), Clip("b", "wind rain", "WIND RAIN")]
HANDS = PoseConfig(components=("left_hand", "right_hand"))
FEATURES = Inputs("features", 2, mean=(1.0, 2.0), deviation=(3.0, 4.0))


def parent_of(clips=OLD, source="auto", inputs=FEATURES, **text):
    config = Config(text=TextConfig(**text))
    words = vocabulary.build([clip.text for clip in clips], config.text)
    return Card(config, words, inputs, 3, labels=labels.choose(clips, words, source))


def child_of(parent, clips, config=None):
    config = config or parent.config
    words = parent_card.words(parent, config, [clip.text for clip in clips])
    return words, parent_card.ctc_labels(parent, config, clips, words)


def test_the_parents_words_keep_their_ids_and_new_ones_follow(caplog):
    parent = parent_of()
    words, _ = child_of(parent, [Clip("c", "fog sun hail hail")])
    assert words.tokens == (*parent.vocabulary.tokens, "hail", "fog")
    assert caplog.messages == ["New words (2): hail, fog."]


@pytest.mark.parametrize("gloss", ["SUN HAIL", "", "sun HAIL"])
def test_glosses_keep_their_case_and_a_clip_needs_none(gloss):
    clip = Clip("c", "sun hail", gloss)
    words, head = child_of(parent_of(), [clip])
    assert head.vocabulary.tokens[4:] == ("RAIN", "SUN", "WIND", "HAIL")
    assert head.joint and head.source == "gloss" and head.of(clip) == words.encode(clip.text)


def test_glosses_of_their_own_are_extended():
    parent = parent_of([Clip("a", "it rains", "RAIN"), Clip("b", "it is sunny", "SUN")])
    _, head = child_of(parent, [clip := Clip("c", "hail", "HAIL")])
    assert head.vocabulary.tokens[4:] == ("RAIN", "SUN", "HAIL") and not head.joint
    assert head.of(clip) == [6]


def test_a_gloss_that_breaks_the_parents_rule_is_named(caplog):
    _, head = child_of(parent_of(), [Clip("c", "sun", "SUN"), Clip("odd", "sun rain", "RAIN SUN")])
    assert not head.joint and head.vocabulary.tokens[4:] == ("RAIN", "SUN", "WIND")
    assert "those of odd do not" in caplog.text


def test_a_head_on_the_text_learns_the_glosses_of_clips_that_have_any():
    parent = parent_of(source="text")
    words, head = child_of(parent, [Clip("c", "hail")])
    assert head == labels.Labels(words, "text", joint=True)
    _, head = child_of(parent, [Clip("c", "hail", "ICE")])
    assert head.source == "gloss" and head.vocabulary.tokens[4:] == ("ICE",)
    _, head = child_of(parent, [Clip("c", "hail", "HAIL")])
    assert head.joint and head.vocabulary.tokens == (*SPECIALS, "RAIN", "SUN", "WIND", "HAIL")


def test_the_parents_glosses_stay_glosses_where_the_text_is_split_otherwise():
    config = Config(text=TextConfig(level="char"))
    _, head = child_of(parent_of(), [Clip("c", "hail")], config)
    assert head.vocabulary.tokens[4:] == ("RAIN", "SUN", "WIND") and not head.joint


def test_a_child_in_lower_case_has_the_parents_words_in_lower_case():
    parent = parent_of([Clip("a", "Rain Rain Sun rain")])
    words, _ = child_of(parent, [Clip("c", "Sun Hail")], Config(text=TextConfig(lowercase=True)))
    assert words.tokens == (*SPECIALS, "rain", "sun", "hail")


def test_a_respelt_word_is_warned_of_unless_the_parent_ignores_case(caplog):
    words, _ = child_of(parent_of(lowercase=True), [Clip("c", "Rain")], Config())
    assert words.tokens[4:] == ("rain", "sun", "wind") and not caplog.messages
    child_of(parent_of(), [Clip("c", "Rain sun.")])
    assert "only in case or punctuation: Rain and rain, sun. and sun" in caplog.text


@pytest.mark.parametrize("level", ["char", "subword"])
def test_a_new_letter_becomes_a_token(level):
    parent = parent_of(level=level, subwords=20)
    words = parent_card.words(parent, parent.config, ["rün"])
    assert words.tokens == (*parent.vocabulary.tokens, "ü")
    assert UNK not in words.encode("rün") and words.decode(words.encode("rün")) == "rün"


def test_a_vocabulary_file_is_followed_and_its_losses_are_named(tmp_path, caplog):
    (tmp_path / "words.txt").write_text("sun\nhail\n")
    config = Config(text=TextConfig(vocabulary=str(tmp_path / "words.txt")))
    assert parent_card.words(parent_of(), config, ["sun"]).tokens[4:] == ("sun", "hail")
    assert "leaves out 2 tokens of train.init_from: rain, wind" in caplog.text


def test_the_glosses_that_a_model_reads_are_extended():
    def reading(*glosses):
        return Inputs("gloss", 0, glosses=vocabulary.build(glosses, TextConfig()))

    parent, clips = parent_of(inputs=reading("RAIN SUN")), [Clip("c", "hail", "HAIL")]
    ours = parent_card.inputs(parent, Config(), clips, reading("HAIL"))
    assert ours.glosses.tokens[4:] == ("RAIN", "SUN", "HAIL")


def test_the_standardisation_goes_with_the_input_layer():
    def inputs(*parts, width=2):
        config = Config(train=TrainConfig(init_parts=parts))
        return parent_card.inputs(parent_of(), config, OLD, Inputs("features", width))

    assert inputs() == inputs("encoder") == FEATURES
    assert not inputs("decoder").mean and not inputs("encoder", width=3).mean


@pytest.mark.parametrize(
    "change", [{"normalize": False}, {"components": ("right_hand", "left_hand")}]
)
def test_a_whole_parent_refuses_points_that_are_prepared_otherwise(change):
    theirs = Inputs("hands", 84, pose=HANDS)
    parent = parent_of(inputs=theirs)
    assert parent_card.inputs(parent, Config(), OLD, theirs) == theirs
    with pytest.raises(jaxslt.JaxsltError, match=f"data.pose.{next(iter(change))}.*init_parts"):
        parent_card.inputs(parent, Config(), OLD, replace(theirs, pose=replace(HANDS, **change)))


def test_the_parents_mirror_detector_is_kept_unless_none_is_wanted():
    ours = Inputs("hands", 84, pose=HANDS)
    parent = parent_of(inputs=replace(ours, mirroring=MirrorDetector((0.0,), (1.0,))))
    assert parent_card.inputs(parent, Config(), OLD, ours) == parent.inputs
    without = Config(data=DataConfig(pose=PoseConfig(detect_mirroring=False)))
    assert parent_card.inputs(parent, without, OLD, ours) == ours
