"""The keys of a study's plan, apart from its variants and its sweep."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from jaxslt.config.schema import Count, Section, Seed

PARENT = "parent"  # What the results call a model before it is adapted.


class NewSentences(Section, frozen=True):
    """Which of the sorted sentences no fold trains on: one in `every`, from number `first`.

    Nor does any fold train on a sentence that has the word `word`.
    """

    every: Annotated[int, Meta(ge=2)] | None = None
    first: Count = 1
    word: str | None = None


class Adaptation(Section, frozen=True):
    """A way to adapt a model: whether its own clips are replayed, and the config keys to set."""

    replay: bool = False
    settings: dict[str, Any] = field(default_factory=dict)


class Settings(Section, frozen=True):
    """What a study measures. The file configs/studies/phoenix14t.yaml explains each key."""

    title: str = "Study"
    note: str = ""
    seeds: Annotated[tuple[Seed, ...], Meta(min_length=1)] = (1, 2, 3)
    measure: Literal["all", "scores"] = "all"
    samples: tuple[Count, ...] = (1, 4, 16)
    tune: bool = False
    examples: Count = 8
    baselines: bool = False
    folds: Annotated[str, Meta(min_length=1)] | None = None
    new_sentences: NewSentences = NewSentences()
    adapt_on: Count = 20

    def __post_init__(self) -> None:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("a seed is listed twice. Remove one")
        if self.folds and self.tune:
            raise ValueError("folds choose nothing on dev. Remove `tune`")
        new = self.new_sentences
        if new != NewSentences() and not (self.folds and (new.every or new.word)):
            raise ValueError("new_sentences needs its `every` or its `word`, and `folds: signer`")

    @property
    def measures_all(self) -> bool:
        """Whether the study measures ensembles, confidence and time besides the runs' scores."""
        return self.measure == "all" and not self.folds

    @property
    def measures_sampling(self) -> bool:
        """Whether it scores each number of samples, with and without compression."""
        return self.measures_all and bool(self.samples)
