"""Fitted objects as JSON and named arrays. Only the classes listed here can be stored, or made from a file."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from voxshift.backend.fitted import Backend
from voxshift.backend.pool import StoredPool
from voxshift.backend.state import State
from voxshift.calibration.model import Calibration
from voxshift.calibration.thresholds import Reliability
from voxshift.data import Features, Stats
from voxshift.data.scatter import Moments, SpeakerScatter
from voxshift.extract.ivector import IvectorExtractor
from voxshift.extract.statistics import StatisticsExtractor
from voxshift.features import FeatureSettings
from voxshift.gmm.diagonal import DiagonalGmm
from voxshift.gmm.factors import FactorModel
from voxshift.gmm.full import Borrowed, FullGmm
from voxshift.gmm.time import TimeSlices
from voxshift.network.tdnn import OnBottleneck, Tdnn
from voxshift.scoring.cosine import Cosine
from voxshift.scoring.heavy_tailed import HeavyTailedPlda
from voxshift.scoring.jfa import Jfa
from voxshift.scoring.normalisation import GroupedNorm, ScoreNorm
from voxshift.scoring.plda import Plda
from voxshift.scoring.psda import Psda
from voxshift.scoring.supervectors import GmmMap, GmmNap, PhraseCheck
from voxshift.system.parts import Branch, FrontEnd, Given
from voxshift.system.pretrained import Pretrained
from voxshift.transforms.chain import Affine, Chain, LengthNorm
from voxshift.transforms.classifier import Classifier

Arrays = dict[str, NDArray[Any]]

# These names, and the fields of these classes, are the model format: renaming one needs a migration.
_CLASSES: dict[str, type] = {
    "affine": Affine,
    "backend": Backend,
    "borrowed": Borrowed,
    "branch": Branch,
    "calibration": Calibration,
    "chain": Chain,
    "classifier": Classifier,
    "cosine": Cosine,
    "diagonal-gmm": DiagonalGmm,
    "factor-model": FactorModel,
    "feature-settings": FeatureSettings,
    "features": Features,
    "front-end": FrontEnd,
    "full-gmm": FullGmm,
    "given": Given,
    "gmm-map": GmmMap,
    "gmm-nap": GmmNap,
    "grouped-norm": GroupedNorm,
    "heavy-tailed-plda": HeavyTailedPlda,
    "ivector-extractor": IvectorExtractor,
    "jfa": Jfa,
    "length-norm": LengthNorm,
    "moments": Moments,
    "on-bottleneck": OnBottleneck,
    "phrase-check": PhraseCheck,
    "plda": Plda,
    "pretrained": Pretrained,
    "psda": Psda,
    "reliability": Reliability,
    "score-norm": ScoreNorm,
    "speaker-scatter": SpeakerScatter,
    "state": State,
    "statistics-extractor": StatisticsExtractor,
    "stats": Stats,
    "stored-pool": StoredPool,
    "tdnn": Tdnn,
    "time-slices": TimeSlices,
}
_NAMES = {kind: name for name, kind in _CLASSES.items()}


def flatten(value: Any) -> tuple[Any, Arrays]:
    """A JSON tree and the arrays that it refers to. An array that occurs twice is kept once."""
    arrays: Arrays = {}
    names: dict[int, str] = {}

    def tree(item: Any, path: str) -> Any:
        if isinstance(item, np.ndarray):
            if id(item) not in names:
                names[id(item)], arrays[path] = path, np.ascontiguousarray(item)
            return {"array": names[id(item)]}
        if type(item) in _NAMES:
            own = {field.name: tree(getattr(item, field.name), f"{path}/{field.name}") for field in fields(item)}
            return {"type": _NAMES[type(item)], "fields": own}
        if isinstance(item, Mapping):
            return {"map": {key: tree(own, f"{path}/{key}") for key, own in item.items()}}
        if isinstance(item, tuple | list):
            return [tree(own, f"{path}/{index}") for index, own in enumerate(item)]
        return item.item() if isinstance(item, np.generic) else item

    return tree(value, ""), arrays


def restore(tree: Any, arrays: Arrays) -> Any:
    if isinstance(tree, list):
        return tuple(restore(item, arrays) for item in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        return arrays[tree["array"]]
    if "map" in tree:
        return {key: restore(item, arrays) for key, item in tree["map"].items()}
    return _CLASSES[tree["type"]](**{key: restore(item, arrays) for key, item in tree["fields"].items()})


def checksum(tree: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(tree, sort_keys=True).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def fingerprint(*values: Any) -> str:
    """A short name that changes whenever any of the values does."""
    return checksum(*flatten(values))[:32]
