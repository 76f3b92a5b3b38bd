"""Sequence-level distillation (Kim and Rush, 2016): one model learns from others' sentences."""

import hashlib
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from jaxslt import files
from jaxslt.api.arguments import Paths, as_path, public
from jaxslt.api.training import Run
from jaxslt.config import loading
from jaxslt.config.schema import Config
from jaxslt.data.opening import open_corpus
from jaxslt.errors import CannotResume
from jaxslt.files import AnyPath
from jaxslt.inference.ensemble import Ensemble
from jaxslt.model.extensions import NONE, Extensions
from jaxslt.progress import say
from jaxslt.scoring.sentences import format_lines
from jaxslt.storage import runs
from jaxslt.training import loop, resuming, training_data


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
    """Train a model on each clip's reference and on the teachers' translation, or resume it.

    Args:
        teachers: run folders or model files, which translate as an ensemble.
        out: the student's run folder, which keeps the translations.
        config: the student's config, as for `train`. By default it is the first teacher's.
        settings: config keys to override.
        beam, alpha: the teachers' search, if not the first one's own.
        extensions: as for `train`. Teachers that were trained with one use it too.
    """
    run = as_path(out, "out")
    paths = [teachers] if isinstance(teachers, str | os.PathLike) else teachers
    models = [runs.load_model(as_path(path, "teachers")) for path in paths]
    ensemble = Ensemble(models, extensions, beam=beam, alpha=alpha)
    if config is None:
        teacher = loading.ConfigSource(own_keys=loading.to_keys(ensemble.card.config))
        keys = teacher.overridden(settings or {}).keys
        student, origin = loading.resolve(keys, "The teacher's config"), None
    else:
        name = str(as_path(config, "config"))
        student, origin = resuming.config_for_run(name, run, settings or {})

    runs.require_run_or_empty(run)
    sentences = run.absolute() / runs.DISTILLED / f"{_fingerprint(ensemble)}.txt"
    if not sentences.exists():
        if (run / runs.RECORD).exists():
            raise CannotResume(
                f"{run} was not begun with these teachers and this search, and is unchanged.",
                "Choose another `out=`.",
            )
        files.write(sentences, _translated_training_clips(ensemble, student, run))
    del ensemble, models  # The teachers' weights would hold memory during training.

    student = replace(student, train=replace(student.train, distilled=str(sentences)))
    end = loop.train(student, run, None, extensions or NONE, origin)
    return Run(run, end.step, end.best_step)


def _translated_training_clips(teachers: Ensemble, student: Config, run: Path) -> str:
    """Return the teachers' translations of the student's training clips, as id|sentence lines."""
    data = training_data.with_synthetic_data(student, run).data
    corpus = open_corpus(teachers.card.inputs.reading(training_data.config_split(data, "train")))
    say(f"The teachers translate {len(corpus.clips):,} training clips.")
    return format_lines((clip.id for clip in corpus.clips), teachers.translate(corpus))


def _fingerprint(ensemble: Ensemble) -> str:
    """Return a hash of the teachers' weights and search. It stays the same if their files move."""
    digest = hashlib.sha256(msgspec.json.encode(ensemble.search))
    for model in ensemble.models:
        for array in model.arrays.values():
            digest.update(array.tobytes())
    return digest.hexdigest()[:16]
