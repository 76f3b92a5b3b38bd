from .api.comparison import Comparison, Scoring, compare, score
from .api.evaluation import Evaluation, evaluate
from .api.models import Compression, calibrate, compress, export, import_checkpoint
from .api.splitting import Part, split
from .api.training import Run, study, train
from .errors import JaxsltError
from .inference.translations import Translation, Word
from .inference.translator import Translator
from .model.extensions import Extensions
from .model.lwta import LWTA
from .model.noise import Noise
from .model.posterior import GaussianDense, weight_kl

__all__ = [
    "LWTA",
    "Comparison",
    "Compression",
    "Evaluation",
    "Extensions",
    "GaussianDense",
    "JaxsltError",
    "Noise",
    "Part",
    "Run",
    "Scoring",
    "Translation",
    "Translator",
    "Word",
    "calibrate",
    "compare",
    "compress",
    "evaluate",
    "export",
    "import_checkpoint",
    "score",
    "split",
    "study",
    "train",
    "weight_kl",
]  # fmt: skip
