import numpy as np
import pytest
import soundfile

import voxshift
from voxshift.channels.channel import Channel
from voxshift.channels.effects import CODECS, room_response
from voxshift.channels.estimation import Matcher, Profile, frequencies
from voxshift.channels.presets import random_channel
from voxshift.channels.voices import RATE, Voice
from voxshift.io.data import read_data
from voxshift.io.tables import read_table
from voxshift.system.corpus import Corpus
from voxshift.system.work import Work


def bursts(rng):
    """Synthetic babble with pauses, as speech has."""
    wave = Voice.random(rng, high=bool(rng.integers(2))).speak(4, rng)
    return wave * np.resize(np.repeat(rng.random(20) < 0.6, 1600), len(wave)) + rng.normal(0, 1e-5, len(wave)).astype(
        "f"
    )


def test_a_room_has_its_decay_and_its_direct_share(rng):
    response = room_response(0.6, -3, 16000, rng)
    remaining = 10 * np.log10(np.cumsum(response[::-1] ** 2)[::-1])
    assert np.polyfit(np.arange(1600, 4800) / 16000, remaining[1600:4800], 1)[0] == pytest.approx(-100, rel=0.1)
    assert 10 * np.log10(response[0] ** 2 / np.sum(response[1:] ** 2)) == pytest.approx(-3, abs=0.01)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("rate", [8000, 22050])
def test_a_codec_keeps_the_sound_and_its_length(codec, rate, rng):
    wave = np.sin(2 * np.pi * 300 * np.arange(rate + 7) / rate).astype(np.float32) / 4
    coded = Channel(0, codec=codec)(wave, rate)
    assert 0.9 < np.corrcoef(wave, coded)[0, 1] < 1 - 1e-7


def test_the_channel_is_recovered_from_other_speakers(rng):
    def profiles(change):
        return [Profile.of(change(bursts(rng), seed), RATE) for seed in range(40)]

    tilt = Channel(0, hertz=(0, 4000), gains=(6, -6))
    sources, probes = profiles(lambda wave, _: wave), [bursts(rng) for _ in range(12)]
    tilted = Matcher.of(sources, profiles(lambda wave, _: tilt(wave, RATE)), probes, RATE)
    assert np.polyfit(frequencies(RATE), tilted.gains.mean(axis=0), 1)[0] * 4000 == pytest.approx(-12, abs=4)
    assert np.median([tilted.draw(rng).decay for _ in range(50)]) == 0
    roomy = Matcher.of(
        sources, profiles(lambda wave, seed: Channel(seed, 0.6, -2, noise_db=17)(wave, RATE)), probes, RATE
    )
    drawn = [roomy.draw(rng) for _ in range(50)]
    assert np.median([own.decay for own in drawn]) > 0.3
    assert np.median([own.noise_db for own in drawn]) == pytest.approx(17, abs=3)


def test_a_copy_at_another_speed_is_higher_shorter_and_another_speaker(voices):
    tone = Channel(speed=1.25, seed=0)(np.sin(2 * np.pi * 400 * np.arange(8000) / 8000).astype("f"), 8000)
    assert len(tone) == 6400 and np.abs(np.fft.rfft(tone, 8000)).argmax() == 500
    corpus = Corpus.of(read_data(voices / "train.tsv"), Work())
    copied = corpus.with_copies(np.array([0, 0, 0]), [Channel(seed=0, speed=speed) for speed in (1, 0.9, 1.1)])
    own, *copies = copied.segments.label("speaker")[[0, -3, -2, -1]]
    assert copies[0] == own and len(set(copies)) == 3


def test_a_telephone_has_its_band(rng):
    spectrum = (
        np.abs(np.fft.rfft(random_channel(["telephone", "a-law"], rng)(rng.normal(0, 0.1, 16000).astype("f"), 16000)))
        ** 2
    )
    assert spectrum[500:3000].mean() > 100 * max(spectrum[:100].mean(), spectrum[4200:].mean())


def test_simulate_is_repeatable_keeps_labels_and_takes_users_rooms(cli, voices, tmp_path):
    soundfile.write(tmp_path / "echo.wav", np.concatenate([[0, 0, 0.9], np.zeros(799), [0.45]]), RATE)
    for name in "ab":
        cli("simulate", voices / "eval-labelled.tsv", "--channel", "telephone,noise", "-o", tmp_path / name)
    assert (tmp_path / "a/0/5.wav").read_bytes() == (tmp_path / "b/0/5.wav").read_bytes()
    table = read_table(tmp_path / "a/data.tsv")
    assert [own[0] for own in (table.ids, table.paths, table.label("speaker"))] == [
        "eval0_0-telephone+noise",
        str(tmp_path / "a/0/0.wav"),
        "eval0",
    ]
    assert (
        "exists already"
        in cli("simulate", voices / "eval.tsv", "--channel", "room", "-o", tmp_path / "a", status=2).err
    )
    echoed = soundfile.read(
        voxshift.simulate(voices / "eval.tsv", tmp_path / "c", rooms=tmp_path / "echo.wav").paths[0]
    )[0]
    dry = soundfile.read(voices / "wav/eval0_0.wav")[0]
    assert np.corrcoef(echoed, dry + 0.5 * np.append(np.zeros(800), dry[:-800]))[0, 1] > 0.999
    assert len(voxshift.simulate(voices / "train.tsv", tmp_path / "d", like=voices / "adapt.tsv")) == 240
