from jaxslt.confidence.calibration import calibrate  # noqa: F401
from jaxslt.evaluation.assessment import Assessment, assess  # noqa: F401
