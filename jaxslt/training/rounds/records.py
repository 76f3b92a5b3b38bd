"""What a round found, and the file in which a run keeps it so that it resumes exactly."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from jaxslt import files
from jaxslt.data.clips import Clip, SignTimes
from jaxslt.errors import reading
from jaxslt.storage import layout, migrations


class Guess(msgspec.Struct, frozen=True):
    """The model's translation of the clip with this index and id in `data.untranslated`."""

    index: int
    id: str
    text: str
    gloss: str
    score: float
    sign_times: SignTimes = ()

    def applied_to(self, clip: Clip) -> Clip:
        """Return the clip with these labels."""
        return replace(clip, text=self.text, gloss=self.gloss, sign_times=self.sign_times)


class Round(msgspec.Struct, frozen=True):
    """The labels that training uses until the next round. Before the first, there are none.

    Attributes:
        translations: those of untranslated clips that the model is surest of.
        sign_times: where the model finds the signs of translated clips, by the clip's index.
        mirrors_dictionary: whether the untranslated clips are mirror images of the dictionary's.
    """

    version: int = migrations.ROUND_VERSION
    translations: list[Guess] = []
    sign_times: dict[int, SignTimes] = {}
    mirrors_dictionary: bool = False


def path_of(run: Path, step: int) -> Path:
    """Return the file of the round that follows a step."""
    return run / layout.ROUNDS / f"{step}.json"


def latest(run: Path) -> Round:
    """Return a run's last round, or an empty one if none has taken place."""
    steps = [int(x.stem) for x in (run / layout.ROUNDS).glob("*.json") if x.stem.isdecimal()]
    return read(path_of(run, max(steps))) if steps else Round()


def write(path: Path, found: Round) -> None:
    """Write a round as JSON."""
    files.write(path, msgspec.json.encode(found))


def read(path: Path) -> Round:
    """Read a round that `write` wrote."""
    with reading(path, "a round of self-training"):
        encoded = path.read_bytes()
        migrations.readable_version(encoded, migrations.ROUND_VERSION, path)
        return msgspec.json.decode(encoded, type=Round)
