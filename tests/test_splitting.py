"""Splits and trial lists."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from voxshift import Segments, VoxshiftError
from voxshift.api.splitting import make_trials
from voxshift.data.labels import strings
from voxshift.io.pairs import read_trials
from voxshift.io.tables import read_table


def corpus(speakers, each=4):
    rows = np.random.default_rng(0).permutation(speakers * each)
    labels = {"speaker": rows // each, "session": rows % each // 2, "gender": rows // each % 2}
    return Segments.of_files(strings(rows), strings(rows), {name: strings(own) for name, own in labels.items()}, "it")


def pairs(trials):
    return [(frozenset(own[:2]), own[2]) for own in zip(trials.enrol[:], trials.test[:], trials.target, strict=True)]


@pytest.mark.parametrize("same_gender", [False, True])
def test_every_allowed_pair_is_there_once(same_gender):
    expected = {
        (frozenset((str(a), str(b))), a // 4 == b // 4)
        for a, b in combinations(range(20), 2)
        if a // 2 != b // 2 and (not same_gender or a // 4 % 2 == b // 4 % 2)
    }
    found = pairs(make_trials(corpus(5), same_gender=same_gender).trials)
    assert (set(found), len(found)) == (expected, len(expected))


def test_a_large_table_is_sampled_by_its_seed():
    data = corpus(25_000)
    first, again, other = (pairs(make_trials(data, max_trials=1000, seed=seed).trials) for seed in (1, 1, 2))
    assert first == again != other
    assert (len(set(first)), sum(target for _, target in first)) == (1000, 500)


def test_written_parts_share_no_speaker_and_keep_their_audio(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    Path("lists").mkdir()
    rows = [f"é {n},../wav/{n // 2}.wav,s{n // 4},{n % 2 * 2.5},{n + 3},b\n" for n in range(40)]
    Path("lists/all.csv").write_text("id,path,speaker,start,end,side\n" + "".join(rows))
    cli("trials", "lists/all.csv", "--train=0.5", "--adapt=0.2", "-o", "deep/split")
    parts = [read_table(f"deep/split/{name}.tsv") for name in ("train", "adapt", "eval")]
    assert [len(set(part.label("speaker"))) for part in parts] == [5, 2, 3]
    whole = Segments.join(parts)
    assert len(set(whole.label("speaker"))) == 10
    for name, path, *place in zip(whole.ids, whole.paths, whole.starts, whole.ends, whole.sides, strict=True):
        n = int(name[2:])
        assert (Path(path).resolve(), place) == (tmp_path / f"wav/{n // 2}.wav", [n % 2 * 2.5, n + 3, 1])
    trials = read_trials("deep/split/trials")
    assert {*trials.enrol.names, *trials.test.names} == set(parts[2].ids)
    assert trials.target.sum() == 3 * 4  # segments of one file are one session
    assert "another split" in cli("trials", "lists/all.csv", "-o", "deep/split", status=2).err


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (corpus(4, each=2), {}, "lacks a speaker with two sessions"),
        (corpus(2), {"same_gender": True}, "lacks two speakers of one gender"),
        (corpus(4), {"train": 0.7}, "fewer than two"),
        (corpus(4), {"train": 0.7, "adapt": 0.3}, "add up to less than 1"),
    ],
)
def test_faults_are_named(data, options, message):
    with pytest.raises(VoxshiftError, match=message):
        make_trials(data, **options)
