"""The `study` function, which trains variants over several seeds and reports on them."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from msgspec.structs import replace

from jaxslt.api.arguments import as_path, public
from jaxslt.config.loading import Overrides
from jaxslt.errors import JaxsltError
from jaxslt.files import AnyPath
from jaxslt.model.extensions import Extensions
from jaxslt.studies import results, running
from jaxslt.studies.plan import load_plan


@public
def study(
    plan: AnyPath | Mapping[str, Any],
    out: AnyPath,
    *,
    settings: Overrides | None = None,
    extensions: Mapping[str, Extensions] | None = None,
    measure: Literal["all", "scores"] | None = None,
) -> dict[str, Any]:
    """Train each variant with each seed, write a report, and return its `results.json`.

    To compare your own encoder with the `poses` recipe over three seeds:

        plan = {"measure": "scores", "variants": {"poses": "poses", "mine": "poses"}}
        jaxslt.study(plan, "out", extensions={"mine": jaxslt.Extensions(encoder=MyEncoder)})

    A baseline that the study adds, such as "mine baseline", is a Transformer with ordinary weights
    and ReLU. It keeps its variant's `encoder`, `loss` and `optimizer`, and drops `kl`,
    `activation`, `winners` and `network`. To choose otherwise, name the baseline in `extensions`.

    The same call resumes the study. A run stores only the names of its extensions, so after you
    edit their code, rename the variant or delete its runs.

    Args:
        plan: a study's YAML file, a shipped name, or a dict with the keys of such a file. A config
            stands for a study of itself and its baseline.
        out: the study's folder.
        settings: config keys to override in every variant, as in {"train.steps": 400}.
        extensions: an `Extensions` for some of the variants, by their names. A name in the plan
            covers its whole sweep, and a full name such as "mine model.heads=4" covers one variant.
        measure: replaces the plan's key of that name. "scores" leaves out the ensembles, the table
            of samples and compression, the confidences and the timing.
    """
    from jaxslt.studies import report  # Matplotlib is slow to import.

    for name, value in (extensions or {}).items():
        if not isinstance(value, Extensions):
            raise JaxsltError(
                f"`extensions=` must have a jaxslt.Extensions for {name!r}, not {value!r:.60}."
            )
    folder = as_path(out, "out")
    source = plan if isinstance(plan, Mapping) else str(as_path(plan, "plan"))
    loaded = load_plan(source, settings or {}, extensions, folder)
    if measure:
        loaded = dataclasses.replace(loaded, settings=replace(loaded.settings, measure=measure))
    report.require_room(folder)
    result = running.run_study(loaded, folder)
    report.write_report(result, folder)
    return results.to_json(result)
