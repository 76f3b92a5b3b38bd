"""How good translations are: scores, significance, tuning, diagnosis and calibration."""
