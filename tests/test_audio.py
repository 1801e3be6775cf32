import contextlib
import io

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import voxshift
from voxshift import VoxshiftError
from voxshift.errors import BadRecordings
from voxshift.io.audio import read_wave, survey, upper_edge
from voxshift.io.data import read_data


def survey_problems(segments):
    try:
        survey(segments)
    except BadRecordings as error:
        return error.faults
    return {}


def tone(rate, hertz=440, seconds=1):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)


@pytest.mark.parametrize(
    ("name", "rate", "subtype"),
    [
        ("a.wav", 8000, "ULAW"),
        ("a.wav", 8000, "GSM610"),
        ("a.wav", 44100, "PCM_24"),
        ("a.wav", 16000, "FLOAT"),
        ("a.flac", 22050, "PCM_16"),
        ("a.ogg", 48000, "OPUS"),
        ("a.mp3", 44100, "MPEG_LAYER_III"),
    ],
)
def test_any_coding_and_rate_gives_the_same_sound(tmp_path, name, rate, subtype):
    soundfile.write(tmp_path / name, tone(rate, seconds=2), rate, subtype)
    wave = read_wave(str(tmp_path / name), 8000, start=0.5, end=1.5)
    assert len(wave) == 8000
    assert np.argmax(np.abs(np.fft.rfft(wave))) == 440
    assert wave.std() == pytest.approx(0.3 / np.sqrt(2), rel=0.1)


def test_two_voices_are_never_mixed(tmp_path):
    path = str(tmp_path / "call.wav")
    soundfile.write(path, np.column_stack([tone(8000), tone(8000, 700)]), 8000)
    assert np.argmax(np.abs(np.fft.rfft(read_wave(path, 8000, side=1)))) == 700
    with pytest.raises(VoxshiftError, match="choose one with `side`"):
        read_wave(path, 8000)
    soundfile.write(path, np.column_stack([tone(8000), tone(8000)]), 8000)
    np.testing.assert_allclose(read_wave(path, 8000), tone(8000), atol=1e-4)


def test_every_bad_file_is_reported_at_once(tmp_path, model):
    soundfile.write(tmp_path / "whole.wav", tone(8000), 8000)
    (tmp_path / "cut.wav").write_bytes((tmp_path / "whole.wav").read_bytes()[:5000])
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio")
    table = tmp_path / "t.csv"
    table.write_text("id,path,end\na,cut.wav\nb,empty.wav\nc,text.wav\nd,gone.wav\ne,whole.wav,9\n")
    with pytest.raises(
        VoxshiftError, match=r"(?s)a: .*truncated.*b: .*empty.*c: .*as audio.*d: .*No such.*e: .*outside"
    ):
        voxshift.embed(model, table)


def test_recordings_without_speech_are_reported_at_once(tmp_path, model):
    for name, wave in {"a": np.zeros(8000), "b": tone(8000)[:100], "c": np.full(8000, np.nan)}.items():
        soundfile.write(tmp_path / f"{name}.wav", wave, 8000, "FLOAT")
    with pytest.raises(VoxshiftError, match=r"(?s)a.wav is silent.*b.wav: no speech.*c.wav has NaN"):
        voxshift.embed(model, tmp_path)


def sphere(path, samples, subtype="PCM_16", order="01", size=1024):
    raw = io.BytesIO()
    soundfile.write(raw, samples, 8000, subtype, {"01": "LITTLE", "10": "BIG"}[order], "RAW")
    coding, width = ("pcm", 2) if subtype == "PCM_16" else (subtype.lower(), 1)
    header = (
        f"NIST_1A\n{size:7}\nchannel_count -i {samples.shape[1]}\nsample_count -i {len(samples)}\nsample_rate -i 8000\n"
        f"sample_n_bytes -i {width}\nsample_byte_format -s2 {order}\nsample_coding -s{len(coding)} {coding}\nend_head\n"
    )
    path.write_bytes(header.ljust(size).encode() + raw.getvalue())
    return str(path)


def m4a(path, samples, rate=16000):
    av = pytest.importorskip("av")
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        track = container.add_stream("aac", rate=rate, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T, np.float32), "fltp", "stereo")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    return str(path)


def call(rate, seconds=1):
    return np.column_stack([tone(rate, 440, seconds), tone(rate, 700, seconds)])


@pytest.mark.parametrize("layout", [("PCM_16", "01", 1024), ("PCM_16", "10", 2048), ("ULAW",), ("ALAW",)])
def test_sphere_gives_the_chosen_side_and_stretch(tmp_path, layout):
    path = sphere(tmp_path / "a.sph", call(8000), *layout)
    np.testing.assert_allclose(read_wave(path, 8000, 0.251, 0.5, side=1), tone(8000, 700)[2008:4000], atol=0.01)
    with pytest.raises(VoxshiftError, match="choose one with `side`"):
        read_wave(path, 8000)


def test_m4a_gives_the_chosen_side_and_stretch(tmp_path):
    path = m4a(tmp_path / "a.m4a", call(16000, 2))
    assert survey(read_data(path)).seconds == pytest.approx([2], abs=0.07)
    np.testing.assert_allclose(read_wave(path, 8000, 0.5, 1.5, 1)[99:-99], tone(8000, 700)[99:-99], atol=0.03)
    with pytest.raises(VoxshiftError, match="choose one with `side`"):
        read_wave(path, 8000)


def test_sphere_files_of_another_tool_agree(shared):
    pytest.importorskip("desphere")
    pcm, ulaw, alaw = (str(shared / f"formats/sphere/123_{name}.sph") for name in ("1pcle_shn", "2ulaw_shn", "2alaw"))
    exact = np.round(read_wave(pcm, 20000) * 2**15).astype(int)
    assert (len(exact), exact.min(), exact.max(), exact.sum() % 2**16) == (
        37120,
        -2677,
        2234,
        55857,
    )  # as in its header
    for side in (0, 1):
        np.testing.assert_array_equal(read_wave(alaw, 20000, side=side), soundfile.read(alaw)[0][:, side])
        np.testing.assert_allclose(read_wave(ulaw, 20000, side=side), read_wave(alaw, 20000, side=side), atol=0.005)
    np.testing.assert_allclose(read_wave(ulaw, 20000, side=0), exact / 2**15, atol=0.003)


def test_problems_can_be_listed_by_id(tmp_path):
    for name in ("whole", "cut"):
        sphere(tmp_path / f"{name}.sph", call(8000))
    (tmp_path / "cut.sph").write_bytes((tmp_path / "cut.sph").read_bytes()[:5000])
    (tmp_path / "t.csv").write_text("id,path,side\na,whole.sph,b\nb,cut.sph,a\nc,whole.sph,3\n")
    problems = survey_problems(read_data(tmp_path / "t.csv"))
    assert list(problems) == ["b", "c"]
    assert "truncated" in problems["b"] and "side 3" in problems["c"]


def test_upper_edge_shows_upsampled_audio(rng):
    wide = rng.normal(0, 0.05, 32000)
    narrow = soxr.resample(soxr.resample(wide, 16000, 8000), 8000, 16000)
    assert upper_edge(wide, 16000) == 8000
    for gain in (1, 0.02):
        assert 3700 < upper_edge(np.round(gain * narrow * 2**15) / 2**15, 16000) < 4100
    assert upper_edge(np.zeros(8000), 8000) == upper_edge(np.zeros(0), 8000) == 0


@pytest.mark.parametrize("write", [sphere, m4a])
@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from(b"\0\xff9 -\n")), max_size=4), st.integers(1, 9000))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_damaged_audio_is_read_or_refused_cleanly(tmp_path, write, changes, length):
    path = tmp_path / ("a.m4a" if write is m4a else "a.sph")
    write(path, call(8000)[:1500])
    data = bytearray(path.read_bytes())
    for place, value in changes:
        data[place % (180 if write is sphere else len(data))] = value
    path.write_bytes(data[:length])
    if not survey_problems(read_data(path)):
        with contextlib.suppress(VoxshiftError):
            assert np.isfinite(read_wave(str(path), 8000, side=0)).all()


@pytest.mark.parametrize(("start", "end"), [(0, np.inf), (0.25, 0.5), (0.9, 1.3)])
def test_plain_wav_reads_as_libsndfile_does(tmp_path, rng, start, end):
    soundfile.write(tmp_path / "a.wav", rng.uniform(-1, 1, 8001), 8000)
    with (tmp_path / "a.wav").open("ab") as file:
        file.write(b"LIST\4\0\0\0INFO")
    expected = soundfile.read(tmp_path / "a.wav", dtype="float32")[0][round(start * 8000) : round(min(end, 9) * 8000)]
    np.testing.assert_array_equal(read_wave(str(tmp_path / "a.wav"), 8000, start, end), expected)
