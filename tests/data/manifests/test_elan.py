"""ELAN files as corpora use them: two signers, two hands, several videos and nested tiers."""

import pytest
from pympi.Elan import Eaf

from jaxslt import JaxsltError
from jaxslt.config.schema import Columns
from jaxslt.data.manifests.manifests import read_manifest
from tests.helpers import rows_of

DIALOGUE = {
    ("Text_A", "p1"): [(0, 2000, "Where is the key?")],
    ("Gloss_r_A", "p1"): [(100, 900, "KEY"), (1000, 1900, "WHERE")],
    ("Text_B", "p2"): [(1000, 4000, "Under the mat.")],
    ("Gloss_r_B", "p2"): [(1100, 1600, "MAT"), (3300, 3500, "UNDER"), (3600, 3900, "UNDER")],
    ("Gloss_l_B", "p2"): [(1150, 1600, "MAT"), (2700, 3200, "KEY")],
}
BOTH = Columns(text="Text_A + Text_B", gloss="Gloss_r_A + Gloss_r_B + Gloss_l_B")


def write(path, tiers=DIALOGUE, videos=("t_wide", "t_p1", "t_p2"), participants=True):
    """Each video starts a second earlier than the one before it."""
    document = Eaf()
    for number, name in enumerate(videos):
        (path.parent / f"{name}.mp4").touch()
        document.add_linked_file(f"file:///C:/{name}.mp4", None, "video/mp4", 1000 * number or None)
    for (name, participant), annotations in tiers.items():
        document.add_tier(name, part=participant if participants else None)
        for annotation in annotations:
            document.add_annotation(name, *annotation)
    document.to_file(str(path))
    return path


def read(path, columns):
    return [
        (c.id, c.gloss, at.path.stem, at.span[:2]) for c, at in read_manifest(path, None, columns)
    ]


def test_each_signer_has_their_video_and_both_hands(tmp_path):
    videos = ("t", "t_p1_b", "t_p2_b")
    path = write(tmp_path / "t.eaf", videos=videos)
    wanted = [
        ("t_Text_A_1", "KEY WHERE", videos[1], (1, 3)),
        ("t_Text_B_1", "MAT KEY UNDER UNDER", videos[2], (3, 6)),
    ]
    assert read(path, BOTH) == wanted
    one_tier = Columns(text="Text_B", gloss="Gloss_l_B + Gloss_r_B")
    assert read(path, one_tier) == [("t_1", *wanted[1][1:])]


def test_videos_that_name_no_signer_must_be_chosen(cli, tmp_path):
    path = write(tmp_path / "t.eaf", videos=("left", "right"))
    with pytest.raises(JaxsltError, match=r"left\.mp4, right\.mp4\. Which shows Text_B"):
        read(path, Columns(text="Text_B"))
    with pytest.raises(JaxsltError, match="links no video whose name has top"):
        read(path, Columns(text="Text_B", path="top"))
    flags = [f"--column={x}" for x in ("text=Text_A", "path=right", "text=Text_B", "path=left")]
    cli(
        "data",
        "split",
        path,
        "--by",
        "signer",
        "--dev",
        0,
        "--test",
        0.5,
        "--out",
        tmp_path,
        *flags,
    )
    rows = rows_of(tmp_path / "train.tsv") + rows_of(tmp_path / "test.tsv")
    assert {row["signer"]: row["path"] for row in rows} == {"p1": "right.mp4", "p2": "left.mp4"}


def test_the_only_annotated_signer_has_their_own_video_too(tmp_path):
    path = write(tmp_path / "t.eaf", {("Text_B", "p2"): [(0, 500, "Hi.")]})
    assert read(path, Columns()) == [("t_1", "", "t_p2", (2, 2.5))]


def test_a_tiers_last_letter_names_no_signer(tmp_path):
    path = write(tmp_path / "t.eaf", videos=("t_a", "t_b"), participants=False)
    with pytest.raises(JaxsltError, match="does not say whose glosses"):
        read(path, BOTH)
    with pytest.raises(JaxsltError, match="Which shows Text_B"):
        read(path, Columns(text="Text_B"))
    named = Columns(text="Text_B", gloss="Gloss_l_B", path="_b")
    assert read(path, named) == [("t_1", "MAT KEY", "t_b", (2, 5))]


def test_another_signers_glosses_are_refused(tmp_path):
    with pytest.raises(JaxsltError, match="different participants"):
        read(write(tmp_path / "t.eaf"), Columns(text="Text_A", gloss="Gloss_r_B"))


def test_a_file_without_the_tier_is_left_out_of_a_folder(tmp_path, capsys):
    write(tmp_path / "t.eaf")
    write(tmp_path / "solo.eaf", {("Text_A", "p3"): [(0, 500, "Hi.")]}, ("solo",))
    assert [row[0] for row in read(tmp_path, Columns(text="Text_B"))] == ["t_1"]
    assert "left out solo.eaf" in capsys.readouterr().err
    with pytest.raises(JaxsltError, match="There is no tier Text_C"):
        read(tmp_path, Columns(text="Text_B + Text_C"))


def test_glosses_do_not_stand_in_for_the_sentences_that_a_file_lacks(tmp_path):
    write(tmp_path / "a.eaf", {("Translation", "p1"): [(0, 500, "Hi.")]}, ())
    write(tmp_path / "b.eaf", {("Gloss", "p1"): [(0, 500, "HELLO")]}, ())
    assert [row[0] for row in read(tmp_path, Columns())] == ["a_1"]


def aligned(name, first, last, value):
    attributes = f'ANNOTATION_ID="{name}" TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'
    return element("ALIGNABLE_ANNOTATION", attributes, value)


def child(name, parent, value, after=""):
    previous = after and f'PREVIOUS_ANNOTATION="{after}"'
    return element(
        "REF_ANNOTATION", f'ANNOTATION_ID="{name}" ANNOTATION_REF="{parent}" {previous}', value
    )


def element(tag, attributes, value):
    content = f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>"
    return f"<ANNOTATION><{tag} {attributes}>{content}</{tag}></ANNOTATION>"


NESTED = f"""<ANNOTATION_DOCUMENT><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="t2"/>
<TIME_SLOT TIME_SLOT_ID="t3" TIME_VALUE="1000"/></TIME_ORDER>
<TIER TIER_ID="Gloss">{child("g3", "p3", "RED")}{child("g2", "p2", "ROOF")}
{child("g1", "p1", "HOUSE")}{child("g4", "gone", "LOST")}</TIER>
<TIER TIER_ID="Utterance">{aligned("u", "t1", "t3", "")}</TIER>
<TIER TIER_ID="Translation">{child("e", "u", "A red roof.")}</TIER>
<TIER TIER_ID="Signs">{aligned("s1", "t1", "t2", "")}{aligned("s2", "t2", "t3", "")}</TIER>
<TIER TIER_ID="Parts">{child("p2", "s1", "b", "p1")}{child("p1", "s1", "a")}
{child("p3", "s2", "c")}</TIER>
</ANNOTATION_DOCUMENT>"""


def test_nested_tiers_take_their_times_and_their_order_from_their_parents(tmp_path, capsys):
    (path := tmp_path / "n.eaf").write_text(NESTED)
    assert read(path, Columns()) == [("n_1", "HOUSE ROOF RED", "n", (0, 1))]
    assert "left out 1 annotations on Gloss" in capsys.readouterr().err
    assert read(path, Columns(gloss="Parts"))[0][1] == "a b c"
    with pytest.raises(JaxsltError, match="on Parts has no times"):
        read(path, Columns(text="Parts"))


def test_a_clip_keeps_the_times_of_its_glosses(tmp_path):
    (first, _), _ = read_manifest(write(tmp_path / "t.eaf"), None, BOTH)
    assert first.sign_times == ((0.05, 0.45), (0.5, 0.95))
