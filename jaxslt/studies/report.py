"""Writes a study's results as JSON, Markdown, LaTeX and one self-contained page."""

import contextlib
import json
from pathlib import Path
from typing import Any

from jaxslt import files, guard
from jaxslt.errors import JaxsltError
from jaxslt.reports import pages, plots
from jaxslt.reports.latex import latex_tables
from jaxslt.reports.markdown import markdown_table, markdown_text
from jaxslt.reports.sections import Plot, ReportSection
from jaxslt.studies.result_tables import caveats, preamble, tables
from jaxslt.studies.results import SplitResult, StudyResult, to_json

_FILES = ("results.json", "curves.svg", "confidence.svg", "tables.md", "tables.tex", "report.html")


def pictures(study: StudyResult[Any]) -> dict[str, Plot]:
    """Draw the study's figures, and return them by the names of their files."""
    if study.folds:  # Curves need a dev set, which folds may lack.
        return {}
    variants: dict[str, SplitResult] = study.variants
    curves = plots.learning_curves({name: variant.curves for name, variant in variants.items()})
    found = {"curves.svg": Plot("Learning curves", "Each line is a seed.", curves)}
    assessments = {
        name: [run["calibrated"] for run in variant.confidence]
        for name, variant in variants.items()
        if variant.confidence
    }
    if assessments:
        caption = "Measured on test, after calibration on dev. Each line is a seed."
        svg = plots.confidence(assessments)
        found["confidence.svg"] = Plot("Reliability and coverage", caption, svg)
    return found


def markdown(study: StudyResult[Any], figures: dict[str, Plot]) -> str:
    """Return the tables as Markdown, with links to the figures' files."""
    parts = [f"# {markdown_text(study.title)}", *map(markdown_text, preamble(study))]
    parts += map(markdown_table, tables(study))
    parts += (f"## {each.title}\n\n![{each.title}]({file})" for file, each in figures.items())
    return "\n\n".join(parts) + "\n"


def latex(study: StudyResult[Any], name: str) -> str:
    """Return the tables as LaTeX. Their labels have `name`, so a paper can hold several studies.

    Each caption repeats the study's caveats, because a table may be used alone.
    """
    captioned = [
        table._replace(caption=" ".join([table.caption, *caveats(study)]))
        for table in tables(study)
    ]
    return latex_tables(captioned, name, " ".join([f"{study.title}.", *preamble(study)]))


def page(study: StudyResult[Any], figures: dict[str, Plot]) -> str:
    """Return one HTML page with the numbers, then the figures, and then the translations."""
    numbers = [table for table in tables(study) if table.numeric]
    sentences = [table for table in tables(study) if not table.numeric]
    sections: list[ReportSection] = [*numbers, *figures.values(), *sentences]
    return pages.page(study.title, preamble(study), sections)


def require_room(out: Path) -> None:
    """Refuse a folder in which the report would replace a file that no study wrote."""
    existing = [out / name for name in _FILES if (out / name).exists()]
    if existing and not _has_a_report(out):
        raise JaxsltError(
            f"{existing[0]} would be lost, and {out} has no results.json of a study. "
            "Move the file, or choose another `out=`."
        )
    guard.declare(existing)


def _has_a_report(out: Path) -> bool:
    with contextlib.suppress(OSError, ValueError):
        results = json.loads((out / "results.json").read_bytes())
        return isinstance(results, dict) and results.keys() >= {"version", "seeds", "variants"}
    return False


def write_report(study: StudyResult[Any], out: Path) -> None:
    """Write results.json, the figures, tables.md, tables.tex and report.html into `out`."""
    encoded = json.dumps(to_json(study), indent=1, ensure_ascii=False)
    files.write(out / "results.json", encoded + "\n")
    figures = pictures(study)
    for name, picture in figures.items():
        files.write(out / name, picture.svg)
    files.write(out / "tables.md", markdown(study, figures))
    files.write(out / "tables.tex", latex(study, out.resolve().name))
    files.write(out / "report.html", page(study, figures))
