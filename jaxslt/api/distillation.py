"""Sequence-level distillation (Kim and Rush, 2016): one model learns from others' sentences."""

import hashlib
from pathlib import Path

import msgspec
from msgspec.structs import replace

from jaxslt import files
from jaxslt.api.arguments import AnyPath, Paths, as_path, public
from jaxslt.api.training import Run
from jaxslt.config import loading
from jaxslt.config.loading import load
from jaxslt.data.formats.sentences import format_lines
from jaxslt.errors import JaxsltError
from jaxslt.inference.translator import Translator
from jaxslt.model.extensions import Extensions, checked
from jaxslt.progress import say
from jaxslt.storage import runs
from jaxslt.training import loop, setup


@public
def distill(
    teachers: Paths,
    out: AnyPath,
    *,
    config: AnyPath | None = None,
    settings: loading.Overrides | None = None,
    beam: int | None = None,
    alpha: float | None = None,
    extensions: Extensions | None = None,
) -> Run:
    """Trains a model on each clip's reference and on the teachers' translation, or resumes it.

    Args:
        teachers: run folders or model files, which translate as an ensemble.
        out: the student's run folder, which keeps the translations.
        config: the student's, as for `train`. By default it is the first teacher's.
        settings: config keys to override.
        beam, alpha: the teachers' search, if not the first one's own.
        extensions: as for `train`. Teachers that were trained with one use it too.
    """
    run = as_path(out, "out")
    ensemble = Translator.load(teachers, extensions=extensions, beam=beam, alpha=alpha)
    theirs = ensemble.card.config
    if config is None:
        student = loading.resolve(
            loading.overridden(loading.to_keys(theirs), settings or {}), "The teacher's config"
        )
    else:
        student = load(str(as_path(config, "config")), settings or {})
    runs.require_run_or_empty(run)
    sentences = run.absolute() / runs.DISTILLED / f"{_identity(ensemble)}.txt"
    if not sentences.exists():
        if (run / runs.RECORD).exists():
            raise JaxsltError(
                f"{run} was not begun with these teachers and this search, and is unchanged. "
                "Choose another --out."
            )
        data = setup.with_synthetic_data(student, run).data
        data = replace(data, source=theirs.data.source, pose=ensemble.card.inputs.pose or data.pose)
        clips = setup.load_split(data, "train")
        say(f"The teachers translate {len(clips.clips):,} training clips.")
        ids = (clip.id for clip in clips.clips)
        files.write(sentences, format_lines(ids, ensemble.translate(clips)))
    del ensemble  # Its draws would hold the device's memory.
    student = replace(student, train=replace(student.train, distilled=str(sentences)))
    end = loop.train(student, run, None, checked(extensions))
    return Run(Path(out), end.step, end.best_step)


def _identity(ensemble: Translator) -> str:
    """Of the weights and the search, wherever the models lie."""
    digest = hashlib.sha256(msgspec.json.encode(ensemble.search))
    for model in ensemble.models:
        for array in model.arrays.values():
            digest.update(array.tobytes())
    return digest.hexdigest()[:16]
