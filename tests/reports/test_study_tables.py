"""A study's tables in LaTeX, Markdown and HTML, from results that need no training."""

import copy
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from jaxslt.studies import report
from jaxslt.studies.results import from_json

SAMPLES = Path(__file__).parents[1] / "samples/formats"
LONG_NAME = "ours model.competitors=2 train.learning_rate=0.001"


def stored(name):
    return json.loads((SAMPLES / name).read_text())


def on_splits(*names):
    """The stored study of one variant, with a copy of that variant for each name."""
    results = stored("study-1.json")
    return results | {"variants": {x: copy.deepcopy(results["variants"]["a"]) for x in names}}


def bold_cells(latex):
    """The bold scores of the first table, by the names of their row and column."""
    body = latex[latex.index(r"\toprule") : latex.index(r"\bottomrule")]
    header, *rows = (line[:-3].split(" & ") for line in body.splitlines() if " & " in line)
    return {
        (row[0], column)
        for row in rows
        for column, cell in zip(header, row, strict=True)
        if cell.startswith(r"\textbf")
    }


def test_the_best_is_the_highest_score_or_the_lowest_error_rate_as_it_is_printed():
    results = on_splits("a", "b")
    a, b = (variant["scores"]["test"] for variant in results["variants"].values())
    for key, means in {"bleu4": (9.5, 10.5), "wer": (9.5, 10.5), "chrf": (5.001, 5.002)}.items():
        a[key], b[key] = ({"mean": mean, "std": None, "values": [mean]} for mean in means)
    study = from_json(results)
    bold = bold_cells(report.latex(study, "x"))
    assert {cell for cell in bold if cell[1] in ("test BLEU-4", "test WER", "test chrF")} == {
        *[("b", "test BLEU-4"), ("a", "test WER"), ("a", "test chrF"), ("b", "test chrF")]
    }
    assert "| 9.50 | **5.00** |" in report.markdown(study, {})
    assert '<td>9.50</td><td class="best">5.00</td>' in report.page(study, {})

    results["variants"]["b"]["signature"] = "tok:char"  # Its scores count other things.
    assert not bold_cells(report.latex(from_json(results), "x"))
    assert not bold_cells(report.latex(from_json(on_splits("alone")), "x"))


def test_folds_compare_the_same_clips_and_never_the_shuffled_ones():
    results = stored("study-2-folds.json")
    rates = {"all": (5, 6), "known": (2, 1), "new": (30, 40), "shuffled": (90, 80)}
    for number, variant in enumerate(results["variants"].values()):
        scores = variant["scores"]["all"]
        variant["scores"] = {
            group: scores | {"wer": scores["wer"] | {"mean": rate[number]}}
            for group, rate in rates.items()
        }
    bold = bold_cells(report.latex(from_json(results), "x"))
    wanted = {"a, all sentences", "b, known sentences", "a, new sentences"}
    assert {row for row, column in bold if column == "WER"} == wanted
    assert not {column for _, column in bold} & {"clips", "recited"}


def test_each_table_has_its_own_label_and_title_and_a_short_caption():
    study = from_json(on_splits("a b", "a-b", "手") | {"note": "Development\n\nfigures."})
    latex = report.latex(study, "My study")
    labels = re.findall(r"\\label{(.*)}", latex)
    assert labels[:2] == ["tab:my-study:scores", "tab:my-study:samples-a-b"]
    assert len(set(labels)) == len(labels) == latex.count(r"\toprule") == 8
    for caption in re.findall(r"\\caption{(.*)}", latex):
        assert len(caption) < 130 and caption.endswith("figures.")
    assert "% " in latex and study.variants["手"].signature in latex
    titles = re.findall("## (.*)", report.markdown(study, {}))
    assert len(set(titles)) == 8 and not any(title.startswith("Table") for title in titles)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_the_tables_of_two_studies_fit_into_a_paper_of_two_columns(tmp_path):
    splits = on_splits("a", LONG_NAME) | {"note": "50% of\n\nthe clips & more"}
    splits["variants"]["a"]["examples"][0]["reference"] = r"[a] \undefined{ #1 $x^2_ <b>"
    tables = report.latex(from_json(splits), "splits")
    tables += report.latex(from_json(stored("study-2-folds.json")), "folds")
    (tmp_path / "tables.tex").write_text(tables, encoding="utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}See \ref{tab:splits:scores} and \ref{tab:folds:scores}."
        r"\input{tables}\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    for _ in range(2):  # The second pass knows the labels.
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not re.search("Overfull|undefined|multiply", log.stdout)
