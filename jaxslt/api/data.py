"""Checking a corpus, and turning videos into poses."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from jaxslt import files
from jaxslt.api.arguments import as_path, new_file, public
from jaxslt.api.suffixes import PAGE
from jaxslt.config import loading
from jaxslt.config.loading import Overrides, load
from jaxslt.config.schema import SPLITS, Config, DataConfig
from jaxslt.data.frames.estimator import NoEstimator
from jaxslt.data.spec import DataSpec
from jaxslt.errors import JaxsltError
from jaxslt.files import AnyPath
from jaxslt.preparation import check, extraction
from jaxslt.preparation.check import DataCheck
from jaxslt.preparation.extraction_manifest import ExtractionManifest
from jaxslt.progress import say

__all__ = ["DataCheck", "Extraction", "check_data", "extract"]


@public
def check_data(
    target: AnyPath,
    *,
    source: Literal["frames", "gloss"] | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
    settings: Overrides | None = None,
    report: AnyPath | None = None,
) -> DataCheck:
    """Return a corpus's figures and all its problems. The problems are not raised as errors.

    Args:
        target: a manifest, a folder with a subfolder for each sign, or a config.
        source: what the model will read.
        root: where the clips are, if not beside their manifest.
        columns: a table's column, or an ELAN file's tier, by role, as in `{"text": "Satz"}`.
        settings: config keys, as in `{"data.pose.layout": "hands"}`.
        report: an HTML file to write, which plays a few of the sentences that training stitches.
    """
    path = as_path(target, "target")
    page = None if report is None else new_file(report, "report", target, writes=PAGE)
    named = {"data.source": source, "data.root": root, "data.columns": columns}
    given = (settings or {}, {key: value for key, value in named.items() if value})
    if _is_config(str(target)):
        config = load(str(target), *given)
    else:
        keys = loading.ConfigSource().overridden(*given).keys
        found = check.splits_in(path, loading.resolve(keys, str(target)).data)
        config = loading.resolve(keys | {f"data.{s}": str(target) for s in found}, str(target))
    if not any(getattr(config.data, key) for key in (*SPLITS, "dictionary")):
        raise JaxsltError(f"{target} names no data. Set data.train or data.dictionary.")
    if page and not config.data.stitches:
        raise JaxsltError(
            "The report plays stitched sentences, and this config stitches none. Check the recipe "
            "dictionary or few-sentences, or drop `report=`."
        )
    result = check.check(config)
    if not result.problems and (config.data.stitches or config.data.untranslated):
        _check_further_data(config, result, page)
    return result


def _check_further_data(config: Config, result: DataCheck, page: Path | None) -> None:
    """Open the dictionary, the sentences and the untranslated clips as training does."""
    # These need JAX, which a check of other data does without.
    from jaxslt.reports import stitching_report
    from jaxslt.training import training_data

    try:
        data = training_data.open_training_data(config, warn=result.warnings.append)
        training_data.require_known_rates(data)
        training_data.require_held_out_dev(config, data, {})
    except NoEstimator:
        raise
    except JaxsltError as error:
        result.problems.append(str(error))
        return
    corpora = {"dictionary": data.dictionary.corpus} if data.dictionary else {}
    if data.untranslated:
        corpora["untranslated"] = data.untranslated
    check.add_further_data(result, corpora, [clip.text for clip in data.labelled])
    if data.material:
        result.lacking_glosses = dict(data.material.lacking.most_common())
    if page:
        files.write(page, stitching_report.report(data, config.data))
        say(f"Wrote {page}.")


def _is_config(target: str) -> bool:
    """Tell a config from a manifest. A folder that has a recipe's name is written as ./NAME."""
    path = Path(target)
    if path.is_dir():
        return target in (recipe.stem for recipe in loading.shipped_folder().glob("*.yaml"))
    return path.suffix.lower() in (".yaml", ".yml") or not (path.suffix or path.exists())


@dataclasses.dataclass(frozen=True)
class Extraction:
    """The result of `extract`.

    Attributes:
        manifest: the new manifest, which lists every clip.
        clips: the number of clips.
        failures: a message for each clip that has no poses.
    """

    manifest: Path
    clips: int
    failures: list[str]


@public
def extract(
    source: AnyPath,
    out: AnyPath,
    *,
    jobs: Annotated[int, Meta(ge=1)] | None = None,
    root: AnyPath | None = None,
    columns: Mapping[str, str] | None = None,
) -> Extraction:
    """Write a .pose file for each clip into the folder `out`. A second call does what is left.

    Args:
        source: a video or a folder of frames, a folder of those, or a manifest of them. Videos in
            a subfolder get its name as their label.
        out: a folder, which several splits may share.
        jobs: how many videos to work on at once. By default, one a core.
        root, columns: as for `check_data`.
    """
    spec = DataSpec.of(as_path(source, "source"), DataConfig(), root=root, columns=columns)
    rows, folder = extraction.find_videos(spec), as_path(out, "out")
    manifest = ExtractionManifest(spec, rows, folder)
    manifest.require_room()
    failures = extraction.extract(rows, folder, jobs)
    manifest.write()
    return Extraction(manifest.path, len(rows), failures)
