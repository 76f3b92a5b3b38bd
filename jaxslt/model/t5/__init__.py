"""T5 (Raffel et al., 2020) as a network that starts from pretrained weights.

One implementation covers T5, T5 v1.1, Flan-T5 and mT5.
"""
