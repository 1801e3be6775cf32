"""`reproduce`, at a tiny size."""

import numpy as np
import pytest

from voxshift.backend.steps.centre import Centre
from voxshift.backend.steps.lda import Lda
from voxshift.experiments import lab as laboratory
from voxshift.experiments.corpora import read_corpora
from voxshift.experiments.lab import Lab, Start, plan_of
from voxshift.system.work import Work

DOMAIN = 'adapt = "adapt-labelled.tsv"\ntest = "eval-labelled.tsv"\ntrials = "trials"\n'
LISTS = f"""
train = "train.tsv"
[domain-mismatch.phone]
{DOMAIN}
[sre16]
{DOMAIN}
[passphrase]
{DOMAIN}
[channels]
telephone = "adapt-labelled.tsv"
microphone = "train.tsv"
interview = "train.tsv"
test = "eval-labelled.tsv"
trials.forward = "trials"
reverse.backward = "forward"
[sizes]
gaussians = 4
few_gaussians = 4
rank = 8
lda = 6
channel_rank = 2
minutes = 0.2
teacher = "ubm"
draws = 10
"""


@pytest.fixture
def lists(voices, tmp_path):
    """With the first few speakers of each list of the synthetic voices."""
    for name, speakers in (("train", 10), ("adapt", 10), ("adapt-labelled", 10), ("eval-labelled", 10)):
        rows = (voices / f"{name}.tsv").read_text().splitlines(keepends=True)[: 1 + 6 * speakers]
        (tmp_path / f"{name}.tsv").write_text("".join(rows).replace("wav/", f"{voices.as_posix()}/wav/"))
    (tmp_path / "trials").write_text((voices / "trials").read_text())
    (tmp_path / "lists.toml").write_text(LISTS)
    return tmp_path / "lists.toml"


@pytest.mark.parametrize(
    ("paper", "tables", "plots"),
    [("domain-mismatch", 9, 2), ("sre16", 4, 0), ("passphrase", 7, 1), ("channels", 10, 4)],
)
def test_a_paper_gets_its_tables_and_plots_and_a_rerun_fits_nothing(paper, tables, plots, cli, lists, monkeypatch):
    if paper == "sre16":
        pytest.importorskip("torch")
    folder = lists.parent / "out"
    assert cli("reproduce", paper, "--corpora", lists, "-o", folder).out.strip() == str(folder / f"{paper}.md")
    page = (folder / f"{paper}.md").read_text()
    assert (page.count("\n## "), len(list(folder.glob("*.svg")))) == (tables, plots)
    assert "nan" not in page

    monkeypatch.setattr(laboratory, "fit_steps", None)
    cli("reproduce", paper, "--corpora", lists, "-o", folder)
    assert (folder / f"{paper}.md").read_text() == page


def test_other_audio_labels_or_settings_never_get_stored_scores(lists):
    lab = Lab(read_corpora(lists, {}), Work.at(lists.parent / "work"))
    adapt, test, protocol = lab.domain(lab.corpora.passphrase)

    def scores(rank=8, dimension=4, data=adapt, **labels):
        embed = lab.embedder(plan_of(ubm={"gaussians": 4}, extractor={"rank": rank}), {"train": lab.train})
        start = Start({"train": embed(data).labelled(labels)})
        return lab.scores(start, [Centre(), Lda(dimension=dimension)], protocol.comparison(embed(test)))

    first = scores()
    np.testing.assert_array_equal(scores(), first)
    shuffled = np.random.default_rng(0).permutation(adapt.label("speaker"))
    for other in (scores(rank=9), scores(dimension=5), scores(data=lab.train), scores(speaker=shuffled)):
        assert np.abs(other - first).max() > 0.01


@pytest.mark.parametrize(
    ("old", "new", "arguments", "message"),
    [
        ("", "", ["002"], "there is no paper '002'"),
        ("", "", ["--set", "gausians=4"], "sizes.gausians: no such setting"),
        ("[sre16]", "[domain-mismatch.other]", ["sre16"], "names no lists for sre16"),
        ("adapt-labelled", "adapt", [], "needs a `speaker` for every recording"),
        ('= "forward"', '= "sideways"', [], "no 'sideways' to reverse"),
        ("[sizes]", "[sizes", [], "is not TOML"),
    ],
)
def test_unusable_input_is_named(old, new, arguments, message, cli, lists):
    lists.write_text(lists.read_text().replace(old, new))
    assert message in cli("reproduce", *arguments, "--corpora", lists, "-o", lists.parent / "out", status=2).err
