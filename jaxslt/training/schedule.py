"""The learning rate of a step, and what a validation changes: the best step and the plateau."""

from msgspec.structs import replace

from jaxslt.config.schema import PlateauConfig, TrainConfig
from jaxslt.storage.checkpoints import Progress

_GAIN = 1e-4


def learning_rate(progress: Progress, config: TrainConfig) -> float:
    """Of the coming step: the plateau's rate, under the warm-up and the decay."""
    factor = min(1.0, (progress.step + 1) / max(config.warmup, 1))
    if config.decay == "linear" and config.steps and progress.step >= config.warmup:
        factor = (config.steps - progress.step) / (config.steps - config.warmup)
    return factor * progress.learning_rate


def merit(scores: dict[str, float], name: str) -> float:
    """The score that chooses the best step, negated if it counts errors."""
    return -scores[name] if name.endswith("wer") else scores[name]


def note_best(progress: Progress, merit: float) -> Progress:
    """The later step wins a tie, so that a model that still scores 0 is the most trained one."""
    if progress.best_bleu is None or merit >= progress.best_bleu:
        return replace(progress, best_step=progress.step, best_bleu=merit)
    return progress


def follow_plateau(progress: Progress, merit: float, config: PlateauConfig) -> Progress:
    """Cuts the rate after more than `patience` validations without a gain, as PyTorch does."""
    if progress.plateau_bleu is None or merit > progress.plateau_bleu + _GAIN:
        return replace(progress, plateau_bleu=merit, bad_validations=0)
    if progress.bad_validations < config.patience:
        return replace(progress, bad_validations=progress.bad_validations + 1)
    return replace(
        progress, bad_validations=0, learning_rate=progress.learning_rate * config.factor
    )
