"""Other people's files, from the folder that JAXSLT_TEST_DATA names."""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from jaxslt import JaxsltError
from jaxslt.config.schema import DataConfig, PoseConfig
from jaxslt.data.clips import Location
from jaxslt.data.frames.readers import read_signal
from jaxslt.inference.engine import Search
from jaxslt.inference.ensemble import Ensemble
from jaxslt.scoring.scores import Scorer
from jaxslt.scoring.sentences import read_sentences
from jaxslt.storage.compression import paper_rule
from jaxslt.storage.signjoey_checkpoints import import_checkpoint, our_name
from tests.helpers import CONFIG, load_corpus

SIZES = {"train": 7096, "dev": 519, "test": 642}


@pytest.mark.parametrize(
    ("pattern", "kind", "shape"),
    [
        ("pose/holistic.pose", "holistic", (22, 150)),
        ("pose/25October*", "holistic", (86, 150)),
        ("pose/openpose.pose", "openpose", (93, 134)),
        ("npy/01April*", "features", (60, 1024)),
        ("npy/Czk*", "features", (65, 99)),
    ],
)
def test_clips(shared, pattern, kind, shape):
    signal = read_signal(Location(next((shared / "formats").glob(pattern))), PoseConfig())
    assert (signal.kind, signal.values.shape) == (kind, shape)


def test_openpose_folder(shared, tmp_path):
    with tarfile.open(next((shared / "formats/openpose").iterdir())) as archive:
        archive.extractall(tmp_path, filter="data")
    folder = next(tmp_path.rglob("*.json")).parent
    assert read_signal(Location(folder), PoseConfig()).values.shape == (62, 134)


@pytest.mark.parametrize(
    ("name", "root", "kind", "frames"),
    [
        ("labels-dict-poses/english/labels.test", "pose_format", "wholebody", [3, 4, 5]),
        ("labels-placeholder-signs/csl-daily.dev", "features", "features", [3, 4, 5]),
        ("keypoint-dict/Phoenix-2014T.dev", None, "wholebody", [3, 4, 5]),
        ("info-npy/dev_info.npy", "features", "features", [3, 4, 5]),
        ("parquet-landmarks/manifest.tsv", None, "holistic", [3, 4, 5]),
        ("reduced-holistic/manifest.tsv", None, "holistic_reduced", [3, 4, 5]),
        ("tensor-per-clip/manifest.tsv", None, "features", [3, 4, 5]),
        ("subtitles/recording.eaf", None, "holistic", [5, 6, 7]),
    ],
)
def test_other_toolkits_files(shared, name, root, kind, frames):
    path = shared / "files" / name
    config = DataConfig(root=root and str(path.parent / root))
    found = load_corpus(str(path), config).checked(references=True)
    assert (found.kind, [clip.frames for clip in found.clips]) == (kind, frames)


def test_skels(shared):
    loaded = load_corpus(str(shared / "formats/skels/dev.skels"), DataConfig())
    assert [clip.frames for clip in loaded.checked(references=True).clips] == [
        42,
        111,
        148,
        142,
        93,
    ]


@pytest.mark.parametrize("split", SIZES)
@pytest.mark.parametrize("name", ["phoenix14t.{}", "PHOENIX-2014-T.{}.corpus.csv"])
def test_phoenix_as_gloss_to_text(shared, name, split):
    loaded = load_corpus(
        str(shared / "phoenix14t" / name.format(split)), DataConfig(source="gloss")
    )
    assert len(loaded.checked(references=True).clips) == SIZES[split]


def test_phoenix_annotations_are_refused_as_frames(shared):
    with pytest.raises(JaxsltError, match="is empty"):
        load_corpus(str(shared / "phoenix14t/phoenix14t.dev"), DataConfig()).checked(
            references=True
        )


def test_how2sign_clips_are_reported_missing(cli, shared):
    table = next((shared / "formats/how2sign").iterdir())
    report = json.loads(cli("data", "check", table, "--json", code=1).out)
    assert report["clips"] == sum("is missing" in p for p in report["problems"]) == 1741


def test_scores_of_a_public_run(cli, shared):
    files = (shared / f"scoring/dev.{name}.txt" for name in ("hypotheses", "references"))
    scores = json.loads(cli("score", *files, "--json").out)
    assert "tok:none" in scores.pop("signature")
    logged = [47.81, 34.54, 27.00, 22.10, 44.70, 48.38]
    assert list(scores.values())[:6] == pytest.approx(logged, abs=0.01)


@pytest.fixture(scope="module")
def imported(shared):
    folder = shared / "reference/small"
    return import_checkpoint(
        folder / "4000.ckpt", folder / "config.yaml", folder / "txt.vocab", None
    )


def test_the_papers_bits_on_the_authors_checkpoint(shared, imported):
    wanted = json.loads((shared / "reference/small/compression.json").read_text())
    found = paper_rule.account(imported)
    assert found.layer_bits == {our_name(f"{k}.weight"): t for k, t in wanted["layer_bits"].items()}
    assert found.exponent_bits == wanted["exponent_bits"]
    assert round(found.bits_per_weight, 3) == wanted["bits_per_weight"]


def test_the_authors_checkpoint_translates_as_recorded(shared, imported, tmp_path):
    tool = [sys.executable, Path(__file__).parents[1] / "benchmarks/phoenix_frames.py"]
    subprocess.run([*tool, shared / "phoenix14t", tmp_path, "--splits", "dev"], check=True)
    greedy, beam = (
        read_sentences(shared / f"reference/small/dev.deterministic.{name}.txt")
        for name in ("greedy", "beam4")
    )
    ensemble = Ensemble([imported], deterministic=True)
    dev = load_corpus(str(tmp_path / "dev.tsv"), DataConfig())
    ours = ensemble.translate_each(dev, [Search(1, -1), Search(4, 1)])
    assert [clip.id for clip in dev.clips] == greedy.ids
    assert sum(a == b for a, b in zip(ours[0], greedy.texts, strict=True)) >= 0.99 * len(dev.clips)
    scorer = Scorer([clip.text for clip in dev.clips])
    bleu, theirs = (scorer.bleu.corpus_score(x, None).score for x in (ours[1], beam.texts))
    assert bleu >= theirs - 0.3


def test_from_video_to_translation(cli, shared, tmp_path):
    """With the real estimator, which jaxslt installs unless the machine has one."""
    if "JAXSLT_VIDEO_TO_POSE" not in os.environ:
        pytest.importorskip("uv")
    clip, nobody = (next((shared / "formats/video").glob(p)) for p in ("_fZ*", "no_signer*"))
    sentence = "the next area is rhythm"
    rows = f"whole,{clip},0,0,{sentence}\nstart,{clip},0,0.5,hello\nend,{clip},1,,goodbye now\n"
    (tmp_path / "clips.csv").write_text("id,path,start,end,text\n" + rows)
    cli("extract", tmp_path / "clips.csv", "--out", tmp_path)
    assert len(read_signal(Location(tmp_path / "whole.pose"), PoseConfig()).values) == 47
    (tmp_path / "config.yaml").write_text(CONFIG)
    settings = [f"data.{split}={tmp_path / 'clips.tsv'}" for split in ("train", "dev")]
    settings += ["train.steps=200", "train.validate_every=200", "data.standardize=true"]
    run = tmp_path / "run"
    cli("train", tmp_path / "config.yaml", "--out", run, *(f"--set={each}" for each in settings))
    assert cli("translate", run, clip).out == sentence + "\n"
    refused = cli("translate", run, nobody, code=1)
    assert "Nobody was found" in refused.err and not refused.out
    err = cli("translate", run, shared / "formats/pose/openpose.pose", code=1).err
    assert "OpenPose poses" in err and "takes MediaPipe Holistic poses" in err
