"""How well a model of the `passphrase` task rejects the right speaker saying the other phrase.

usage: wrong_phrase.py DATA MODEL
"""

import sys
from pathlib import Path

import numpy as np

import voxshift
from voxshift.io.data import read_data
from voxshift.io.enrolment import read_enrolment
from voxshift.metrics import Roc

task, model = Path(sys.argv[1], "passphrase"), voxshift.System.load(sys.argv[2])
data, enrol = read_data(task / "eval-labelled.tsv"), read_enrolment(task / "enrol")
labels = dict(zip(data.ids, zip(data.label("speaker"), data.label("phrase"), strict=True), strict=True))
pairs = [(name, test) for name, own in enrol.items() for test in data.ids if test not in own]
speaker, phrase = np.array([np.equal(labels[enrol[name][0]], labels[test]) for name, test in pairs]).T
scores = voxshift.score(model, task / "eval.tsv", voxshift.Trials.of(*zip(*pairs, strict=True)), enrol=enrol).values
accepted, target = scores >= voxshift.threshold(model).llr.value, speaker & phrase
print(f"Right speaker, right phrase: {accepted[target].mean():.1%} accepted at the default threshold")
for name, rows in (
    ("Wrong speaker, right phrase", ~speaker & phrase),
    ("Right speaker, wrong phrase", speaker & ~phrase),
):
    eer = Roc.of(scores[rows | target], target[rows | target]).eer
    print(f"{name}: {accepted[rows].mean():.2%} accepted, EER {eer:.2%}")
