"""Files that a release wrote must open, whole, in every later one. tests/stored holds some, made from synthetic voices.

Never regenerate them. A change that fails these tests needs a new format version, a migration, and more such files.
"""

import json
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np

import voxshift
from voxshift.system.codec import _CLASSES

STORED = Path(__file__).with_name("stored")
EXPECTED = json.loads((STORED / "format-1.json").read_text())


def warble(index):
    time = np.arange(16000) / 8000
    phase = 2 * np.pi * ((110 + 25 * index) * time + 6 * np.sin(2 * np.pi * (2 + index) * time))
    return sum(np.sin(k * phase) * (1.1 + np.sin(k + (5 + k) * time)) / (8 + 4 * k) for k in range(1, 19))


def test_a_format_1_model_scores_as_it_did_and_can_be_adapted(voices):
    model = voxshift.System.load(STORED / "format-1.vox")
    scores = model.score(
        model.embed_waves([warble(index) for index in range(3)], 8000), voxshift.Trials.of("001", "122")
    )
    np.testing.assert_allclose(scores.values, EXPECTED["scores"], atol=0.02)
    assert voxshift.adapt(model, voices / "adapt-labelled.tsv").calibrated


def test_format_1_voiceprints_verify_as_they_did(tmp_path):
    store = shutil.copy(STORED / "format-1.db", tmp_path)
    decision = voxshift.verify(STORED / "format-1.vox", store, "warble", warble(1), rate=8000)
    assert abs(decision.llr - EXPECTED["scores"][0]) < 0.02


def test_no_stored_class_has_lost_a_field():
    for name, stored in EXPECTED["fields"].items():
        assert set(stored) <= {field.name for field in fields(_CLASSES[name])}, name
