"""The guides' examples run, and the references name everything that exists."""

import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import voxshift
from voxshift.backend.steps import STEPS
from voxshift.recipes.recipe import TABLES, Recipe
from voxshift.recipes.text import builtin_recipes

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("guide", sorted(path.name for path in (ROOT / "docs/guides").glob("*.md")))
def test_a_guide_runs(guide, cli, voices, model, tmp_path, monkeypatch):
    """Blocks marked sh or python are run, and those marked toml are saved under the name in their first line."""
    monkeypatch.chdir(shutil.copytree(voices, tmp_path / "own"))
    copies = {"calls.tsv": "adapt.tsv", "phrases.tsv": "adapt-labelled.tsv", "attempt.wav": "wav/eval1_0.wav"}
    for name, source in (copies | {f"ann{take}.wav": f"wav/eval1_{take}.wav" for take in (1, 2, 3)}).items():
        shutil.copy(source, name)
    voxshift.embed(model, "wav", output="all.npz")
    vectors = voxshift.io.embeddings.read_embeddings("all.npz")
    ids = [name.removesuffix(".wav") for name in vectors.ids]
    voxshift.io.embeddings.write_embeddings(voxshift.Embeddings.of(vectors.vectors, ids), "vectors.npz")
    blocks = re.findall(
        r"^```(sh|python|toml)\n(.*?)^```", (ROOT / "docs/guides" / guide).read_text(), re.DOTALL | re.MULTILINE
    )
    assert blocks
    for language, text in blocks:
        if language == "toml":
            Path(text.split()[1]).write_text(text)
        elif language == "python":
            exec(text, {})
        else:
            for line in text.splitlines():
                cli(*shlex.split(line)[1:])


def test_the_references_are_complete(cli):
    methods, recipes, commands = ((ROOT / f"docs/{name}.md").read_text() for name in ("methods", "recipes", "commands"))
    for name, step in STEPS.items():
        assert all(f"`{word}`" in methods for word in (name, *(own.name for own in fields(step))))
    assert all(f"`{name}`" in recipes for name in builtin_recipes())
    assert all(f".{key}`" in recipes for table in TABLES for key in Recipe().table()[table] if key != "data")
    assert all(f"`{name}" in commands for name in re.findall(r"^│ ([a-z]+) ", cli("--help").out, re.MULTILINE))


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
