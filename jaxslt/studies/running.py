"""Runs a study: says what it will measure, trains and measures its variants, and compares them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from jaxslt.config.schema import SPLITS
from jaxslt.errors import JaxsltError
from jaxslt.progress import say
from jaxslt.storage import runs
from jaxslt.studies import adaptations, folds, measure, paired_tests
from jaxslt.studies.plan import Plan
from jaxslt.studies.results import VERSION, FoldsResult, StudyResult


def run_study(plan: Plan, out: Path) -> StudyResult[Any]:
    """Train and measure every variant in the folder `out`. What is finished is not repeated."""
    _require_data(plan)
    measured: Mapping[str, tuple[Any, paired_tests.HeldOutOutput]]
    with runs.locked(out):
        if plan.settings.folds:
            folds_by_variant = folds.write_folds(plan, out)
            adaptations.require_clips(plan, folds_by_variant)
            say(announcement(plan, sum(map(len, folds_by_variant.values()))))
            measured = _measure_folds(plan, folds_by_variant, out)
        else:
            say(announcement(plan, len(plan.variants)))
            measured = measure.measure_variants(plan, out)
    tests = paired_tests.against_first({name: output for name, (_, output) in measured.items()})
    variants = {
        name: replace(result, significance=tests.get(name))
        for name, (result, _) in measured.items()
    }
    environment = asdict(runs.current_environment())
    return StudyResult(**asdict(plan.settings), version=VERSION, **environment, variants=variants)


def _measure_folds(
    plan: Plan, by_variant: dict[str, list[folds.WrittenFold]], out: Path
) -> dict[str, tuple[FoldsResult, paired_tests.HeldOutOutput]]:
    measured = folds.measure_variants(plan, by_variant, out)
    if plan.adaptations:
        for name, (result, output) in measured.items():
            adapted = adaptations.measure(plan, name, by_variant[name], out)
            measured[name] = replace(result, adaptations=adapted), output
    return measured


def announcement(plan: Plan, runs_per_seed: int) -> str:
    """Describe the runs that a study will train, and everything that it will measure."""
    settings = plan.settings
    count = runs_per_seed * len(settings.seeds)
    for_each = "variant, fold and seed" if settings.folds else "variant and seed"
    seeds = ", ".join(map(str, settings.seeds))
    lines = [f"This study trains {count} run(s), one for each {for_each} ({seeds}). Its variants:"]
    for name, variant in plan.variants.items():
        parts = ", ".join(f"{role}={x}" for role, x in variant.extensions.names().items())
        lines.append(f"  {name}, with {parts}" if parts else f"  {name}")

    lines.append("It measures:")
    if settings.folds:
        lines.append("  scores: each run on its held-out clips")
    else:
        tuned = ", after tuning the search on dev" if settings.tune else ""
        lines.append(f"  scores: each run on dev and test{tuned}")
    if plan.adaptations:
        ways = ", ".join(plan.adaptations)
        lines.append(f"  adaptation: each run on {settings.adapt_on} clips of that signer ({ways})")
    if len(plan.variants) > 1 and len(settings.seeds) > 1:
        lines.append(f"  significance: each variant against {next(iter(plan.variants))}")
    if settings.measures_sampling:
        passes = 2 * (len(settings.samples) + 1)
        lines.append(
            f"  sampling and compression: {passes} more passes over dev and test for each run "
            "with Gaussian weights"
        )
    if settings.measures_all:
        lines.append("  ensembles: each variant's best seeds together, on dev and test")
        lines.append("  confidence: each run, calibrated on dev and assessed on test")
        lines.append("  timing: each variant's training step and translation")
        lines.append(
            "This can take longer than the training. For the scores alone, put `measure: scores` "
            'in the plan, or give `measure="scores"`.'
        )
    return "\n".join(lines)


def _require_data(plan: Plan) -> None:
    """Refuse a variant that lacks the data to be scored on, before anything is trained."""
    for name, variant in plan.variants.items():
        data = variant.config.data
        if plan.settings.folds and (data.sentences or data.untranslated):
            raise JaxsltError(
                f"Variant {name}: folds cannot hold out data.sentences or data.untranslated, so "
                "their scores would flatter the model. Drop those keys, or the folds."
            )
        for split in ("train",) if plan.settings.folds else SPLITS:
            if not getattr(data, split) and (plan.settings.folds or not data.synthetic):
                raise JaxsltError(
                    f"Variant {name} has no data.{split}. "
                    f'Add `settings={{"data.{split}": MANIFEST}}`.'
                )
