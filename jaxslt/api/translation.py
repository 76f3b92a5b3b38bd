"""`translate` translates clips that need no references, and writes sentences or subtitles."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from jaxslt import files
from jaxslt.api import uncertain_clips
from jaxslt.api.arguments import Paths, new_file, public
from jaxslt.api.streaming import ADD_A_SEGMENTER, Stream, require_frames, require_readable
from jaxslt.api.suffixes import LINES, Format
from jaxslt.api.translator import BareClips, Confidence
from jaxslt.backend import runtime
from jaxslt.confidence.calibration import is_calibrated, note_if_uncalibrated
from jaxslt.confidence.thresholds import threshold_in_force
from jaxslt.confidence.translations import Translation, Word, translate_with_confidence
from jaxslt.config.schema import Count, FrameRate
from jaxslt.data.clips import Rows, Span
from jaxslt.data.corpus import Corpus
from jaxslt.data.frames import readers
from jaxslt.data.manifests import cues
from jaxslt.data.spec import Data
from jaxslt.errors import JaxsltError, listing
from jaxslt.files import AnyPath
from jaxslt.inference.ensemble import Ensemble, Gloss, load_models
from jaxslt.inference.long_clips import check_lengths, warn_of_unfinished
from jaxslt.inference.model_data import open_clips, open_recordings, open_split
from jaxslt.model.extensions import Extensions
from jaxslt.progress import say, warn
from jaxslt.reports import subtitling
from jaxslt.scoring.sentences import format_for
from jaxslt.segmentation.cutting import Predictor
from jaxslt.segmentation.frame_buffer import open_recording

_FEW_VALUES = 10**7  # In the arrays of all samples together.
_OUTPUT = Format(
    f"{LINES.name}, unless the suffix is one of {listing([*cues.SUFFIXES, '.json'])}",
    (*LINES.suffixes, *cues.SUFFIXES, ".json"),
)


@dataclasses.dataclass(frozen=True)
class TranslatedClip:
    """One clip's translation.

    Attributes:
        id: the clip's id in its manifest. Otherwise its path, its glosses, or "Clip 1" and so on.
        text: the sentence, which is empty if it is withheld.
        confidence: between 0 and 1, or None if confidences were not computed.
        words: the sentence's words, each with its confidence.
        alternatives: the search's next best sentences.
        withheld: whether the confidence was under the least that was asked for.
        glosses: the recognised signs, or None if they were not asked for.
        recording: with `segment`, the id of the recording. The sentence's id adds #1, #2 and so on.
        start, end: with `segment`, the sentence's times in its recording, in seconds.
    """

    id: str
    text: str
    confidence: float | None = None
    words: tuple[Word, ...] = ()
    alternatives: tuple[Translation, ...] = ()
    withheld: bool = False
    glosses: list[Gloss] | None = None
    recording: str | None = None
    start: float | None = None
    end: float | None = None


@dataclasses.dataclass(frozen=True)
class Translations:
    """The result of `translate`.

    Attributes:
        translations: in the order of the clips. With `least_sure`, the most useful is first.
        calibrated: whether the confidences are calibrated.
        table: with `least_sure`, the text of the table to fill in, if the clips are in files.
    """

    translations: list[TranslatedClip]
    calibrated: bool
    table: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Return the object that `translate --json` prints."""
        fields = msgspec.to_builtins(self)
        del fields["table"]
        for clip in fields["translations"]:
            for name in ("glosses", "recording", "start", "end"):
                if clip[name] is None:
                    del clip[name]
        return fields


@public
def translate(
    model: Paths,
    clips: BareClips | None = None,
    *,
    data: Data | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    fps: FrameRate | None = None,
    aspect_ratio: float | str | None = None,
    model_fps: FrameRate | None = None,
    segment: bool = False,
    n_best: int = 1,
    min_confidence: Confidence | None = None,
    confidence: bool = True,
    glosses: bool = False,
    least_sure: Count | None = None,
    output: AnyPath | None = None,
    extensions: Extensions | None = None,
    **decoding: Any,
) -> Translations:
    """Translate `clips` or `data`. No references are needed.

    Args:
        model: a run folder or a model file, or a list of them as an ensemble.
        clips: a list of arrays or of paths. For a gloss-to-text model, strings of glosses.
        data: in place of `clips`, a manifest, or mappings with an `id` and `frames`.
        root: where the manifest's clips are, if not beside it.
        columns: the manifest's columns by their role, as in {"path": "Datei"}.
        fps: the frame rate of clips that state none.
        aspect_ratio: the shape of the images that points in shares refer to, as in "16:9".
        model_fps: the frame rate of the training clips, if the model did not record it.
        segment: take each clip for a long recording, and find and translate its sentences.
        n_best: how many sentences to give for a clip, up to the beam.
        min_confidence: a sentence below this is withheld. By default it is the threshold that
            `calibrate` stored with the model, or 0.
        confidence: if False, the second pass that computes confidences is left out, unless
            alternatives, a threshold or subtitles need it.
        glosses: also recognise each clip's signs, with the model's CTC head.
        least_sure: give only so many clips, those whose doubts are most worth settling.
            `output` is then a table that a person fills in and `adapt` reads.
        output: a file for id|sentence lines, or a .tsv, .csv, .srt, .vtt, .eaf or .json file.
        extensions: the Python parts that a model was trained with, if it has any.
        decoding: the options of `Translator.load`.
    """
    if (clips is None) == (data is None):
        raise JaxsltError("Say what to translate: either clips or `data=MANIFEST`.")
    path = None
    if output is not None:
        path = new_file(output, "output", model, data, clips, writes=_OUTPUT)
        if least_sure:
            uncertain_clips.require_new_table(path)
    ensemble = Ensemble(
        load_models(model), extensions, aspect_ratio=aspect_ratio, model_fps=model_fps, **decoding
    )
    card, is_json = ensemble.card, path is not None and path.suffix.lower() == ".json"
    min_confidence = 0.0 if least_sure else threshold_in_force(ensemble, min_confidence)
    confidence = confidence or bool(least_sure)

    places: list[subtitling.Place] = []
    targets: dict[Path, Path] = {}
    if segment:
        require_frames(ensemble)
        rows = open_recordings(card, clips, data, root=root, columns=columns, fps=fps)
        if path and subtitling.is_timed(path):
            targets = subtitling.targets(path, [subtitling.recording_of(at) for _, at in rows])
        rate = fps or card.config.data.fps
        found, places = _of_recordings(ensemble, rows, rate, n_best, min_confidence, glosses)
    else:
        if clips is None:
            corpus = open_split(
                card, None, data, root=root, columns=columns, fps=fps, references=False
            )
            ids = [clip.id for clip in corpus.clips]
        else:
            corpus = open_clips(card, clips, fps)
            ids = _ids_of_bare_clips(clips, corpus)
        if path and subtitling.is_timed(path):
            places = subtitling.places(corpus.locations, fps or card.config.data.fps)
            targets = subtitling.targets(path, [place.recording for place in places])
        confidence = bool(confidence or places or is_json or n_best != 1 or min_confidence)
        with runtime.brief_work(_is_brief(ensemble, corpus)):
            found = _of_clips(ensemble, corpus, ids, n_best, min_confidence, confidence, glosses)
    if least_sure:
        rows = open_recordings(card, clips, data, root=root, columns=columns, fps=fps)
        return _least_sure(ensemble, rows, found, least_sure, path)
    if min_confidence:
        note_if_uncalibrated(ensemble)
        say(f"Withheld {sum(clip.withheld for clip in found)} of {len(found)} sentences.")

    result = Translations(found, is_calibrated(ensemble))
    if path and path.is_file() and not any(clip.text for clip in found) and len(targets) < 2:
        raise JaxsltError(f"There is no sentence to write, so {path} is left as it was.")
    if path and is_json:
        files.write(path, msgspec.json.format(msgspec.json.encode(result.to_json())) + b"\n")
    elif targets:
        _write_subtitles(targets, places, found)
    elif path:
        files.write(path, format_for(path, [x.id for x in found], [x.text for x in found]))
    return result


def _is_brief(ensemble: Ensemble, corpus: Corpus) -> bool:
    """Tell whether small models have a single clip to translate."""
    size = sum(array.size for model in ensemble.models for array in model.arrays.values())
    return len(corpus.clips) == 1 and size * ensemble.options.samples <= _FEW_VALUES


def _least_sure(
    ensemble: Ensemble, rows: Rows, found: Sequence[TranslatedClip], count: int, path: Path | None
) -> Translations:
    """Keep so many of the translations of these rows, and write their table to `path`."""
    kept = [found[index] for index in uncertain_clips.choose([x.words for x in found], count)]
    by_id = {clip.id: (clip, location) for clip, location in rows}
    chosen = []
    for each in kept:
        clip, location = by_id.get(each.recording or each.id) or rows[found.index(each)]
        if each.start is not None:
            location = location._replace(span=Span(each.start, each.end, "seconds"))
        chosen.append((replace(clip, id=each.id), location))
    notes = {
        "suggestion": [x.text for x in kept],
        "confidence": [f"{x.confidence:.2f}" for x in kept],
    }
    table = uncertain_clips.table(ensemble.card, chosen, notes, path)
    if path:
        if table is None:
            raise JaxsltError(uncertain_clips.NOT_IN_FILES)
        files.write(path, table)
        say(f"Wrote {path}. Fill in its column text, and give it to `jaxslt adapt`.")
    return Translations(kept, is_calibrated(ensemble), table)


def _of_clips(
    ensemble: Ensemble,
    corpus: Corpus,
    ids: Sequence[str],
    n_best: int,
    min_confidence: float,
    confidence: bool,
    glosses: bool,
) -> list[TranslatedClip]:
    """Translate each clip as one sentence."""
    check_lengths(ensemble.card, corpus)
    signs = ensemble.recognize(corpus) if glosses else None
    if confidence:
        sentences = translate_with_confidence(ensemble, corpus, n_best, min_confidence)
        found = [TranslatedClip(i, **vars(x)) for i, x in zip(ids, sentences, strict=True)]
    else:
        texts = ensemble.translate(corpus)
        found = [TranslatedClip(i, text) for i, text in zip(ids, texts, strict=True)]
    if signs is not None:
        found = [dataclasses.replace(x, glosses=s) for x, s in zip(found, signs, strict=True)]
    warn_of_unfinished(ensemble, corpus.clips, [clip.text for clip in found])
    return found


def _of_recordings(
    ensemble: Ensemble,
    rows: Rows,
    fps: float | None,
    n_best: int,
    min_confidence: float,
    glosses: bool,
) -> tuple[list[TranslatedClip], list[subtitling.Place]]:
    """Find and translate the sentences of each recording, and say where they are."""
    readers.require_openable(location for _, location in rows)
    for clip, location in rows:  # A fault in any recording is found before the first is translated.
        require_readable(ensemble.card, open_recording(location, fps), clip.id)
    if not ensemble.card.segmenter:
        say(f"This model has no segmenter, so it needs pauses between sentences. {ADD_A_SEGMENTER}")
    predictor, found, places = Predictor(ensemble.models[0]), [], []
    for clip, location in rows:
        recording = open_recording(location, fps)
        stream = Stream(
            ensemble,
            predictor,
            recording.fps,
            n_best=n_best,
            min_confidence=min_confidence,
            glosses=glosses,
            name=clip.id,
        )
        sentences = stream.read(recording)
        if not sentences:
            warn(f"No signing was found in {clip.id}. The signer's hands must be in view.")
        frame_times = recording.times.view  # A `Place` takes a function that returns them.
        for number, sentence in enumerate(sentences, 1):
            # A video's frames need not be evenly spaced, so its own clock gives the times.
            fields = vars(sentence).copy()
            frames = [fields.pop("start_frame"), fields.pop("end_frame")]
            start, end = recording.times[frames].round(3).tolist()
            fields |= {"recording": clip.id, "start": start, "end": end}
            found.append(TranslatedClip(f"{clip.id}#{number}", **fields))
            path = subtitling.recording_of(location)
            places.append(subtitling.Place(path, start, end, frame_times))
    return found, places


def _ids_of_bare_clips(clips: BareClips, corpus: Corpus) -> list[str]:
    """Name a path or a string of glosses as it was given, and an array by its number."""
    return [
        os.fspath(given) if isinstance(given, str | os.PathLike) else clip.id
        for given, clip in zip(clips, corpus.clips, strict=True)
    ]


def _write_subtitles(
    targets: Mapping[Path, Path],
    places: Sequence[subtitling.Place],
    clips: Sequence[TranslatedClip],
) -> None:
    subtitling.write(
        targets,
        places,
        [clip.text for clip in clips],
        [clip.confidence for clip in clips if clip.confidence is not None],
        [[(sign.text, sign.start, sign.end) for sign in clip.glosses or ()] for clip in clips],
    )
    say(f"Wrote {listing(targets.values(), 3)}.")
