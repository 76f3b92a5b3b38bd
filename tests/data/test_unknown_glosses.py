import pytest

from jaxslt import JaxsltError
from jaxslt.config.schema import TextConfig
from jaxslt.data import unknown_glosses, vocabulary
from jaxslt.data.clips import Clip
from jaxslt.data.inputs import Inputs
from jaxslt.data.scanning import gloss_corpus

INPUTS = Inputs("gloss", 0, glosses=vocabulary.build(["RAIN RAIN Rain SUN"], TextConfig()))


def check(*glosses, is_scored=False):
    clips = [Clip(f"clip{number}", gloss=each) for number, each in enumerate(glosses)]
    unknown_glosses.check(INPUTS, gloss_corpus("clips", clips), is_scored=is_scored)


def test_a_gloss_is_known_in_any_case(caplog):
    assert INPUTS.of_glosses("sun rain Rain").tolist() == INPUTS.glosses.encode("SUN RAIN Rain")
    check("sun rain")
    assert not caplog.text


def test_unknown_glosses_are_named_and_no_sentence_is_made_up(caplog):
    check("SUN HAIL", "RAIN")
    assert "1 of the 3 glosses are unknown" in caplog.text and "HAIL" in caplog.text
    with pytest.raises(JaxsltError, match=r"none of the glosses of clip1 \(HAIL FOG\)"):
        check("SUN", "HAIL FOG")
    check("SUN", "HAIL FOG", is_scored=True)
    with pytest.raises(JaxsltError, match="none of the glosses"):
        check("HAIL FOG", is_scored=True)
