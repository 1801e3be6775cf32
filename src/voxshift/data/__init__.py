"""The frozen core types. Data flows one way: segments, features, statistics, embeddings, scores."""

from voxshift.data.comparison import Comparison
from voxshift.data.embeddings import Embeddings
from voxshift.data.frames import Features, Stats
from voxshift.data.labels import Labels, Strings
from voxshift.data.segments import Segments
from voxshift.data.trials import Enrolment, Scores, Trials

__all__ = [
    "Comparison",
    "Embeddings",
    "Enrolment",
    "Features",
    "Labels",
    "Scores",
    "Segments",
    "Stats",
    "Strings",
    "Trials",
]
