"""Kaldi data folders, and the commands in their wav.scp."""

import contextlib
from math import inf

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from voxshift import Embeddings, VoxshiftError
from voxshift.io.data import read_data
from voxshift.io.pipes import understood


def folder(path, **files):
    path.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (path / name.replace("_", ".")).write_text(text)
    return path


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a b.wav", ("a b.wav", 0, inf, -1)),
        ("/opt/sph2pipe -f wav -p -c 2 x.sph |", ("x.sph", 0, inf, 1)),
        ("sph2pipe -f rif -t 1.5:4 -c1 x.sph|", ("x.sph", 1.5, 4, 0)),
        ("sph2pipe -f wav -c 2 -t 10: x.sph | sox -t wav - -r 8k -t wav - remix 1 trim 1 2 |", ("x.sph", 11, 13, 1)),
        ("sox 'a (1).flac' -b 16 -e signed-integer -t wav - remix 2 trim 1:00 =70 |", ("a (1).flac", 60, 70, 1)),
        ("flac -c -d -s x.flac |", ("x.flac", 0, inf, -1)),
        ("cat x.flac | flac -cds - 2>/dev/null |", ("x.flac", 0, inf, -1)),
        ("ffmpeg -v 8 -i x.m4a -f wav -acodec pcm_s16le -ar 16000 -ac 1 - |", ("x.m4a", 0, inf, -1)),
        ("ffmpeg -ss 5 -i x.m4a -ss 1 -t 2 -af 'pan=mono|c0=c1' -f wav pipe:1 |", ("x.m4a", 6, 8, 1)),
    ],
)
def test_usual_lines_are_understood(line, expected):
    source = understood(line)
    assert (source.path, source.start, source.end, source.side) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("wav-reverberate --impulse-response=r.wav x.wav - |", "command 'wav-reverberate'"),
        ("sox x.wav -t wav - speed 0.9 |", "sox 'speed 0.9'"),
        ("sox -v 0.5 x.wav -t wav - |", "sox '-v 0.5'"),
        ("sox -r 8000 x.wav -t wav - |", "sox '-r 8000'"),
        ("sox x.wav -e u-law -t wav - |", "sox '-e u-law'"),
        ("sox x.wav y.wav -t wav - |", "read one file"),
        ("sox x.wav -r 8k -t wav - | sox - -r 16k -t wav - |", "down and up"),
        ("sox x.wav -t wav - trim 800s |", "'800s' is not a time"),
        ("sph2pipe -u x.sph |", "sph2pipe '-u"),
        ("flac -cd --skip=9 x.flac |", "--skip=9"),
        ("ffmpeg -i x.m4a -af volume=2 -f wav - |", "ffmpeg '-af volume=2'"),
        ("cat $DATA/x.wav |", "needs a shell"),
    ],
)
def test_other_lines_are_refused_by_name(line, message):
    with pytest.raises(VoxshiftError, match=message):
        understood(line)


def test_a_folder_gives_segments_and_labels(tmp_path):
    soundfile.write(tmp_path / "call.wav", np.zeros((80, 2)), 8000)
    data = read_data(
        folder(
            tmp_path / "data/train",
            wav_scp="r1 sox call.wav -t wav - remix 2 trim 10 |\nr2 call.wav\n",
            segments="u1 r1 1 2\nu2 r2 3 -1 0\n",
            utt2spk="u1 s\nu2 u2\n",
            spk2gender="s f\nu2 m\n",
            utt2lang="u1 yue\n",
            utt2dur="u1 1\nu2 4.5\n",
        )
    )
    assert data.paths.tolist() == [str(tmp_path / "call.wav")] * 2
    assert (data.starts.tolist(), data.ends.tolist(), data.sides.tolist()) == ([11, 3], [12, inf], [1, 0])
    assert {name: values.tolist() for name, values in data.labels.items()} == {
        "speaker": ["s", ""],
        "session": ["r1", "r2"],
        "language": ["yue", ""],
        "seconds": ["1", "4.5"],
        "gender": ["f", "m"],
    }


def test_utt2spk_alone_labels_embeddings(tmp_path):
    found = Embeddings.of(np.eye(2), ["b", "a"]).look_up(read_data(folder(tmp_path, utt2spk="a s\nb t\n")))
    assert (found.vectors.tolist(), found.label("speaker").tolist()) == ([[0, 1], [1, 0]], ["s", "t"])


def test_every_bad_line_is_reported_at_once(tmp_path):
    with pytest.raises(VoxshiftError, match=r"(?s)line 1 \(a\).*'lame'.*line 3 \(c\).*'gain 3'"):
        read_data(folder(tmp_path, wav_scp="a lame x |\nb x.wav\nc sox x.wav -t wav - gain 3 |\n"))


WORDS = [*"|'-\n\0", "r", "sox", "ffmpeg", "sph2pipe", "flac", "-t", "-i", "-r", "trim", "1", "-1", "nan", "1:2", "="]


@given(*[st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join)] * 2, st.sampled_from(["sox x -", *WORDS]))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
def test_damaged_folders_are_read_or_refused_cleanly(tmp_path, command, segment, program):
    for line in (f"r {program} {command} |", f"r {program} {command} - |", "r x.wav"):
        with contextlib.suppress(VoxshiftError):
            data = read_data(folder(tmp_path, wav_scp=line, segments=f"u r {segment}"))
            assert np.all(data.starts < data.ends)
