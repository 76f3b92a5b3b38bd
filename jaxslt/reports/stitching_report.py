"""The page on which a user watches some stitched sentences before training on them."""

from jaxslt.config.schema import DataConfig
from jaxslt.data.inputs import unstandardized
from jaxslt.errors import JaxsltError
from jaxslt.reports import pages, signing
from jaxslt.reports.sections import SearchableTable
from jaxslt.stitching import signs
from jaxslt.stitching.samples import sample_sentences
from jaxslt.training.training_data import TrainingData

_SENTENCES = 20


def report(data: TrainingData, config: DataConfig) -> str:
    """Return the HTML page. Its signs are the dictionary's, or else cut from the training clips."""
    assert data.material is not None
    if data.dictionary:
        inputs, found = data.dictionary.inputs, data.dictionary.signs
        origin = "The signs are the dictionary's."
    else:
        glossed = data.train.part([at for at in data.used if data.train.clips[at].gloss])
        inputs = unstandardized(glossed, glossed.clips, config)
        frames = list(map(inputs.reader_of(glossed), range(len(glossed.clips))))
        found = signs.of_sentences(glossed.clips, frames, inputs)
        origin = "Signs without times are cut evenly here. Training then finds better cuts."
    if inputs.pose is None:
        raise JaxsltError("Only poses can be played. Set data.pose.layout, or drop `report=`.")
    corpus = sample_sentences(data.material, found, inputs, _SENTENCES)
    player = signing.plain_player(corpus, inputs)
    rows = {
        index: [[(cell, False)] for cell in (clip.id, clip.gloss, clip.text)]
        for index, clip in enumerate(corpus.clips)
    }
    table = SearchableTable("Sentences", player.caption, ["id", "glosses", "text"], rows, player)
    notes = [f"Nobody signed these sentences: each is joined from single signs. {origin}"]
    if data.material.lacking:
        notes.append(data.material.describe_lacking())
    return pages.page("Stitched sentences", notes, [table])
