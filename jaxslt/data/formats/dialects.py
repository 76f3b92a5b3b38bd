"""The names that corpora and toolkits give to a manifest's columns, and what each name implies.

To read another corpus's table without `data.columns`, add its names to `COLUMNS`.
"""

from typing import Literal, NamedTuple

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
        unit: for a start or an end, its unit. If a table has both, the end's unit holds.
        counts_from: for an end, that it is a length, counted from the start column of this name.
    """

    name: str
    dialect: str
    yields_to_path: bool = False
    is_recording: Literal["never", "sometimes", "always"] = "never"
    spaces_characters: bool = False
    unit: Literal["seconds", "milliseconds", "frames"] = "seconds"
    counts_from: str | None = None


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
        KnownColumn("start_realigned", HOW2SIGN),
        KnownColumn("signal_start", MULTIMODALHUGS, unit="milliseconds"),
        KnownColumn("source_start", MULTIMODALHUGS, unit="milliseconds"),
        KnownColumn("signs_offset", FAIRSEQ),  # It counts frames only beside signs_length.
    ),
    "end": (
        KnownColumn("end", OWN),
        KnownColumn("end_realigned", HOW2SIGN),
        KnownColumn("signal_end", MULTIMODALHUGS, unit="milliseconds"),
        KnownColumn("source_end", MULTIMODALHUGS, unit="milliseconds"),
        KnownColumn("signs_length", FAIRSEQ, unit="frames", counts_from="signs_offset"),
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
