"""Every step that a recipe can name."""

from voxshift.backend.step import Step
from voxshift.backend.steps.centre import Centre, Recentre
from voxshift.backend.steps.cosine import ScoreByCosine
from voxshift.backend.steps.dicn import Dicn, Idv
from voxshift.backend.steps.dmm import Dmm
from voxshift.backend.steps.idvc import Idvc
from voxshift.backend.steps.kaldi import KaldiAdaptation
from voxshift.backend.steps.lda import Lda
from voxshift.backend.steps.length_norm import NormaliseLength
from voxshift.backend.steps.plda import TrainPlda
from voxshift.backend.steps.score_norm import NormaliseScores
from voxshift.backend.steps.select_speakers import SelectSpeakers
from voxshift.backend.steps.wccn import Wccn
from voxshift.backend.steps.whiten import Whiten

_ALL: tuple[type[Step], ...] = (
    Centre,
    Recentre,
    Whiten,
    NormaliseLength,
    Lda,
    Wccn,
    SelectSpeakers,
    Dmm,
    Dicn,
    Idv,
    Idvc,
    ScoreByCosine,
    TrainPlda,
    KaldiAdaptation,
    NormaliseScores,
)
STEPS = {step.name: step for step in _ALL}
