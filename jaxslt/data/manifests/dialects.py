"""The column names that the manual lists, and the corpora whose tables need more than a name.

Names are in the spelling of `tables.column_name`. To read another corpus's table without
`data.columns`, add an entry to `DIALECTS`.
"""

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

TimeUnit = Literal["seconds", "milliseconds", "frames"]

# The time columns, each with the unit that its name states. The others are in seconds by default.
STARTS: dict[str, TimeUnit | None] = {
    **dict.fromkeys(("start", "start_time", "starttime", "begin_time", "offset")),
    **dict.fromkeys(("start_sec", "start_realigned"), "seconds"),
    **dict.fromkeys(("start_ms", "begin_time_msec"), "milliseconds"),
    **dict.fromkeys(("signal_start", "source_start"), "milliseconds"),
    **dict.fromkeys(("start_frame", "frame_start", "clip_start_frame", "signs_offset"), "frames"),
}
ENDS: dict[str, TimeUnit | None] = {
    **dict.fromkeys(("end", "end_time", "endtime", "stop_time")),
    **dict.fromkeys(("end_sec", "end_realigned"), "seconds"),
    **dict.fromkeys(("end_ms", "end_time_msec"), "milliseconds"),
    **dict.fromkeys(("signal_end", "source_end"), "milliseconds"),
    **dict.fromkeys(("end_frame", "frame_end", "clip_end_frame"), "frames"),
}
LENGTHS: dict[str, TimeUnit | None] = {
    "duration": None,
    **dict.fromkeys(("duration_ms", "duration_msec"), "milliseconds"),
    **dict.fromkeys(("num_frames", "signs_length"), "frames"),
}
TIMES = STARTS | ENDS | LENGTHS

# These often number the rows or name a recording. They are read only if a table has no other id and
# no path. `clip_key` is a record's key in a dict of records.
FALLBACK_IDS = ("vid", "fileid", "video_id", "clip_key", "number")

NAMES = {
    "id": ("id", "sentence_name", "name", "clip_id", "sentence_id", *FALLBACK_IDS),
    "path": (
        *("path", "file", "filename", "file_name", "filepath", "file_path"),
        *("video", "video_file", "video_name", "video_path", "yid"),
        *("signal", "source_signal", "signs_file", "audio"),
    ),
    "text": (
        *("text", "translation", "sentence", "tgt_text", "output", "output_text", "raw_text"),
        *("chinese_sentences", "label_char", "phrase", "label", "sign"),
    ),
    "gloss": ("gloss", "orth", "glosses", "label_gloss", "annotation"),
    "signer": ("signer", "speaker", "signer_id", "translator", "participant_id"),
    "start": tuple(STARTS),
    "end": (*ENDS, *LENGTHS),
    "split": ("split", "subset", "partition"),
}
ALL_NAMES = frozenset(name for names in NAMES.values() for name in names)

# A pickle whose records have these keys is SignJoey's. There, `sign` holds the frames.
SIGNJOEY_KEYS = frozenset({"name", "sign"})

# What tables call the splits, and our name for each.
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Dialect(NamedTuple):
    """How the table of one corpus or toolkit differs from what its column names say.

    Attributes:
        header: the columns by which the table is recognised. It must have them all.
        ignored: columns that have a role's name, and do not have that role here.
        label: the column of the sentence, if no column has a sentence's name.
        recording: a path column that names a clip's recording. The corpus also comes as cut clips
            that are named after their ids, and such a file is read in place of the recording.
        gloss_separator: what stands between two glosses, if the corpus settles that.
        frame_columns: time columns that count frames, although their names do not say so.
    """

    header: Collection[str] = ()
    ignored: Collection[str] = ()
    label: str | None = None
    recording: str | None = None
    gloss_separator: Literal["spaces", "slashes"] | None = None
    frame_columns: Collection[str] = ()


DIALECTS = {
    "ASL Citizen": Dialect(
        ("participant_id", "video_file", "gloss"), label="gloss", gloss_separator="spaces"
    ),
    "CE-CSL": Dialect(("chinese_sentences", "gloss"), gloss_separator="slashes"),
    "How2Sign": Dialect(("sentence_name", "video_name"), ("sentence_id",), recording="video_name"),
    "INCLUDE": Dialect(("category", "word", "video", "filepath"), ("video",), label="word"),
    "LSA-T": Dialect(("id", "video", "playlist"), recording="video"),
    # Its `signer` is often -1 for "unknown". Some copies have no `start_time` and `end_time`.
    "MS-ASL": Dialect(
        ("clean_text", "signer_id", "start", "end"),
        ("label", "signer"),
        frame_columns=("start", "end"),
    ),
    "OpenASL": Dialect(("vid", "yid"), recording="yid"),
    "PHOENIX": Dialect(("name", "video", "orth"), recording="video"),
    # Its frame numbers are places in the source videos. A file named after `video_id` is cut.
    "WLASL": Dialect(
        ("gloss", "video_id", "instance_id"),
        ("frame_start", "frame_end"),
        label="gloss",
        gloss_separator="spaces",
    ),
}


# The order of the columns that `data split` writes. The table's own columns come before `split`.
_WRITTEN_BY_SPLIT = re.compile(
    r"(id text (gloss )?(signer )?path (start end |clip_start_frame clip_end_frame )?).*\bsplit"
)


def dialect_of(header: Sequence[str]) -> Dialect:
    """Return the first dialect that a header matches, or one that changes nothing."""
    if match := _WRITTEN_BY_SPLIT.fullmatch(" ".join(header)):
        ours = {*match[1].split(), "split"}
        settled = (names for names in NAMES.values() if not ours.isdisjoint(names))
        return Dialect(ignored=set().union(*settled) - ours)
    matching = (each for each in DIALECTS.values() if set(each.header) <= set(header))
    return next(matching, Dialect())
