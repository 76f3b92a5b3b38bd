"""A study as JSON, Markdown, LaTeX and one self-contained page."""

import json
from pathlib import Path
from types import SimpleNamespace

import msgspec

from jaxslt import files
from jaxslt.evaluation.assessment import Assessment
from jaxslt.reports import documents, plots
from jaxslt.reports.documents import Picture, Table, markdown_table, markdown_text
from jaxslt.studies.tables import Json, preamble, tables


def pictures(results: Json) -> dict[str, Picture]:
    """By the name of their file."""
    if results.get("folds"):  # Their dev is too small or too familiar for a curve to mean much.
        return {}
    variants = results["variants"]
    curves = plots.learning_curves(
        {n: [SimpleNamespace(**c) for c in v["curves"]] for n, v in variants.items()}
    )
    found = {"curves.svg": Picture("Figure 1: learning curves", "One line a seed.", curves)}
    if assessed := {
        name: each["confidence"] for name, each in variants.items() if each["confidence"]
    }:
        lines = {name: [run["calibrated"] for run in runs] for name, runs in assessed.items()}
        caption = "On test, after calibration on dev. One line a seed."
        found["confidence.svg"] = Picture(
            "Confidence",
            caption,
            plots.confidence(msgspec.convert(lines, dict[str, list[Assessment]])),
        )
    return found


def markdown(results: Json, figures: dict[str, Picture]) -> str:
    parts = [f"# {markdown_text(results['title'])}", *map(markdown_text, preamble(results))]
    parts += map(markdown_table, tables(results))
    parts += (f"## {each.title}\n\n![{each.title}]({file})" for file, each in figures.items())
    return "\n\n".join(parts) + "\n"


def latex(results: Json) -> str:
    captioned = (
        table._replace(caption=" ".join([table.caption, *preamble(results)]))
        for table in tables(results)
    )
    return "\n".join([r"% Needs \usepackage{booktabs}.", *map(documents.latex_table, captioned)])


def page(results: Json, figures: dict[str, Picture]) -> str:
    numbers = [table for table in tables(results) if table.numeric]
    sentences = [table for table in tables(results) if not table.numeric]
    sections: list[Table | Picture] = [*numbers, *figures.values(), *sentences]
    return documents.page(results["title"], preamble(results), sections)


def write_report(results: Json, out: Path) -> None:
    figures = pictures(results)
    files.write(out / "results.json", json.dumps(results, indent=1, ensure_ascii=False) + "\n")
    for name, picture in figures.items():
        files.write(out / name, picture.svg)
    files.write(out / "tables.md", markdown(results, figures))
    files.write(out / "tables.tex", latex(results))
    files.write(out / "report.html", page(results, figures))
