"""The `[features]` table of a recipe."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from voxshift.data.settings import Scale, Share
from voxshift.errors import VoxshiftError


@dataclass(frozen=True)
class FeatureSettings:
    """The defaults are Kaldi's for telephone speaker recognition, without dither."""

    kind: Literal["mfcc", "fbank"] = "mfcc"
    rate: Annotated[int, Interval(ge=2000, le=48000)] = 8000  # all audio is resampled to this
    frame_ms: Annotated[float, Interval(ge=5, le=100)] = 25.0
    hop_ms: Annotated[float, Interval(ge=1, le=100)] = 10.0
    preemphasis: Share = 0.97
    window: Literal["povey", "hamming", "hann", "rectangular"] = "povey"
    bands: Annotated[int, Interval(ge=3, le=256)] = 23
    low_hz: Scale = 20.0
    high_hz: float = -300.0  # zero or less counts from half the rate
    cepstra: Annotated[int, Interval(ge=1, le=256)] = 20
    lifter: Scale = 22.0
    energy: bool = True  # log energy in place of the first cepstrum
    deltas: Annotated[int, Interval(ge=0, le=3)] = 2
    delta_window: Annotated[int, Interval(ge=1, le=10)] = 3
    normalise: Literal["mean", "mean-variance", "warp", "none"] = "mean"
    normalise_frames: Annotated[int, Interval(ge=2, le=10**7)] = 300
    vad: Literal["energy", "silero", "none"] = "energy"
    vad_threshold: float = 5.5
    vad_mean_scale: Scale = 0.5
    vad_context: Annotated[int, Interval(ge=0, le=100)] = 0  # frames on each side that vote
    vad_proportion: Share = 0.6  # of them that must be above the threshold
    snip_edges: bool = True  # otherwise the wave is mirrored at its ends, so that there is a frame for every hop

    def __post_init__(self) -> None:
        if not self.low_hz < self.top_hz <= self.rate / 2:
            raise VoxshiftError(f"the band {self.low_hz:g}-{self.top_hz:g} Hz does not fit a rate of {self.rate} Hz")
        if self.kind == "mfcc" and self.cepstra > self.bands:
            raise VoxshiftError(f"{self.cepstra} cepstra need at least as many bands, not {self.bands}")

    @property
    def top_hz(self) -> float:
        return self.high_hz if self.high_hz > 0 else self.rate / 2 + self.high_hz

    @property
    def frame(self) -> int:
        return int(self.rate * self.frame_ms / 1000)

    @property
    def hop(self) -> int:
        return int(self.rate * self.hop_ms / 1000)

    @property
    def dimension(self) -> int:
        return (self.cepstra if self.kind == "mfcc" else self.bands) * (1 + self.deltas)

    def frames_in(self, samples: int) -> int:
        if not self.snip_edges:
            return (samples + self.hop // 2) // self.hop
        return max(0, 1 + (samples - self.frame) // self.hop)
