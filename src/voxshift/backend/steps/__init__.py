"""Every step that a recipe can name."""

from voxshift.backend.step import Step
from voxshift.backend.steps.aeda import Aeda
from voxshift.backend.steps.auto import AutoAdaptation, AutoScorer
from voxshift.backend.steps.calibrate import Calibrate
from voxshift.backend.steps.centre import Centre, Recentre
from voxshift.backend.steps.cluster import ClusterSpeakers
from voxshift.backend.steps.coral import Coral, CoralPlusPlus, FeatureDistribution
from voxshift.backend.steps.coral_plus import CoralPlus
from voxshift.backend.steps.cosine import ScoreByCosine
from voxshift.backend.steps.dicn import Dicn, Idv
from voxshift.backend.steps.dmm import Dmm
from voxshift.backend.steps.gender import ClassifyGender
from voxshift.backend.steps.gl_norm import GenderLanguageNorm
from voxshift.backend.steps.gmm_map import ScoreByMap
from voxshift.backend.steps.heavy_tailed import TrainHeavyTailed
from voxshift.backend.steps.idvc import Idvc
from voxshift.backend.steps.ilvc import Ilvc
from voxshift.backend.steps.interpolate import Interpolate
from voxshift.backend.steps.jfa import Eigenchannels, TrainJfa, TrainResidual
from voxshift.backend.steps.kaldi import KaldiAdaptation
from voxshift.backend.steps.languages import ClusterLanguages
from voxshift.backend.steps.lda import Lda
from voxshift.backend.steps.length_norm import NormaliseLength
from voxshift.backend.steps.nap import Nap, ScoreByKernel
from voxshift.backend.steps.phrases import CheckPhrase, SpeakerAndPhrase
from voxshift.backend.steps.plda import TrainPlda
from voxshift.backend.steps.psda import TrainPsda
from voxshift.backend.steps.score_norm import NormaliseScores
from voxshift.backend.steps.select_speakers import SelectSpeakers
from voxshift.backend.steps.supervised import ApproximateMap, Bayesian, WeightedLikelihood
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
    ClusterSpeakers,
    ClassifyGender,
    ClusterLanguages,
    SpeakerAndPhrase,
    Dmm,
    Dicn,
    Idv,
    Idvc,
    Ilvc,
    Coral,
    CoralPlusPlus,
    FeatureDistribution,
    Aeda,
    ScoreByCosine,
    TrainPlda,
    TrainHeavyTailed,
    TrainPsda,
    AutoScorer,
    KaldiAdaptation,
    CoralPlus,
    Interpolate,
    ApproximateMap,
    Bayesian,
    WeightedLikelihood,
    AutoAdaptation,
    ScoreByMap,
    TrainJfa,
    Eigenchannels,
    TrainResidual,
    ScoreByKernel,
    Nap,
    CheckPhrase,
    NormaliseScores,
    GenderLanguageNorm,
    Calibrate,
)
STEPS = {step.name: step for step in _ALL}
