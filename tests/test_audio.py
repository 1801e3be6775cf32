import numpy as np
import pytest
import soundfile

import voxshift
from voxshift import VoxshiftError
from voxshift.io.audio import read_wave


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
