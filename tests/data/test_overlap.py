"""Which held-out clips count as parts of other data."""

from jaxslt.config.schema import DataConfig
from jaxslt.data.opening import open_corpus
from jaxslt.data.overlap import clips_within
from jaxslt.data.spec import DataSpec


def test_the_glosses_of_neighbouring_clips_do_not_overlap(tmp_path):
    def glosses(name, row):
        (tmp_path / name).write_text(f"id,path,start,end,gloss,text\n{row}\n")
        return open_corpus(DataSpec.of(tmp_path / name, DataConfig(source="gloss")))

    train = glosses("train.csv", "a,film.mp4,0,2,A B C D E F,one")
    assert clips_within(glosses("test.csv", "b,film.mp4,2,4,F E D C B A,two"), train) == []
    assert clips_within(train, train) == ["a"]
