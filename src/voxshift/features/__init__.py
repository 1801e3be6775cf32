"""From waveforms to normalised speech frames."""

from voxshift.features.pipeline import compute_features
from voxshift.features.settings import FeatureSettings

__all__ = ["FeatureSettings", "compute_features"]
