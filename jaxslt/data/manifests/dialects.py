"""The names that corpora and toolkits give to a manifest's columns, and what each name implies.

To read another corpus's table without `data.columns`, add its names to `COLUMNS`.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

Unit = Literal["seconds", "milliseconds", "frames"]

OWN = "jaxslt"
COMMON = "common"  # A name that belongs to no corpus in particular.
CE_CSL = "CE-CSL"
CORRNET = "CorrNet"
CSL_DAILY = "CSL-Daily"
FAIRSEQ = "fairseq"
HOW2SIGN = "How2Sign"
KAGGLE = "Kaggle"
MULTIMODALHUGS = "MultimodalHugs"
OPENASL = "OpenASL"
PHOENIX = "PHOENIX"


class KnownColumn(NamedTuple):
    """A column's name, in the spelling of `tables.column_name`, and how its cells are read.

    Attributes:
        name: the name in the table's header.
        dialect: the corpus or toolkit that uses the name.
        yields_to_path: for an id, that a clip's path makes a better id if the table has one.
        is_recording: for a path, whether it names a whole recording and not the clip. Users of
            such a table often keep the cut clips under their ids, and those files are preferred.
        spaces_characters: for a sentence, that a space follows every character and is removed.
        unit: for a start or an end, the unit that its name states. Without one, it is seconds.
        is_length: for an end, that it is counted from the clip's start.
    """

    name: str
    dialect: str
    yields_to_path: bool = False
    is_recording: Literal["never", "sometimes", "always"] = "never"
    spaces_characters: bool = False
    unit: Unit | None = None
    is_length: bool = False


# How the names of columns spell each unit. ELAN's exported tables have those with a dot.
UNIT_WORDS: dict[str, Unit] = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "ss.msec", "hh:mm:ss.ms"), "seconds"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "milliseconds"),
    **dict.fromkeys(("frame", "frames", "frame_idx", "frame_index", "frame_id"), "frames"),
}


def _time_columns(*words: str, is_length: bool = False) -> Iterator[KnownColumn]:
    """Yield the usual names that are built on each word, as start_time and start_ms are on start.

    Times come before frame numbers, which do not say whether they count from 0 or from 1.
    """
    for word in words:
        stems = (word, f"{word}_time", f"time_{word}", f"{word}_timestamp", f"timestamp_{word}")
        names: dict[str, Unit | None] = dict.fromkeys(stems)
        names |= {f"{stem}_{end}": unit for end, unit in UNIT_WORDS.items() for stem in stems}
        names[f"frame_{word}"] = "frames"
        for name, unit in names.items():
            for spelling in dict.fromkeys((name, name.replace("_", ""))):  # As in startTime.
                if spelling not in ("start", "end"):
                    yield KnownColumn(spelling, COMMON, unit=unit, is_length=is_length)


# The columns of each role. If a table has several of them, the first in this order is read.
COLUMNS = {
    "id": (
        KnownColumn("id", OWN),
        KnownColumn("sentence_name", HOW2SIGN),
        KnownColumn("name", PHOENIX),
        KnownColumn("clip_id", COMMON),
        KnownColumn("sentence_id", HOW2SIGN),
        KnownColumn("vid", OPENASL, yields_to_path=True),
        KnownColumn("fileid", CORRNET, yields_to_path=True),
        KnownColumn("clip_key", OWN, yields_to_path=True),  # A record's key in a dict of records.
        KnownColumn("number", CE_CSL, yields_to_path=True),
    ),
    "path": (
        KnownColumn("path", OWN),
        KnownColumn("file", COMMON),
        KnownColumn("filename", COMMON),
        KnownColumn("file_name", COMMON),
        KnownColumn("signal", MULTIMODALHUGS),
        KnownColumn("source_signal", MULTIMODALHUGS),
        KnownColumn("signs_file", FAIRSEQ),
        KnownColumn("audio", FAIRSEQ),
        KnownColumn("video", PHOENIX, is_recording="sometimes"),
        KnownColumn("video_name", HOW2SIGN, is_recording="sometimes"),
        KnownColumn("video_path", COMMON, is_recording="always"),
        KnownColumn("yid", OPENASL, is_recording="always"),
    ),
    "text": (
        KnownColumn("text", OWN),
        KnownColumn("translation", PHOENIX),
        KnownColumn("sentence", HOW2SIGN),
        KnownColumn("tgt_text", FAIRSEQ),
        KnownColumn("output", MULTIMODALHUGS),
        KnownColumn("output_text", MULTIMODALHUGS),
        KnownColumn("raw_text", OPENASL),
        KnownColumn("chinese_sentences", CE_CSL),
        KnownColumn("label_char", CSL_DAILY, spaces_characters=True),
        KnownColumn("phrase", KAGGLE),
        KnownColumn("label", COMMON),
        KnownColumn("sign", KAGGLE),
    ),
    "gloss": (
        KnownColumn("gloss", OWN),
        KnownColumn("orth", PHOENIX),
        KnownColumn("glosses", COMMON),
        KnownColumn("label_gloss", CSL_DAILY),
        KnownColumn("annotation", PHOENIX),
    ),
    "signer": (
        KnownColumn("signer", OWN),
        KnownColumn("speaker", PHOENIX),
        KnownColumn("signer_id", COMMON),
        KnownColumn("translator", CE_CSL),
        KnownColumn("participant_id", KAGGLE),
    ),
    "start": (
        KnownColumn("start", OWN),
        KnownColumn("clip_start_frame", OWN, unit="frames"),
        KnownColumn("start_realigned", HOW2SIGN),
        KnownColumn("signal_start", MULTIMODALHUGS, unit="milliseconds"),
        KnownColumn("source_start", MULTIMODALHUGS, unit="milliseconds"),
        KnownColumn("signs_offset", FAIRSEQ, unit="frames"),
        *_time_columns("start", "begin", "onset"),
        KnownColumn("first_frame", COMMON, unit="frames"),
        KnownColumn("offset", COMMON),
    ),
    "end": (
        KnownColumn("end", OWN),
        KnownColumn("clip_end_frame", OWN, unit="frames"),
        KnownColumn("end_realigned", HOW2SIGN),
        KnownColumn("signal_end", MULTIMODALHUGS, unit="milliseconds"),
        KnownColumn("source_end", MULTIMODALHUGS, unit="milliseconds"),
        KnownColumn("signs_length", FAIRSEQ, unit="frames", is_length=True),
        *_time_columns("end", "stop"),
        *_time_columns("duration", "dur", is_length=True),
        KnownColumn("n_frames", COMMON, unit="frames", is_length=True),
        KnownColumn("num_frames", COMMON, unit="frames", is_length=True),
    ),
    "split": (
        KnownColumn("split", OWN),
        KnownColumn("subset", COMMON),
        KnownColumn("partition", COMMON),
    ),
}
NAMES = {role: tuple(column.name for column in columns) for role, columns in COLUMNS.items()}
_BY_NAME = {column.name: column for columns in COLUMNS.values() for column in columns}
ALL_NAMES = frozenset(_BY_NAME)

# A pickle whose records have these keys is SignJoey's. There, `sign` holds the frames.
SIGNJOEY_KEYS = frozenset({"name", "sign"})

# What tables call the splits, and our name for each.
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def describe(name: str | None) -> KnownColumn:
    """Return how the column of this name is read. An unknown or absent one implies nothing."""
    return _BY_NAME.get(name or "", KnownColumn(name or "", COMMON))
