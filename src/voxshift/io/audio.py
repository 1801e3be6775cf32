"""Audio files: checking them before long work starts, and reading them at a model's rate."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from voxshift.compute.arrays import Floats, Integers
from voxshift.compute.progress import tracking
from voxshift.data import Segments
from voxshift.data.segments import NO_SIDE
from voxshift.errors import VoxshiftError, refuse

MAX_SECONDS = 6 * 3600  # of one segment, which is held in memory whole
_OVERSHOOT = 0.5  # seconds by which a segment may pass the end of its file, as in Kaldi
_DECLARED = re.compile(r"^\s*(?:data|SSND)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_STREAMED = 0x7FFF0000  # a program that writes to a pipe declares about 2 or 4 GB
_SAME_SIDES = 0.9  # correlation from which two channels are taken for one voice


@dataclass(frozen=True, eq=False)
class Survey:
    """What the headers say of each segment."""

    seconds: Floats
    rates: Integers
    stamps: list[str]  # changes whenever the segment's audio may have


def survey(segments: Segments) -> Survey:
    """Open every file once, and report everything that is wrong with the list in one error."""
    if not any(segments.paths):
        raise VoxshiftError(f"{segments.source} has no `path` column: add one, or give --embeddings")
    headers: dict[str, tuple[float, int, int, str] | str] = {}
    with tracking("Checking audio", len(set(segments.paths))) as advance:
        for path in dict.fromkeys(segments.paths):
            headers[path] = _header(path)
            advance()
    problems, found = [], []
    for name, path, start, end, side in zip(
        segments.ids, segments.paths, segments.starts, segments.ends, segments.sides, strict=True
    ):
        if isinstance(header := headers[path], str):
            problems.append(f"{name}: {header}")
            continue
        seconds, rate, channels, stamp = header
        if start >= seconds or seconds + _OVERSHOOT < end < np.inf:
            problems.append(f"{name}: {start:g}-{end:g} s lies outside the {seconds:g} s of {path}")
        elif min(end, seconds) - start > MAX_SECONDS:
            problems.append(f"{name}: over the limit of {MAX_SECONDS // 3600} hours; cut it with `start` and `end`")
        elif side >= channels:
            problems.append(f"{name}: side {side + 1} is asked for, but {path} has {channels}")
        found.append((min(end, seconds) - start, rate, f"{stamp} {start} {end} {side}"))
    refuse(problems)
    durations, rates, stamps = zip(*found, strict=True)
    return Survey(np.array(durations), np.array(rates), list(stamps))


def _header(path: str) -> tuple[float, int, int, str] | str:
    """Seconds, rate, channels and stamp; or what is wrong."""
    if not path:
        return "it has no path"
    try:
        status = Path(path).stat()
        if not status.st_size:
            return f"{path} is empty"
        with soundfile.SoundFile(path) as file:
            declared = _DECLARED.search(file.extra_info)
            if declared and int(declared[2]) + 1 < int(declared[1]) < _STREAMED:
                return f"{path} is truncated: it holds {declared[2]} of {declared[1]} bytes of audio"
            if not file.frames:
                return f"{path} holds no audio"
            stamp = f"{Path(path).absolute()} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            return file.frames / file.samplerate, file.samplerate, file.channels, stamp
    except OSError as error:
        return f"cannot read {path}: {error.strerror}"
    except (soundfile.LibsndfileError, TypeError, ValueError) as error:
        return f"cannot read {path} as audio: {getattr(error, 'error_string', error)}"


def read_wave(path: str, rate: int, start: float = 0, end: float = np.inf, side: int = NO_SIDE) -> Floats:
    """One channel at `rate`, with full scale 1."""
    try:
        with soundfile.SoundFile(path) as file:
            own_rate, first = file.samplerate, round(start * file.samplerate)
            count = round(min(end * own_rate, file.frames)) - first
            if first and file.seekable():
                file.seek(first)
            elif first:
                file.read(first, "int16")
            if file.subtype == "PCM_16":  # NumPy converts several times faster than libsndfile
                samples = file.read(count, "int16", always_2d=True) * np.float32(2**-15)
            else:
                samples = file.read(count, "float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise VoxshiftError(f"{path} is damaged or truncated: {error.error_string}") from error
    if len(samples) < count - _OVERSHOOT * own_rate:
        raise VoxshiftError(f"{path} is truncated: it ends {(count - len(samples)) / own_rate:.1f} s early")
    return resampled(one_side(samples, side, path), own_rate, rate, path)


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
