"""Audio files: checking them before long work starts, and reading them at a model's rate."""

import io
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
import soxr

from voxshift.compute.arrays import Floats, Integers
from voxshift.compute.progress import tracking
from voxshift.data import Segments
from voxshift.data.segments import NO_SIDE
from voxshift.errors import BadRecordings, VoxshiftError
from voxshift.io import plain_wav, sphere
from voxshift.io.containers import Container, container_format
from voxshift.io.files import reading
from voxshift.io.plain_wav import PlainWav

MAX_SECONDS = 6 * 3600  # of one segment, which is held in memory whole
_SMALL_FILE = 1 << 18
_OVERSHOOT = 0.5  # seconds by which a segment may pass the end of its file, as in Kaldi
_DECLARED = re.compile(r"^\s*(?:data|SSND)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_STREAMED = 0x7FFF0000  # a program that writes to a pipe declares about 2 or 4 GB
_SAME_SIDES = 0.9  # correlation from which two channels are taken for one voice
_LOWEST_RATE = 1000  # Hz; a damaged header with less would have resampling fill the memory
_EDGE_FRAME = 0.032  # seconds
_EDGE_FRAMES = 2000  # at most, spread over the waveform
_EDGE_DEPTH = 10 ** (-55 / 10)  # of the strongest band's power, below which a band is empty


@dataclass(frozen=True, eq=False)
class Survey:
    """What the headers say of each segment."""

    seconds: Floats
    rates: Integers
    stamps: list[str]  # changes whenever the segment's audio may have


def survey(segments: Segments) -> Survey:
    """Open every file once, and report everything that is wrong with the list in one error."""
    if not any(segments.paths):
        raise VoxshiftError(f"{segments.source} has no `path` column or wav.scp: add one, or give --embeddings")
    headers: dict[str, tuple[float, int, int, str] | str] = {}
    with tracking("Checking audio", len(set(segments.paths))) as advance:
        for path in dict.fromkeys(segments.paths):
            headers[path] = _header(path)
            advance()
    problems, found = {}, []
    for name, path, start, end, side in zip(
        segments.ids,
        segments.paths,
        *(own.tolist() for own in (segments.starts, segments.ends, segments.sides)),
        strict=True,
    ):
        if isinstance(header := headers[path], str):
            problems[name] = header
            continue
        seconds, rate, channels, stamp = header
        if rate < _LOWEST_RATE:
            problems[name] = f"{path} declares a sample rate of {rate} Hz"
        elif start >= seconds or seconds + _OVERSHOOT < end < np.inf:
            problems[name] = f"{start:g}-{end:g} s lies outside the {seconds:g} s of {path}"
        elif min(end, seconds) - start > MAX_SECONDS:
            problems[name] = f"over the limit of {MAX_SECONDS // 3600} hours; cut it with `start` and `end`"
        elif side >= channels:
            problems[name] = f"side {side + 1} is asked for, but {path} has {channels}"
        found.append((min(end, seconds) - start, rate, f"{stamp} {start} {end} {side}"))
    if problems:
        raise BadRecordings(problems)
    durations, rates, stamps = zip(*found, strict=True)
    return Survey(np.array(durations), np.array(rates), list(stamps))


def file_stamp(path: str, status: os.stat_result | None = None) -> str:
    """Changes whenever the file may have."""
    if status is None:
        with reading(path):
            status = Path(path).stat()
    return f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _special(path: str, head: bytes) -> sphere.Sphere | Container | None:
    """The file's header, if it is of a kind that is not left to libsndfile."""
    if head.startswith(sphere.MAGIC):
        return sphere.Sphere.at(path)
    return Container.at(path, kind) if (kind := container_format(head[:8])) else None


def _header(path: str) -> tuple[float, int, int, str] | str:
    """Seconds, rate, channels and stamp; or what is wrong."""
    if not path:
        return "it has no path"
    try:
        with io.FileIO(path) as raw:
            status, head = os.fstat(raw.fileno()), raw.read(plain_wav.SIZE)
        if not head:
            return f"{path} is empty"
        if plain := PlainWav.of(head, status.st_size):
            return plain.frames / plain.rate, plain.rate, 1, file_stamp(path, status)
        if own := _special(path, head):
            return own.frames / own.rate, own.rate, own.channels, file_stamp(path)
        with soundfile.SoundFile(path) as file:
            declared = _DECLARED.search(file.extra_info)
            if declared and int(declared[2]) + 1 < int(declared[1]) < _STREAMED:
                return f"{path} is truncated: it holds {declared[2]} of {declared[1]} bytes of audio"
            if not file.frames:
                return f"{path} holds no audio"
            return file.frames / file.samplerate, file.samplerate, file.channels, file_stamp(path)
    except VoxshiftError as error:
        return str(error)
    except OSError as error:
        return f"cannot read {path}: {error.strerror}"
    except (soundfile.LibsndfileError, TypeError, ValueError) as error:
        return f"cannot read {path} as audio: {getattr(error, 'error_string', error)}"


def read_wave(path: str, rate: int, start: float = 0, end: float = np.inf, side: int = NO_SIDE) -> Floats:
    """One channel at `rate`, with full scale 1."""
    with reading(path), io.FileIO(path) as raw:
        head = raw.read(_SMALL_FILE)  # each call to the system lets another thread in, so a small file takes just one
        if plain := PlainWav.of(head, len(head) if len(head) < _SMALL_FILE else os.fstat(raw.fileno()).st_size):
            own_rate, (first, count) = plain.rate, _span(start, end, plain.rate, plain.frames)
            samples = plain.read(raw, head, first, count)[:, None]
            if own_rate == rate and side <= 0 < count == len(samples):
                return samples[:, 0]
        elif own := _special(path, head):
            own_rate, (first, count) = own.rate, _span(start, end, own.rate, own.frames)
            if isinstance(own, sphere.Sphere) and not own.shortened:
                samples = own.read(first, count)
            else:
                samples = _whole(own, file_stamp(path))[first : first + count].copy()
        else:
            samples, own_rate, count = _from_sndfile(path, start, end)
    if len(samples) < count - _OVERSHOOT * own_rate:
        raise VoxshiftError(f"{path} is truncated: it ends {(count - len(samples)) / own_rate:.1f} s early")
    if not len(samples):
        raise VoxshiftError(f"{path} holds no audio from {start:g} s")
    if side >= samples.shape[1]:
        raise VoxshiftError(f"side {side + 1} is asked for, but {path} has {samples.shape[1]}")
    if own_rate < _LOWEST_RATE:
        raise VoxshiftError(f"{path} declares a sample rate of {own_rate} Hz")
    return resampled(one_side(samples, side, path), own_rate, rate, path)


def _span(start: float, end: float, rate: int, frames: int) -> tuple[int, int]:
    """The first frame, and the number of frames."""
    first = min(round(start * rate), frames)
    return first, max(round(min(end * rate, frames)) - first, 0)


def _from_sndfile(path: str, start: float, end: float) -> tuple[Floats, int, int]:
    """The samples, their rate, and how many there should be."""
    try:
        with soundfile.SoundFile(path) as file:
            first, count = _span(start, end, file.samplerate, file.frames)
            if first and file.seekable():
                file.seek(first)
            elif first:
                file.read(first, "int16")
            if file.subtype == "PCM_16":  # NumPy converts several times faster than libsndfile
                return file.read(count, "int16", always_2d=True) * np.float32(2**-15), file.samplerate, count
            return file.read(count, "float32", always_2d=True), file.samplerate, count
    except soundfile.LibsndfileError as error:
        raise VoxshiftError(f"{path} is damaged or truncated: {error.error_string}") from error


@lru_cache(maxsize=4)
def _whole(file: sphere.Sphere | Container, stamp: str) -> Floats:
    """A compressed file is decoded from its start, so the latest few are kept for their other segments and side."""
    if file.frames > MAX_SECONDS * file.rate:
        raise VoxshiftError(f"{file.path} is over the limit of {MAX_SECONDS // 3600} hours: convert it to FLAC")
    return file.unshortened() if isinstance(file, sphere.Sphere) else file.decoded()


def upper_edge(wave: Floats, rate: int) -> float:
    """The frequency in Hz above which a waveform has essentially no content; 0 for silence.

    Above it, the long-term spectrum stays 55 dB under its strongest band above 200 Hz, or at the level of the rounding
    noise of 16-bit samples. Full scale is 1.
    """
    size = min(round(_EDGE_FRAME * rate), len(wave))
    if size < 16:
        return 0.0
    frames = np.lib.stride_tricks.sliding_window_view(wave, size)[:: max(size // 2, len(wave) // _EDGE_FRAMES)]
    window, hertz = np.blackman(size), np.fft.rfftfreq(size, 1 / rate)
    spectra = np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window)
    power = np.mean(np.abs(spectra) ** 2, axis=0) / np.sum(window**2)  # white noise gives its variance in each band
    floor = max(_EDGE_DEPTH * power[hertz > 200].max(initial=0), 2.0**-31)
    return float(hertz[power > floor].max(initial=0))


def one_side(samples: Floats, side: int, name: str) -> Floats:
    """The chosen column of (samples, channels). Unchosen channels are mixed only if they carry the same sound."""
    if side != NO_SIDE or samples.shape[1] == 1:
        return samples[:, max(side, 0)]
    covariance = np.cov(samples.T, bias=True)
    levels = np.sqrt(np.diag(covariance))
    loudest, live = np.argmax(levels), levels > 1e-3 * levels.max()
    if np.any(covariance[loudest, live] < _SAME_SIDES * levels[loudest] * levels[live]):
        raise VoxshiftError(
            f"{name} has {len(levels)} different channels, which may be different speakers: choose one with `side`"
        )
    return samples[:, live].mean(axis=1) if live.any() else samples[:, 0]


def resampled(wave: Floats, own_rate: int, rate: int, name: str) -> Floats:
    if not np.isfinite(peak := np.max(np.abs(wave), initial=0)):
        raise VoxshiftError(f"{name} has NaN or infinite samples")
    if peak > 100:  # floats that hold 16-bit sample values
        wave = wave * np.float32(2.0 ** -max(15, np.ceil(np.log2(peak))))
    return wave if own_rate == rate else np.asarray(soxr.resample(np.ascontiguousarray(wave), own_rate, rate))
