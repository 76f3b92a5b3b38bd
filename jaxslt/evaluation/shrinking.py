from jaxslt.evaluation.size_search import PRECISIONS as LADDER  # noqa: F401
from jaxslt.evaluation.size_search import SizeSearch as Search  # noqa: F401
from jaxslt.evaluation.size_search import bleu4, smallest  # noqa: F401
