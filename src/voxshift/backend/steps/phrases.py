"""Telling phrases apart, as well as speakers."""

from dataclasses import dataclass

import numpy as np

from voxshift.backend.pairs import PERSON
from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step
from voxshift.data.labels import encode
from voxshift.data.settings import Pools, Share
from voxshift.scoring.supervectors import PhraseCheck


@dataclass(frozen=True)
class SpeakerAndPhrase(Step):
    """Counts a speaker's different phrases as different speakers.

    Later steps then learn to keep the phrase, where they would otherwise remove it as a nuisance and accept the right
    speaker saying the wrong thing. Calibration gets such trials too, as non-targets.
    """

    name = "speaker-and-phrase"
    phase = Phase.ANY
    reads = "either"

    data: tuple[str] = (ADAPT,)

    def fit(self, state: State) -> State:
        data = state.inputs(self.data)
        speakers = data.label("speaker")
        joined = np.where(speakers == "", speakers, speakers + "\n" + data.label("phrase"))
        return state.with_pool(self.data[0], data.labelled({"speaker": joined, PERSON: speakers}))


@dataclass(frozen=True)
class CheckPhrase(Step):
    """A scorer of the phrase alone, for `ubm.kind = "time"`, to fuse with scorers of the voice.

    See `scoring.supervectors`.
    """

    name = "phrase-check"
    phase = Phase.SCORER
    reads = "statistics"

    data: Pools = (ADAPT,)
    doubted: Share = 0.5  # of the pairs that share a phrase, nearly all of them between different speakers

    def fit(self, state: State) -> State:
        data = state.pool(self.data).embeddings
        data = data.take(state.rng().permutation(len(data))[:1000])
        phrases, rows = encode(data.label("phrase"))[0], PhraseCheck(state.gaussians, 0).test(data.vectors)
        alike = (rows @ rows.T)[phrases[:, None] == phrases]
        return state.scored_by(PhraseCheck(state.gaussians, float(np.quantile(alike, self.doubted))))
