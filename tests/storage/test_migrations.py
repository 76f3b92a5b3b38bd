"""What earlier versions of the formats hold is read as it was meant."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from jaxslt import JaxsltError
from jaxslt.storage import checkpoints, migrations, model_file, runs
from tests.storage.compression.test_quantization import EMBEDDING, rewrite
from tests.storage.test_model_files import FORMATS

WITH_ANS = FORMATS / "compressed-3.safetensors"


def test_a_stored_ans_stream_keeps_its_meaning():
    stream = np.array([1023352709, 350755652, 2601472968, 5], "<u4").view(np.uint8)
    counts = (30, 10, 5, 5)
    assert migrations._decode_ans(stream, counts).tolist() == [0, 0, 1, 3, 0, 2, 0, 0, 1, 0] * 5
    with pytest.raises(ValueError, match="does not decode"):
        migrations._decode_ans(stream[4:], counts)


def test_a_file_with_ans_has_the_weights_that_its_release_read_and_is_saved_without_it(tmp_path):
    stored = model_file.load(WITH_ANS)
    weights = b"".join(stored.arrays[name].tobytes() for name in sorted(stored.bits))
    assert hashlib.sha256(weights).hexdigest()[:16] == "c11fd606775efac4"
    model_file.save(stored, tmp_path / "model")
    assert b"counts" in WITH_ANS.read_bytes() and b"counts" not in (tmp_path / "model").read_bytes()
    again = model_file.load(tmp_path / "model")
    np.testing.assert_equal((again.arrays, again.bits), (stored.arrays, stored.bits))


@pytest.mark.parametrize("counts", [[0, 0], [8, 8], [15], [2**39]])
def test_false_counts_are_refused_before_they_cost_time(counts, tmp_path):
    def lie(contents, tensors):
        contents["packed"][EMBEDDING]["groups"][1][1]["counts"] = counts

    rewrite(shutil.copy(WITH_ANS, tmp_path / "model"), lie)
    with pytest.raises(JaxsltError, match="damaged"):
        model_file.load(tmp_path / "model")


@pytest.mark.parametrize("name", ["run-4", "run-5"])
def test_both_versions_of_a_checkpoint_keep_their_scores(name):
    progress = checkpoints.read_progress(FORMATS / name / "checkpoints", 500)
    assert progress.best_score == progress.plateau_score == pytest.approx(63.1074, abs=1e-4)


def test_a_record_that_is_written_again_still_knows_which_defaults_have_changed(tmp_path):
    record = runs.read_record(FORMATS / "run-1")
    runs.write_record(tmp_path, record)
    assert json.loads((tmp_path / "run.json").read_bytes())["version"] == migrations.RUN_VERSION
    assert runs.read_record(tmp_path) == record and "data.max_frames" in record.changed_defaults
    assert not runs.read_record(FORMATS / "dictionary" / "run-6").changed_defaults


def test_a_newer_run_is_refused(tmp_path):
    runs.write_record(tmp_path, replace(runs.read_record(FORMATS / "run-5"), version=99))
    with pytest.raises(JaxsltError, match="format version 99"):
        runs.read_record(tmp_path)
