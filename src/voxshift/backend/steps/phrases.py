"""Text-dependent classes."""

from dataclasses import dataclass

import numpy as np

from voxshift.backend.state import ADAPT, State
from voxshift.backend.step import Phase, Step


@dataclass(frozen=True)
class SpeakerAndPhrase(Step):
    """Counts a speaker's different phrases as different speakers.

    Later steps then learn to keep the phrase, where they would otherwise remove it as a nuisance and accept the right
    speaker saying the wrong thing.
    """

    name = "speaker-and-phrase"
    phase = Phase.ANY
    reads = "either"

    data: tuple[str] = (ADAPT,)

    def fit(self, state: State) -> State:
        data = state.inputs(self.data)
        speakers = data.label("speaker")
        joined = np.where(speakers == "", speakers, speakers + "\n" + data.label("phrase"))
        return state.with_pool(self.data[0], data.labelled({"speaker": joined}))
