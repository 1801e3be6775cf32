import tomllib

import pytest
from helpers import recipe, two_domains, unlabelled

import voxshift
from voxshift import Embeddings, VoxshiftError
from voxshift.recipes.recipe import Recipe
from voxshift.recipes.text import as_toml, builtin_recipes, changed, parse_settings, read_recipe


@pytest.mark.parametrize("name", builtin_recipes())
def test_builtin_recipes_survive_printing(name):
    plan = Recipe.of(read_recipe(name), name)
    assert Recipe.of(tomllib.loads(as_toml(plan.table())), name) == plan


def test_settings_change_tables_and_steps():
    settings = parse_settings(["ubm.gaussians=32", "dmm=off", "lda.data=[train]", "dicn.apply=train", "split="])
    plan = Recipe.of(changed(read_recipe("dmm-dicn"), settings), "x")
    steps = {step.name: step for step in plan.backend}
    assert (plan.ubm.gaussians, plan.split, steps["lda"].data, steps["dicn"].apply) == (32, "", ("train",), "train")
    assert "dmm" not in steps


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (recipe("plad"), "no step 'plad'"),
        (recipe({"step": "lda", "dimensions": 3}), "lda.dimensions: no such setting; try dimension"),
        (
            recipe({"step": "lda", "shrinkage": 2}),
            "lda.shrinkage: should be less than or equal to 1, or should be 'auto'",
        ),
        (recipe(ubm={"gaussians": 0}), "ubm.gaussians: should be greater than or equal to 1"),
        (recipe(features={"high_hz": 7000}), "does not fit a rate of 8000 Hz"),
        (recipe("plda", "lda"), "lda cannot follow plda"),
        (recipe("cosine", "kaldi-adapt"), "a plda step must come before it"),
        (recipe({"step": "score-norm", "data": "cohort"}), "give --pool cohort=DATA"),
        (recipe({"step": "plda", "data": "train:gender=x"}), "no recording of the pool 'train' has gender = x"),
    ],
)
def test_faulty_recipes_are_explained(table, message, rng):
    with pytest.raises(VoxshiftError, match=message):
        voxshift.train(two_domains(rng)[0], recipe=table)


def test_missing_labels_are_found_before_any_audio_is_read(tmp_path):
    (tmp_path / "t.csv").write_text("id,path\na,gone.wav\nb,lost.wav\n")
    with pytest.raises(VoxshiftError, match=r"plda needs `speaker` labels in .*t\.csv"):
        voxshift.train(tmp_path / "t.csv", recipe="ivector-small")


def test_plda_refuses_speakers_with_one_recording_each(rng):
    data = Embeddings.of(rng.normal(size=(30, 4)), labels={"speaker": range(30)})
    with pytest.raises(VoxshiftError, match="needs speakers with two or more recordings"):
        voxshift.train(data, recipe=recipe("plda"))


def test_a_named_pool_serves_as_the_cohort(rng):
    train, adapt, _ = two_domains(rng)
    plan = recipe({"step": "score-norm", "data": "cohort:gender=f"})
    assert len(voxshift.train(train, pools={"cohort": adapt}, recipe=plan).branches[0].backend.norm.cohort) == 320
    with pytest.raises(VoxshiftError, match="no stage of the recipe uses the pool 'cohrot'"):
        voxshift.train(train, pools={"cohrot": unlabelled(adapt)}, recipe=plan)
