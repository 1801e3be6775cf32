"""Tables, trial lists and score files as people save them."""

import contextlib

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from voxshift import Scores, Trials, VoxshiftError
from voxshift.io import pairs
from voxshift.io.enrolment import read_enrolment
from voxshift.io.files import atomic
from voxshift.io.pairs import read_scores, read_trials, write_scores
from voxshift.io.tables import read_table

reusing_tmp_path = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

styles = st.fixed_dictionaries(
    {
        "separator": st.sampled_from(["\t", ",", ";", ", ", "|", " ", "   ", " \t"]),
        "end": st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
        "start": st.sampled_from(["", "\ufeff", "\n"]),
        "title": st.booleans(),
        "case": st.sampled_from([str.lower, str.upper, str.title]),
        "quoted": st.booleans(),
        "comma": st.booleans(),
        "last_end": st.booleans(),
    }
)


def saved(path, header, rows, style):
    def cell(value):
        text = str(value).replace(".", ",") if isinstance(value, float) and style["comma"] else str(value)
        return (
            f'"{text}"'
            if style["quoted"] or style["separator"][0] in text or (" " in text and " " in style["separator"])
            else text
        )

    lines = [style["separator"].join(map(cell, row)) for row in rows]
    if header:
        lines = ["Results of March"] * style["title"] + [style["separator"].join(map(style["case"], header)), *lines]
    path.write_bytes((style["start"] + style["end"].join(lines) + style["end"] * style["last_end"]).encode())
    return path


def written(path, text):
    path.write_text(text)
    return path


def listed(trials):
    return [(trials.enrol[row], trials.test[row]) for row in range(len(trials))]


@given(styles)
@reusing_tmp_path
def test_table_variants_read_alike(tmp_path, style):
    rows = [["007", "a b/é.wav", style["case"]("female"), 0.5], ["1e3", "/x.wav", "M", 12.25]]
    table = read_table(saved(tmp_path / "t", ["id", "path", "gender", "start"], rows, style))
    assert table.ids.tolist() == ["007", "1e3"]
    assert table.paths.tolist() == [str(tmp_path / "a b/é.wav"), "/x.wav"]
    assert (table.label("gender").tolist(), table.starts.tolist()) == (["f", "m"], [0.5, 12.25])


@given(styles, st.booleans())
@reusing_tmp_path
def test_trial_and_score_variants_read_alike(tmp_path, style, header):
    ids = [("007", "é 1"), ("a", "1e3"), ("007", "b")]
    labels = [style["case"](word) for word in ("target", "nontarget", "nontarget")]
    rows = [[*pair, label] for pair, label in zip(ids, labels, strict=True)]
    trials = read_trials(saved(tmp_path / "t", ["enrol", "test", "label"] * header, rows, style))
    assert (listed(trials), trials.target.tolist()) == (ids, [True, False, False])
    rows = [[*pair, value] for pair, value in zip(ids, (1.5, -0.25, 3e-7), strict=True)]
    scores = read_scores(saved(tmp_path / "s", ["enrol", "test", "score"] * header, rows, style))
    assert (listed(scores.trials), scores.values.tolist()) == (ids, [1.5, -0.25, 3e-7])


@given(st.lists(st.text('ab ,;"é#0', max_size=4).map("x{}y".format), min_size=2, max_size=8))
@reusing_tmp_path
def test_written_scores_read_back(tmp_path, names):
    scores = Scores(Trials.of(names[1:], names[:-1]), np.arange(len(names) - 1) / 4)
    write_scores(scores, tmp_path / "s")
    again = read_scores(tmp_path / "s")
    assert (listed(again.trials), again.values.tolist()) == (listed(scores.trials), scores.values.tolist())


@pytest.mark.parametrize("reader", [read_table, read_trials, read_scores, read_enrolment])
@given(st.lists(st.sampled_from([*'\t\n\n,;" \0é', "id", "path", "a", "1", "0.5", "target", "enrol", "test", "end"])))
@reusing_tmp_path
def test_damaged_text_is_read_or_refused_cleanly(tmp_path, reader, pieces):
    with contextlib.suppress(VoxshiftError):
        assert len(reader(written(tmp_path / "x", "".join(pieces)))) > 0


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (read_trials, "a b target\n\nc d tagret\ne f target\n", "line 3: the label is 'tagret'"),
        (read_trials, "a b\nc d target\ne f target\n", "line 1: the label is ''"),
        (read_trials, "a b target\nc d e target\ne f target\n", "line 2: there is an extra cell"),
        (read_trials, "1 0 1\n0 1 0\n", "could both be the labels"),
        (read_trials, "", "is empty"),
        (read_scores, "a b 1\nc d oops\ne f 2\n", "line 2: the score is 'oops'"),
        (read_scores, "a b 1\nc d nan\n", "NaN for 'c d'"),
        (read_table, "a\tb.wav\n", "needs a header row"),
        (read_table, "id,path\na,x\na,y\n", "duplicate ids: a"),
        (read_table, "id,path\na,x,y\n", "line 2: 3 cells under a header of 2"),
        (read_table, 'id,path,speaker\na,"x,s\nb,y,s\nc,z,s\n', "quotation mark"),
        (read_table, "id,path,start,end\na,x,2,1\nb,y,soon,\n", "2 problems:\n.*line 3: start is 'soon'.*\n.*line 2"),
        (read_enrolment, "m a b\nn\n", "line 2: expected a model and its recordings"),
    ],
)
def test_faults_are_named(tmp_path, reader, text, message):
    with pytest.raises(VoxshiftError, match=message):
        reader(written(tmp_path / "x", text))


def test_line_numbers_and_codes_hold_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(pairs, "_BLOCK_CHARACTERS", 500)
    lines = [f"e{row % 300} t{row % 7} target\n" for row in range(1000)]
    assert listed(read_trials(written(tmp_path / "x", "".join(lines)))) == [tuple(line.split()[:2]) for line in lines]
    with pytest.raises(VoxshiftError, match="line 1002:"):
        read_trials(written(tmp_path / "x", "".join(lines) + "\ne1\n"))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = written(tmp_path / "x", "old")
    with pytest.raises(VoxshiftError, match="No space left"), atomic(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [own.read_text() for own in tmp_path.iterdir()] == ["old"]


FLAGS = ",".join("Y" * 10)


@pytest.mark.parametrize(
    ("text", "conditions"),
    [
        ("model_id,segment_id,channel,trial_type,tel\n10,x,a,target,Y\n10,x,b,nontarget,N\n", {"tel"}),
        (f"10,x,A,target,{FLAGS}\n10,x,B,nontarget,{FLAGS}\n", {"scored", *(f"condition{n}" for n in range(1, 10))}),
        ("modelid\tsegment\tside\ttargettype\n10\tx\ta\ttarget\n10\tx\tb\tnontarget\n", set()),
        (
            "modelid\tsegmentid\tside\ttargettype\tgender\n10\tx\ta\ttarget\tmale\n10\tx\tb\tnontarget\tmale\n",
            {"gender"},
        ),
        ("10 m tel/x.sph:A\n10 m x:B\n", {"gender"}),
        ("10 x a\n10 x b\n", set()),
    ],
)
def test_nist_layouts_keep_sides_apart(tmp_path, text, conditions):
    trials = read_trials(written(tmp_path / "key", text))
    assert listed(trials) == [("10", "x"), ("10", "x:b")]
    assert (trials.target.tolist() == [True, False]) if "target" in text else trials.target is None
    assert set(trials.conditions) == {"side", *conditions}
    write_scores(Scores(trials, np.array([1.5, -2])), tmp_path / "s", layout="nist")
    assert (tmp_path / "s").read_text() == "modelid\tsegmentid\tside\tLLR\n10\tx\ta\t1.500000\n10\tx\tb\t-2.000000\n"
    assert read_scores(tmp_path / "s").on(trials).values.tolist() == [1.5, -2]


def test_sides_join_tables_and_enrolment_maps_alike(tmp_path):
    table = read_table(written(tmp_path / "t", "id,path,side\nx,x.sph,a\nx,x.sph,b\ny,y.sph,b\n"))
    assert table.ids.tolist() == ["x", "x:b", "y:b"]
    for text in ("modelid\tsegment\tside\n10\tx\ta\n10\ty\tb\n", "10 f tel/x.sph:A,y.sph:B\n", "10 f x.sph:A y.sph:B"):
        assert read_enrolment(written(tmp_path / "e", text)) == {"10": ["x", "y:b"]}


@pytest.mark.parametrize("line", ["{label} {0} {1}\n", "{0} {1} {label}\n"], ids=["VoxCeleb", "CN-Celeb"])
def test_celeb_lists_keep_their_paths(tmp_path, line):
    ids = [("id1/v/1.wav", "id1/w/2.wav"), ("id1/v/1.wav", "id2/v/1.wav")]
    trials = read_trials(written(tmp_path / "x", line.format(*ids[0], label=1) + line.format(*ids[1], label=0)))
    assert (listed(trials), trials.target.tolist()) == (ids, [True, False])


@pytest.mark.parametrize("reader", [read_trials, read_scores, read_enrolment])
@given(st.lists(st.lists(st.sampled_from(["m", "a", "B", "x.sph:A", ":b", "1", "target", "side", '""']), max_size=5)))
@reusing_tmp_path
def test_damaged_nist_lists_are_read_or_refused_cleanly(tmp_path, reader, rows):
    for header in ("", "modelid segmentid side LLR\n"):
        with contextlib.suppress(VoxshiftError):
            assert len(reader(written(tmp_path / "x", header + "\n".join(map(" ".join, rows))))) > 0


@pytest.mark.parametrize(
    "text",
    [
        "m a b\nn c\n",
        "ID;Model\na;m\nb;m\nc;n\n",
        "speaker,model,path,id,remarks\ns,m,a.wav,a,checked\ns,m,b.wav,b\nt,n,c.wav,c\n",
        "model,file 1,file 2\nm,a,b\nn,c\n",
        "model ids\nm a b\nn c\n",
    ],
)
def test_enrolment_variants_read_alike(tmp_path, text):
    assert read_enrolment(written(tmp_path / "x", text)) == {"m": ["a", "b"], "n": ["c"]}


@pytest.mark.parametrize("reader", [read_table, read_enrolment])
def test_names_that_look_alike_are_reported(tmp_path, caplog, reader):
    reader(written(tmp_path / "x", "speaker,id\nanna,1\nANNA,2\nbob,3\n"))
    assert "count as different: anna / ANNA" in caplog.text
