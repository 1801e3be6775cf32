"""Pretrained speaker networks in ONNX form."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from voxshift.compute.arrays import Floats, blocks
from voxshift.errors import VoxshiftError, extra, listing
from voxshift.features import FeatureSettings, compute_features
from voxshift.io.files import PathLike, reading

Convention: TypeAlias = Literal["wespeaker", "3d-speaker", "waveform"]

_BATCH_SECONDS = 64
_PIECE_SECONDS = 60  # a longer recording is embedded in pieces, which are averaged
_NAMES = {"feats": "wespeaker", "feature": "3d-speaker"}  # of the input, as the two toolkits export it


@dataclass(frozen=True, eq=False)
class Pretrained:
    """The network itself is kept, so a model file still holds everything needed to score.

    WeSpeaker takes Kaldi filterbanks of 16-bit sample values with a Hamming window, and 3D-Speaker of samples with
    full scale 1 and the Povey window. Both subtract each recording's mean, and neither drops pauses.
    """

    content: NDArray[np.uint8]
    checksum: str
    convention: Convention
    rate: int
    dimension: int

    @classmethod
    def load(cls, name: PathLike, convention: Convention | None = None, rate: int | None = None) -> "Pretrained":
        """From a file, or from the Hugging Face hub as `hf:OWNER/REPO` or `hf:OWNER/REPO/FILE.onnx`."""
        path = _downloaded(str(name)[3:]) if str(name).startswith("hf:") else Path(name)
        with reading(path):
            content = path.read_bytes()
        found = cls(np.frombuffer(content, np.uint8), hashlib.sha256(content).hexdigest(), "waveform", 16000, 0)
        inputs, notes = found._session.get_inputs(), found._session.get_modelmeta().custom_metadata_map
        if len(inputs) != 1:
            raise VoxshiftError(f"{name} has the inputs {listing(own.name for own in inputs)}, and should have one")
        takes_wave = len(inputs[0].shape) < 3 or inputs[0].shape[1] == 1
        guess: Any = "waveform" if takes_wave else notes.get("framework", _NAMES.get(inputs[0].name))
        if not convention and guess not in ("waveform", *_NAMES.values()):
            raise VoxshiftError(
                f"{name} does not say which filterbanks it takes: set extractor.convention to wespeaker or 3d-speaker"
            )
        found = replace(found, convention=convention or guess, rate=rate or int(notes.get("sample_rate", 16000)))
        probe = np.random.default_rng(0).normal(0, 0.1, 2 * found.rate).astype(np.float32)
        return replace(found, dimension=found.embed([probe]).shape[1])

    @cached_property
    def _session(self) -> Any:
        return open_session(self.content.tobytes())

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def embed(self, waves: Sequence[Floats]) -> Floats:
        """Recordings of one length run together. None is padded, since that would change its vector."""
        pieces = [np.array_split(wave, -(-len(wave) // (_PIECE_SECONDS * self.rate))) for wave in waves]
        inputs = self._inputs([piece for own in pieces for piece in own])
        (wanted,) = self._session.get_inputs()
        vectors: dict[int, Floats] = {}
        for length in {len(own) for own in inputs}:
            rows = [row for row, own in enumerate(inputs) if len(own) == length]
            seconds = length / (self.rate if self.convention == "waveform" else 100)
            for some in blocks(len(rows), 1 if wanted.shape[0] == 1 else int(_BATCH_SECONDS / seconds)):
                batch = np.stack([inputs[row] for row in rows[some]])
                try:
                    found = self._session.run(
                        None, {wanted.name: batch[:, None] if batch.ndim < len(wanted.shape) else batch}
                    )
                except Exception as error:
                    raise VoxshiftError(f"the extractor failed on {seconds:.2f} s of audio: {error}") from error
                vectors.update(zip(rows[some], found[0].reshape(len(batch), -1), strict=True))
        ends = np.cumsum([len(own) for own in pieces])[:-1]
        return np.array(
            [own.mean(axis=0) for own in np.split(np.array([vectors[row] for row in sorted(vectors)]), ends)]
        )

    def _inputs(self, waves: Sequence[Floats]) -> list[Floats]:
        if self.convention == "waveform":
            return list(waves)
        bands, wespeaker = self._session.get_inputs()[0].shape[-1], self.convention == "wespeaker"
        settings = FeatureSettings(
            kind="fbank",
            rate=self.rate,
            window="hamming" if wespeaker else "povey",
            bands=bands if isinstance(bands, int) else 80,
            high_hz=0,
            deltas=0,
            normalise="none",
            vad="none",
        )
        features = compute_features([wave if wespeaker else wave / 32768 for wave in waves], settings)
        return [own.frames - own.frames.mean(axis=0) for own in features.recordings()]


def open_session(content: bytes) -> Any:
    runtime = extra("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4  # shards are run in parallel instead
    try:
        return runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise VoxshiftError(f"the extractor is not an ONNX model in one file: {error}") from error


def _downloaded(name: str) -> Path:
    hub, parts = extra("huggingface_hub", "onnx"), name.strip("/").split("/", 2)
    try:
        repo = "/".join(parts[:2])
        files = parts[2:] or [file for file in hub.list_repo_files(repo) if file.endswith(".onnx")]
        if len(files) == 1:
            return Path(hub.hf_hub_download(repo, files[0]))
    except Exception as error:  # its errors share no base class
        raise VoxshiftError(f"cannot fetch hf:{name}: {str(error).splitlines()[0]}") from error
    raise VoxshiftError(f"hf:{name} has {len(files)} ONNX files: name one, as hf:{name}/FILE. {listing(files)}")
