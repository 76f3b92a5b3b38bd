import contextlib
import dataclasses
import json

import numpy as np
import pytest
import sacrebleu
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from sacrebleu.significance import PairedTest

import jaxslt
from jaxslt.scoring.scores import Scorer, fitting_tokenizer, rouge_l, word_error_rate
from jaxslt.scoring.sentences import Sentences, format_lines, read_sentences
from jaxslt.scoring.significance import paired_bootstrap

REFERENCES = ["a|es regnet am tag im norden .", "b|die sonne scheint im süden .", "c|wind ."]
HYPOTHESES = ["a|es regnet am tag im süden .", "b|die sonne scheint .", "c|"]


def texts(lines):
    return [line[2:] for line in lines]


@pytest.fixture
def score(cli, tmp_path):
    def call(hypotheses, references=REFERENCES, encoding="utf-8", code=0, flags=""):
        for name, lines in (("h", hypotheses), ("r", references)):
            (tmp_path / name).write_text("\r\n".join(lines) + "\r\n", encoding)
        result = cli("score", tmp_path / "h", tmp_path / "r", "--json", *flags.split(), code=code)
        return result.err if code else json.loads(result.out) | {"matched": ""}

    return call


def test_each_order_against_sacrebleu(score):
    found, arguments = score(HYPOTHESES), (texts(HYPOTHESES), [texts(REFERENCES)])
    for n in range(1, 5):
        wanted = sacrebleu.BLEU(tokenize="none", max_ngram_order=n).corpus_score(*arguments)
        assert found[f"bleu{n}"] == pytest.approx(wanted.score)
    assert found["chrf"] == pytest.approx(sacrebleu.corpus_chrf(*arguments).score)
    assert "tok:none" in found["signature"] and "final-dot:yes" in found["signature"]


def test_rouge_by_hand():
    assert rouge_l("axbd", "abcdef") == pytest.approx(2.44 * 0.75 * 0.5 / (0.5 + 1.44 * 0.75))
    assert rouge_l("", "abc") == 0


def test_lines_match_by_id_or_by_order_in_any_encoding(score):
    wanted = score(HYPOTHESES)
    assert score(HYPOTHESES[::-1], encoding="utf-16") == wanted
    assert score(texts(HYPOTHESES), [*texts(REFERENCES), ""], "cp1252") == wanted


@pytest.mark.parametrize("form", ["{}\t{}", '"{}"\t"{}"'])
def test_a_tab_may_end_the_id(score, form):
    assert score([form.format(*line.split("|")) for line in HYPOTHESES[::-1]]) == score(HYPOTHESES)


@pytest.mark.parametrize("form", ["{};{}", "{},{}", '"{}"|"{}"', "{} | {}", "{} {}", "{}: {}"])
def test_other_separators_are_read_with_an_option(score, form):
    said = [form.format(*line.split("|")) for line in HYPOTHESES[::-1]]
    assert "--match id" in score(said, code=1)
    assert score(said, flags="--match id") == score(HYPOTHESES)


def test_lines_that_do_not_match_are_named(score):
    err = score([*HYPOTHESES[:2], "zz|wind"], code=1)
    assert "r: c." in err and "h: zz." in err
    assert "has 2 lines" in score(texts(HYPOTHESES[:2]), code=1)
    assert "line 4: the id a appears twice" in score([*HYPOTHESES, "a|again"], code=1)


def test_the_tokeniser_fits_the_references():
    kinds = [["es regnet ."], ["es regnet"], ["It rains, I think."], ["明天下雨。"]]
    assert list(map(fitting_tokenizer, kinds)) == ["none", "none", "13a", "char"]
    assert Scorer(["It rains a lot."], lowercase=True)(["it rains a lot ."]).bleu4 == pytest.approx(
        100
    )


def test_compare_tells_better_from_identical(cli, tmp_path):
    random = np.random.default_rng(0)
    words = random.integers(50, size=(60, 9))
    for name, rate in (("references", 0), ("poor", 0.4), ("good", 0.1)):
        noisy = np.where(random.random(words.shape) < rate, 99, words)
        (tmp_path / name).write_text("".join(" ".join(map(str, row)) + "\n" for row in noisy))
    systems = [tmp_path / name for name in ("poor", "poor", "good")]
    arguments = ("compare", *systems, "--references", tmp_path / "references")
    first, same, better = json.loads(cli(*arguments, "--json").out)["systems"]
    assert (first["bleu4"]["p"], same["bleu4"]["p"], same["chrf"]["p"]) == (None, 1, 1)
    assert better["bleu4"]["p"] < 0.01 and 0 < better["bleu4"]["interval"] < 20
    assert cli(*arguments).out == cli(*arguments).out


def test_error_rates_by_hand():
    scorer = Scorer(["It rains, I think.", "Sun.", "Wind"])
    hypotheses = ["It snows I think.", "Sun .", "a b c"]
    assert scorer.sentence_error_rates(hypotheses) == [2 / 6, 0, 3]
    scores = scorer(hypotheses)
    assert (scores.wer, scores.sentence_accuracy) == (100 * 5 / 9, 100 / 3)
    assert word_error_rate(["A B. C", ""], ["A B C", "D"]) == 50
    assert Scorer(["明天下雨"])(["明天 下雪"]).wer == 25


def test_the_bootstrap_against_sacrebleu(monkeypatch):
    random = np.random.default_rng(0)
    words = random.integers(50, size=(40, 9))
    references, *systems = (
        [" ".join(map(str, row)) for row in np.where(random.random(words.shape) < rate, 99, words)]
        for rate in (0, 0.2, 0.17)
    )
    scorer = Scorer(references)
    monkeypatch.setenv("SACREBLEU_SEED", "4")
    named, metrics = list(zip("ab", systems, strict=True)), {"b": scorer.bleu, "c": scorer.chrf}
    _, table = PairedTest(named, metrics, None, "bs", 1000)()
    found = paired_bootstrap(systems, scorer, seed=3)
    for name, column in (("bleu4", table["BLEU"]), ("chrf", table["chrF2"])):
        for ours, theirs in zip(found, column, strict=True):
            assert (ours[name].score, ours[name].p) == (theirs.score, theirs.p_value)
            assert ours[name].interval == pytest.approx(theirs.ci, abs=1e-4)  # Theirs is float32.
    for name in ("wer", "sentence_accuracy"):
        assert found[1][name].score == getattr(scorer(systems[1]), name)
    # Each of the 360 words is wrong by itself, so the interval is nearly the binomial one.
    rate = found[0]["wer"].score / 100
    assert found[0]["wer"].interval == pytest.approx(
        196 * (rate * (1 - rate) / 360) ** 0.5, rel=0.25
    )


SAID = ["The kettle is on the table.", "Note: we paint, on Sunday.", "", '"Wait", he said.']
MEANT = ["The kettle is on the small table.", "Note: we paint on Sunday.", "Hi.", "Wait, he said."]
HINDI = [
    ["ध्यान से सुनो | केतली बड़ी मेज़ पर रखी है |", "मौसम अच्छा है | हम कल रंग करेंगे |"],
    ["ध्यान से सुनो | केतली छोटी मेज़ पर रखी है |", "मौसम अच्छा है | हम आज रंग करेंगे |"],
]


def written(form, sentences):
    """Lines in a form whose header, if it has one, comes before a line break."""
    *header, form = form.split("\n")
    return header + [form.format(text, id=f"v-{n}.mp4", n=n) for n, text in enumerate(sentences, 1)]


def truth(said=SAID, meant=MEANT):
    scores = jaxslt.score(said, meant)
    assert scores.bleu4 == sacrebleu.corpus_bleu(said, [meant], tokenize="13a").score
    return dataclasses.asdict(scores) | {"matched": ""}


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("sample: {id}, prediction: {}", "sample: {id}, ground-truth: {}"),
        ("sample: {id}, prediction: {}", "{}"),
        ("id\tprediction\n{id}\t{}", "id\treference\n{id}\t{}"),
        ("prediction\n{}", "reference\n{}"),
        ("{}", "id\tpath\ttext\n{id}\t{id}.npy\t{}"),
        ("{id}|{}\t", "{id}\t{}\t"),
        ("{}\t", "{}\t\t"),
    ],
)
def test_ids_labels_and_headers_are_no_part_of_a_sentence(score, said, meant):
    assert score(written(said, SAID), written(meant, MEANT)) == truth()


@pytest.mark.parametrize(
    ("said", "meant", "flags"),
    [
        ("{id}|{}|0.93", "{id}|{}", "--field 2"),
        ("{id}\tGLOSS\t{}", "{id}|{}", "--field 3"),
        ("{id}|{}", "{id}|{}|anna", "--reference-field 2"),
        ("{}\t0.93", "{}", "--field 1"),
        ("{id}|{}|", "{id}|{}", "--field 2"),
        ("id;Satz\n{id};{}", "{id}|{}", "--field 2"),
        ("{id} {}", "{id} {}", "--match id"),
        ("{id},{}", "{id},{}", "--match id"),
        ("{n}. {}", "{n}. {}", "--match id"),
        ("x{id}|{}", "{id}|{}", "--match order --field 2 --reference-field 2"),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(score, said, meant, flags):
    lines = written(said, SAID), written(meant, MEANT)
    assert flags.split()[0] in score(*lines, code=1)
    assert score(*lines, flags=flags) == truth()


@pytest.mark.parametrize(
    "form",
    [
        "{} [0.93]",
        "{} ({id})",
        '{{"id": "{id}" "text": "{}"}}',
        "id={id}; hyp={}",
        "{id}\tText Hypothesis : {}",
    ],
)
def test_lines_that_hold_more_than_a_sentence_are_refused(score, form):
    assert "--match order" in score(written(form, SAID), MEANT, code=1)


@pytest.mark.parametrize("form", ["{}", "{id}|{}", "{id}\t{}"])
@pytest.mark.parametrize("start", [0, 1])
def test_a_bar_may_be_a_full_stop(score, form, start):
    said, meant = ([line.split(" | ", start)[-1] for line in lines] for lines in HINDI)
    wanted = sacrebleu.corpus_bleu(said, [meant], tokenize="none").score
    assert score(written(form, said), written(form, meant))["bleu4"] == wanted


@pytest.mark.parametrize("form", ["{id}|{}", "{id}\t{}", "sample: {id}, prediction: {}"])
def test_a_sentence_keeps_its_own_quotes(score, form):
    said = ['"Wait here."', "It rains."]
    assert score(written(form, said), said)["wer"] == 0


def test_words_before_a_bar_are_an_id_only_if_both_files_have_them(score):
    said, meant = ["good day|a b c d", "bye now|e f g"], ["bye now|e f g", "good day|a b c e"]
    assert score(said, meant)["wer"] == 100 / 7
    plain = ["good day a b c d", "bye now e f g"]
    assert "--match order" in score(said, plain, code=1)
    assert score(said, plain, flags="--match order")["wer"] == 400 / 11


@pytest.mark.parametrize(
    "pair",
    [
        ("这车卖380元。", "这车卖350元。"),
        ("きょうは雨です", "きょうは雪です"),
        ("วันนี้ฝนตก", "วันนี้ลมแรง"),
        ("ថ្ងៃនេះភ្លៀង", "ថ្ងៃនេះក្តៅ"),
        ("ມື້ນີ້ຝົນຕົກ", "ມື້ນີ້ຮ້ອນ"),
        ("ဒီနေ့မိုးရွာတယ်", "ဒီနေ့နေပူတယ်"),
    ],
)
def test_scripts_without_spaces_are_scored_by_characters(pair):
    wanted = sacrebleu.corpus_bleu(pair[:1], [pair[1:]], tokenize="char").score
    said, meant = ((text, " ".join(text), f"{text[:2]} {text[2:]}\u200b") for text in pair)
    assert {jaxslt.score([a], [b]).bleu4 for a in said for b in meant} == {wanted}


def test_an_error_rate_of_characters_is_called_so(cli, tmp_path):
    said, meant = tmp_path / "h", tmp_path / "r"
    said.write_text("我 去", "utf-8")
    meant.write_text("我 图书馆 去", "utf-8")
    assert "CER 60.00" in cli("score", said, meant).out
    assert "WER 33.33" in cli("score", said, meant, "--tokenizer", "none").out
    assert " CER " in cli("compare", said, meant, "--references", meant).out


def test_the_clean_up_of_phoenix_2014():
    said = ["loc-WALD cl-LAUFEN-PLUSPLUS __PU__ NORDRAUM RAUM __EPENTHESIS__ ZEIGEN A A B __ON__"]
    meant = ["poss-WALD LAUFEN NORD RAUM ZEIGEN-BILDSCHIRM A A B __ON__"]
    found = jaxslt.score(said, meant, clean_up="phoenix2014")
    assert found.first_hypothesis == found.first_reference == meant[0].removeprefix("poss-")
    assert found.wer == 0 and found.signature.endswith("|clean-up:phoenix2014")
    assert "clean-up" not in jaxslt.score(said, meant).signature
    compared = jaxslt.compare([said, meant], references=meant, clean_up="phoenix2014")
    assert (compared.systems[0].wer.score, compared.signature) == (0, found.signature)


def test_it_says_how_lines_were_matched(cli, tmp_path):
    (tmp_path / "h").write_text("\n".join(written("sample: {id}, prediction: {}", SAID)))
    (tmp_path / "r").write_text("\n".join(written("{id}|{}", MEANT)))
    out = cli("score", tmp_path / "h", tmp_path / "r").out
    assert f"First hypothesis: {SAID[0]}\nFirst reference:  {MEANT[0]}\n" in out
    assert "Matched 4 sentences by id" in out
    assert "by their order" in jaxslt.score(SAID, tmp_path / "r").matched


def test_lists_from_python():
    by_id = [dict(enumerate(each)) for each in (SAID, MEANT)]
    assert jaxslt.score(dict(reversed(by_id[0].items())), by_id[1]).bleu4 == truth()["bleu4"]
    first, second = jaxslt.compare([SAID, np.array(MEANT)], references=MEANT).systems
    assert (first.name, first.wer.score, second.wer.score) == ("system 1", truth()["wer"], 0)
    for said, meant in ((SAID, [MEANT]), (SAID[:2], MEANT), (SAID, SAID), (7, MEANT), ([], [])):
        with pytest.raises(jaxslt.JaxsltError):
            jaxslt.score(said, meant)
    with pytest.raises(jaxslt.JaxsltError, match="13a"):
        jaxslt.score(SAID, MEANT, tokenizer="spm")


PIECES = ["rain", "sun", " ", " ", "है", "7", "0.5", "text", "a: ", *'|\t,;"=()']
LINES = st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=1, max_size=4)


@settings(max_examples=150)
@given(LINES, st.sampled_from(["auto", "id", "order"]), st.sampled_from([None, 1, 2, 3]))
@example(["rain sun", "7 rain"], "auto", None)
def test_a_file_has_no_error_against_itself_or_is_refused(tmp_path_factory, lines, match, field):
    path = tmp_path_factory.getbasetemp() / "lines"
    path.write_text("\n".join(lines) + "\n")
    try:
        found = jaxslt.score(path, path, match=match, field=field, reference_field=field)
    except jaxslt.JaxsltError as error:
        assert str(path) in str(error) and lines != ["rain sun", "7 rain"]
    else:
        assert (found.wer, found.sentence_accuracy) == (0, 100)


@settings(max_examples=150)
@given(LINES, LINES, st.sampled_from(["auto", "id", "order"]))
@example(["achtung: rain"], ["achtung: sun"], "auto")
def test_a_line_means_the_same_whatever_lines_follow(tmp_path_factory, lines, others, match):
    path, found = tmp_path_factory.getbasetemp() / "lines", []
    assume(lines[0].strip("|\t,; "))
    for content in (lines[:1], [lines[0], *others]):
        path.write_text("\n".join(content) + "\n")
        with contextlib.suppress(jaxslt.JaxsltError):
            read = read_sentences(path, match)
            if not read.notes:  # A header is no sentence.
                found.append((read.ids and read.ids[0], read.texts[0]))
    assert len(set(found)) < 2


def test_words_that_start_every_hypothesis_are_scored(score):
    found = score(["achtung: es regnet", "achtung: es schneit"], ["es regnet", "es schneit"])
    assert (found["first_hypothesis"], found["wer"]) == ("achtung: es regnet", 50)


def test_lines_of_different_forms_are_refused(score):
    said, meant = ["a b|c", "d e", "f g"], ["a b|c", "d e", "f x"]
    assert "line 2 has the form 'sentence'" in score(said, meant, code=1)
    assert score(said, meant, flags="--match order")["wer"] == 100 / 6


@settings(max_examples=150)
@given(LINES)
@example(["hinweis: es regnet", "hinweis: es schneit"])
@example(['"es regnet"', '"es schneit"'])
@example(["es sind 0.5", "es sind 7.5"])
def test_our_own_output_is_never_read_as_other_sentences(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "output"
    said = {f"c{number}": " ".join(line.split()) for number, line in enumerate(lines)}
    path.write_text(format_lines(said, said.values()))
    references = Sentences("", [*said], ["other words"] * len(said))
    # Only a further bar in every line raises a doubt.
    match = "id" if all("|" in line for line in lines) else "auto"
    assert read_sentences(path, match, references=references).texts == [*said.values()]
    assert read_sentences(path, match).texts == [*said.values()]


@pytest.mark.parametrize("form", ["hinweis: {}", '"{}"', "{} 0.5"])
def test_files_in_our_own_format_score_as_their_sentences_do(score, form):
    said, meant = (written(form, each) for each in (SAID, MEANT))
    assert score(written("{id}|{}", said), written("{id}|{}", meant)) == truth(said, meant)
