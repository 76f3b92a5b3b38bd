import numpy as np
import pytest

from jaxslt import JaxsltError
from jaxslt.config.schema import TextConfig
from jaxslt.data.vocabulary import EOS, SPECIALS, UNK, build, read_tokens

SENTENCES = ["Es regnet, sagt sie.", "es schneit … ½ Tag", "明天 下雨", "sie sagt es"]


@pytest.mark.parametrize("level", ["word", "char", "subword"])
def test_sentences_come_back_untouched(level):
    words = build(SENTENCES, TextConfig(level, subwords=60))
    assert words.tokens[:4] == SPECIALS and words == build(
        SENTENCES, TextConfig(level, subwords=60)
    )
    assert [words.decode([*words.encode(s), EOS, 5]) for s in SENTENCES] == SENTENCES


def test_the_commonest_word_comes_first_and_others_are_unknown():
    words = build(SENTENCES, TextConfig(lowercase=True))
    assert words.encode("ES hagelt </s> <pad>") == [4, UNK, UNK, UNK]


def test_a_vocabulary_file(tmp_path):
    path = tmp_path / "words"
    path.write_bytes("<unk>\r\nu\u0308ber \r\n\r\nNA\r\n".encode("utf-16"))
    assert read_tokens(path) == (*SPECIALS, "über", "NA")
    path.write_text("a\nb\na\n")
    with pytest.raises(JaxsltError, match="line 3"):
        read_tokens(path)


def test_subword_dropout_respells_a_sentence_within_its_room():
    words = build(["regen regnet regenschauer schauer"] * 9, TextConfig("subword", subwords=30))
    ids, random = words.encode("regenschauer regnet"), np.random.RandomState(0)
    letters = words.with_dropout(ids, 99, random, rate=1.0)
    assert [words.tokens[index] for index in letters] == list("▁regenschauer▁regnet")
    assert words.with_dropout(ids, 99, random, rate=0.0) == ids and len(ids) < 8
    spellings = {tuple(words.with_dropout(ids, 14, random, rate=0.5)) for _ in range(50)}
    assert len(spellings) > 2 and max(map(len, spellings)) <= 14
    assert {words.decode(each) for each in spellings} == {"regenschauer regnet"}
