"""Scores of subtitles whose cues differ."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import jaxslt
from jaxslt.data.manifests.cues import Cue, format_subtitles
from jaxslt.scoring import cue_scores
from jaxslt.scoring.cue_scores import pairs_in_time, realigned
from jaxslt.scoring.scores import Scorer

SENTENCE = st.lists(st.sampled_from("abc"), min_size=1, max_size=4).map(" ".join)


def write(path, *cues):
    timed = [(round(start * 1000), round(end * 1000), text) for start, end, text in cues]
    path.write_text(format_subtitles(timed, path.suffix[1:]), encoding="utf-8")
    return path


@given(st.lists(SENTENCE, max_size=4), st.lists(SENTENCE, min_size=1, max_size=4))
def test_realigning_keeps_every_word_and_has_the_errors_of_the_whole_text(ours, theirs):
    scorer = Scorer(theirs, "none")
    found = realigned(ours, scorer)
    assert " ".join(found).split() == " ".join(ours).split()
    fewest = Levenshtein.distance(" ".join(ours).split(), " ".join(theirs).split())
    assert sum(errors for errors, _ in scorer.edits(found)) == fewest


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (["a", "b", "x c d"], ["a b", "c d"], ["a b", "x c d"]),
        (["a", "b x", "c d"], ["a b", "c d"], ["a b x", "c d"]),
        (["It rains. We", "stay in."], ["It rains.", "We stay in."], ["It rains.", "We stay in."]),
        (["今天下雨明天晴"], ["今天下雨", "明天晴"], ["今天下雨", "明天晴"]),
    ],
)
def test_words_keep_their_spelling_and_a_surplus_one_stays_in_its_cue(ours, theirs, expected):
    assert realigned(ours, Scorer(theirs)) == expected


def test_a_pair_shares_over_half_of_its_time_and_no_cue_is_in_two():
    references = [Cue(0, 4, "a"), Cue(4, 8, "b"), Cue(10, 14, "c")]
    ours = [Cue(0, 3, "x"), Cue(1, 4, "again"), Cue(4, 6, "half"), Cue(9, 14, "y")]
    pairs = pairs_in_time(ours, references)
    assert [(one.text, other.text) for one, other in pairs] == [("x", "a"), ("y", "c")]


TIMES = st.lists(st.tuples(st.integers(0, 12), st.integers(1, 8)), min_size=1, max_size=6)


@given(TIMES, TIMES)
def test_the_pairs_are_those_of_trying_every_reference(ours, theirs):
    ours, theirs = ([Cue(at, at + length, "") for at, length in each] for each in (ours, theirs))
    free, expected = list(theirs), []
    for cue in ours:
        shares = [
            (min(cue.end, x.end) - max(cue.start, x.start))
            / (max(cue.end, x.end) - min(cue.start, x.start))
            for x in free
        ]
        if max(shares, default=0) > 0.5:
            expected.append((cue, free.pop(shares.index(max(shares)))))
    assert pairs_in_time(ours, theirs) == expected


def test_subtitles_over_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cue_scores, "MOST_WORDS", 4)
    short = write(tmp_path / "a.srt", (0, 2, "a b"), (2, 4, "c d"))
    long = write(tmp_path / "b.srt", (0, 2, "a b"), (2, 4, "c d e"))
    assert jaxslt.score(short, short).wer == 0
    for pair in ((short, long), (long, short)):
        with pytest.raises(jaxslt.JaxsltError, match=r"b\.srt has 5 words, and at most 4"):
            jaxslt.score(*pair)
    assert jaxslt.score(long, short, match="order").wer == 25


def test_the_command_scores_the_words_and_the_times(cli, tmp_path):
    theirs = write(tmp_path / "a.srt", (0, 2, "a b c d"), (2, 4, "e f g h"), (5, 7, "i j k l"))
    ours = write(tmp_path / "b.vtt", (0, 4, "a b c d e f g h"), (5.5, 7, "i j x l"))
    found = json.loads(cli("score", ours, theirs, "--json").out)
    plain = jaxslt.score(["a b c d", "e f g h", "i j x l"], ["a b c d", "e f g h", "i j k l"])
    assert (found["wer"], found["bleu4"]) == (pytest.approx(100 / 12), plain.bleu4)
    times = [found[f"time_{name}"] for name in ("precision", "recall", "f1")]
    assert times == pytest.approx([50, 100 / 3, 40])
    assert "Times: F1 40.00" in cli("score", ours, theirs).out
    assert "no ids or fields" in cli("score", ours, theirs, "--field", 2, code=1).err


def test_matching_by_order_pairs_the_cues_as_they_are(tmp_path):
    theirs = write(tmp_path / "a.srt", (0, 2, "a b"), (2, 4, "c d"))
    ours = write(tmp_path / "b.srt", (0, 3, "a b c"), (3, 4, "d"))
    assert jaxslt.score(ours, theirs).wer == 0
    assert jaxslt.score(ours, theirs, match="order").wer == 50


def test_realigning_keeps_the_words_as_they_are_written():
    references = ["Salt &amp; Pepper, please.", "It is &lt;5 &amp;amp; cold."]
    cues = ["Salt &amp;", "Pepper, please. It is &lt;5", "&amp;amp; cold."]
    assert realigned(cues, Scorer(references, "13a")) == references
