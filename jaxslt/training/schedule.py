"""The learning rate of a step, and what a validation changes: the best step and the plateau."""

from msgspec.structs import replace

from jaxslt.config.schema import PlateauConfig, TrainConfig
from jaxslt.storage.checkpoints import Progress

_GAIN = 1e-4  # The least rise in the score that counts as an improvement.


def learning_rate(progress: Progress, config: TrainConfig, per_epoch: int) -> float:
    """Return the rate of the coming step: the plateau's rate, under the warm-up and the decay."""
    factor = min(1.0, (progress.step + 1) / max(config.warmup, 1))
    if config.decay == "linear" and progress.step >= config.warmup:
        end = config.steps or config.last_step(per_epoch)
        factor = (end - progress.step) / (end - config.warmup)
    return factor * progress.learning_rate


def note_best(progress: Progress, score: float) -> Progress:
    """Make this step the best if its score is. Higher is better, as `metrics.signed` makes it.

    The later step wins a tie, so that a model that still scores 0 is the most trained one.
    """
    if progress.best_score is None or score >= progress.best_score:
        return replace(progress, best_step=progress.step, best_score=score)
    return progress


def follow_plateau(progress: Progress, score: float, config: PlateauConfig) -> Progress:
    """Cut the rate after more than `patience` validations without a gain, as PyTorch does."""
    if progress.plateau_score is None or score > progress.plateau_score + _GAIN:
        return replace(progress, plateau_score=score, bad_validations=0)
    if progress.bad_validations < config.patience:
        return replace(progress, bad_validations=progress.bad_validations + 1)
    return replace(
        progress, bad_validations=0, learning_rate=progress.learning_rate * config.factor
    )
