from .api.adaptation import adapt
from .api.comparison import Comparison, compare
from .api.data import DataCheck, Extraction, check_data, extract
from .api.distillation import distill
from .api.evaluation import evaluate
from .api.inspection import Info, Inspection, info, inspect
from .api.models import Calibration, Compression, calibrate, compress, export, import_checkpoint
from .api.poses import skeleton
from .api.scoring import Scoring, SubtitleScoring, score
from .api.splitting import Part, split
from .api.streaming import Sentence, Stream
from .api.study import study
from .api.training import Run, train
from .api.translation import TranslatedClip, Translations, translate
from .api.translator import Translator
from .confidence.translations import Translation, Word
from .data.poses.skeleton import Skeleton
from .errors import JaxsltError
from .evaluation.evaluate import Evaluation
from .inference.ensemble import Gloss
from .model.extensions import DecoderOutput, Extensions
from .model.lwta import LWTA
from .model.network import TokenAxis
from .model.noise import Noise
from .model.posterior import GaussianDense, weight_kl
from .model.transformer.embeddings import positional_encoding
from .scoring.recitation import Recitation

__all__ = [
    "LWTA",
    "Calibration",
    "Comparison",
    "Compression",
    "DataCheck",
    "DecoderOutput",
    "Evaluation",
    "Extensions",
    "Extraction",
    "GaussianDense",
    "Gloss",
    "Info",
    "Inspection",
    "JaxsltError",
    "Noise",
    "Part",
    "Recitation",
    "Run",
    "Scoring",
    "Sentence",
    "Skeleton",
    "Stream",
    "SubtitleScoring",
    "TokenAxis",
    "TranslatedClip",
    "Translation",
    "Translations",
    "Translator",
    "Word",
    "adapt",
    "calibrate",
    "check_data",
    "compare",
    "compress",
    "distill",
    "evaluate",
    "export",
    "extract",
    "import_checkpoint",
    "info",
    "inspect",
    "positional_encoding",
    "score",
    "skeleton",
    "split",
    "study",
    "train",
    "translate",
    "weight_kl",
]  # fmt: skip
