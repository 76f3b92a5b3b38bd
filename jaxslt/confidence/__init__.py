"""How sure a model is of its words: confidences, their calibration, and thresholds."""
