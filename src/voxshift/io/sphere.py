"""NIST SPHERE files: a text header, then PCM, mu-law or A-law samples, perhaps compressed with shorten."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from voxshift.compute.arrays import Floats
from voxshift.errors import VoxshiftError, extra

MAGIC = b"NIST_1A"

_LONGEST_HEADER = 1 << 16
_FIELD = re.compile(r"^(\w+) -\w+ +(\S+)", re.MULTILINE)
_LAWS = {"ulaw": "ULAW", "mu-law": "ULAW", "mulaw": "ULAW", "alaw": "ALAW", "a-law": "ALAW"}
_PCM = {1: "PCM_S8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}
_ORDERS = {"01": "LITTLE", "012": "LITTLE", "0123": "LITTLE", "10": "BIG", "210": "BIG", "3210": "BIG"}


@dataclass(frozen=True)
class Sphere:
    path: str
    offset: int  # of the samples
    frames: int
    rate: int
    channels: int
    width: int  # bytes of a sample
    subtype: str  # and `endian`: libsndfile's names
    endian: str
    shortened: bool

    @classmethod
    def at(cls, path: str) -> "Sphere":
        with Path(path).open("rb") as file:
            text = file.read(_LONGEST_HEADER).decode("latin-1")
            size = re.match(r"NIST_1A\s+([0-9]{1,9})\s", text)
            if not size or not 0 < text.find("end_head") < (offset := int(size[1])):
                raise VoxshiftError(f"{path} has a damaged SPHERE header")
            file.seek(offset)
            shortened, stored = file.read(4) == b"ajkg", file.seek(0, io.SEEK_END) - offset
        fields = dict(_FIELD.findall(text.partition("end_head")[0]))

        def number(name: str, most: int, default: int | None = None) -> int:
            found = re.fullmatch(r"([0-9]{1,12})(\.0*)?", fields.get(name, str(default)))
            if not found or not 0 < int(found[1]) <= most:
                raise VoxshiftError(f"{path}: {name} in its SPHERE header is {fields.get(name, 'missing')[:40]}")
            return int(found[1])

        coding, _, packing = fields.get("sample_coding", "pcm").lower().partition(",")
        width, channels = number("sample_n_bytes", 4, 1 if coding in _LAWS else 2), number("channel_count", 64, 1)
        if (coding != "pcm" and (coding not in _LAWS or width > 1)) or (packing and not shortened):
            raise VoxshiftError(f"{path}: cannot read the SPHERE coding '{fields['sample_coding'][:80]}'")
        endian = "FILE" if width == 1 or shortened else _ORDERS.get(fields.get("sample_byte_format", ""))
        if not endian:
            raise VoxshiftError(f"{path}: its SPHERE header gives no known byte order")
        frames = number("sample_count", 1 << 40, None if shortened else stored // (width * channels))
        if shortened:
            extra("desphere", "audio")
        elif stored < frames * width * channels:
            raise VoxshiftError(f"{path} is truncated: it holds {stored} of {frames * width * channels} bytes of audio")
        rate, subtype = number("sample_rate", 1_000_000), _LAWS.get(coding, _PCM[width])
        return cls(path, offset, frames, rate, channels, width, subtype, endian, shortened)

    def read(self, first: int, count: int) -> Floats:
        """(count, channels) samples of a file that is not compressed."""
        with Path(self.path).open("rb") as file:
            file.seek(self.offset + first * self.width * self.channels)
            raw = io.BytesIO(file.read(count * self.width * self.channels))
        layout = {"samplerate": self.rate, "channels": self.channels, "subtype": self.subtype, "endian": self.endian}
        return np.asarray(soundfile.read(raw, dtype="float32", always_2d=True, format="RAW", **layout)[0])

    def unshortened(self) -> Floats:
        """All samples. desphere gets a header of our own, since some files' headers do not mention shorten."""
        desphere = extra("desphere", "audio")
        header = (
            f"NIST_1A\n   1024\nchannel_count -i {self.channels}\nsample_count -i {self.frames}\n"
            f"sample_rate -i {self.rate}\nsample_n_bytes -i 2\nsample_byte_format -s2 01\n"
            "sample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
        )
        try:
            wave = desphere.transcode_bytes(header.ljust(1024).encode() + Path(self.path).read_bytes()[self.offset :])
        except (desphere.DesphereError, ValueError, IndexError, OverflowError) as error:
            raise VoxshiftError(f"{self.path} is damaged or truncated: {error}") from error
        return np.asarray(soundfile.read(io.BytesIO(wave), dtype="float32", always_2d=True)[0])
