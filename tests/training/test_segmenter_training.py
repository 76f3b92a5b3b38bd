"""How long a run's segmenter is trained."""

import pytest

import jaxslt
from jaxslt.storage import runs
from jaxslt.training import resuming, segmenter_training


@pytest.mark.parametrize(
    ("recipe", "settings", "model_steps", "wanted"),
    [
        ("poses", {}, 1000, 600),
        ("poses", {"train.steps": 60}, 60, 60),
        ("poses", {"train.epochs": 2}, 90, 90),
        ("poses", {"train.steps": 3000}, 3000, 600),
        ("poses", {"train.steps": 60, "train.segmenter_steps": 600}, 60, 600),
        ("t5-poses", {}, 240, 600),
        ("signs", {"train.steps": 60}, 60, 0),
    ],
)
def test_only_a_recipe_that_the_user_shortens_gets_a_short_segmenter(
    tmp_path, recipe, settings, model_steps, wanted
):
    config, origin = resuming.config_for_run(recipe, tmp_path, settings)
    assert segmenter_training.step_count(config.train, origin, model_steps) == wanted


def test_a_trial_gets_the_full_segmenter_on_request_and_then_keeps_it(change_recipe, tmp_path):
    recipe = tmp_path / "configs" / "segmenting.yaml"
    recipe.write_text("base: tiny\ntrain: {segmenter_steps: 9}\n")

    def segmenter_steps(settings):
        jaxslt.train("segmenting", tmp_path / "run", settings={"train.steps": 4} | settings)
        return runs.read_record(tmp_path / "run").card.segmenter.steps

    assert segmenter_steps({}) == 4
    assert segmenter_steps({"train.segmenter_steps": 9}) == 9
    assert segmenter_steps({}) == 9
