"""The schema of a config, whose default model is the paper's. phoenix14t.yaml explains each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Natural = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Layers = Annotated[int, Meta(ge=0, le=1024)]  # Tracing more would take many minutes.
Seed = Annotated[int, Meta(ge=0, le=2**32 - 1)]
Positive = Annotated[float, Meta(gt=0, le=1e30)]
NonNegative = Annotated[float, Meta(ge=0, le=1e30)]
Fraction = Annotated[float, Meta(ge=0, lt=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Degrees = Annotated[float, Meta(ge=0, le=180)]
# An image's width over its height. It may also be written as 16:9 or 1920x1080.
WidthOverHeight = Annotated[float, Meta(ge=0.1, le=10, extra={"ratio": True})]
FrameRate = Annotated[
    float, Meta(ge=1e-3, le=1e5, description="Give the frames per second, such as 25.")
]
Activation = Literal["lwta", "relu", "elu", "silu", "softsign"]
SelectionMetric = Literal["bleu4", "chrf", "wer", "sentence_accuracy", "gloss_wer"]
BleuTokenizer = Literal["auto", "none", "13a", "zh", "char"]
PoseLayout = Literal[
    "hands",
    "body_hands",
    "holistic",
    "holistic_kaggle",
    "holistic_reduced",
    "wholebody",
    "openpose",
]
NetworkPart = Literal[
    "input", "encoder", "ctc_head", "bridge", "text_encoder", "embeddings", "decoder"
]
# Every key that holds a path has this type. `loading.PATH_KEYS` lists those keys.
PathString = Annotated[str, Meta(extra={"path": True})]
Files = PathString | tuple[PathString, ...] | None

SplitName = Literal["train", "dev", "test"]
SPLITS = ("train", "dev", "test")
FURTHER_DATA = ("dictionary", "sentences", "untranslated")  # Keys of other training data.
_USUAL_EPOCHS = 500  # The length of a run that sets neither its steps nor its epochs.


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A group of keys: immutable, hashable, and closed to unknown names."""


class Columns(Section, frozen=True):
    id: str | None = None
    path: str | None = None
    text: str | None = None
    gloss: str | None = None
    signer: str | None = None
    start: str | None = None
    end: str | None = None
    split: str | None = None


class ArrayPart(Section, frozen=True):
    """Some consecutive values in each frame of an array of points.

    Attributes:
        name: the layout's component that they belong to, or "skip".
        points: the number of points if the component is whole, or else which of its points.
        values: the number of values that each point has.
    """

    name: str
    points: Count | Annotated[tuple[Natural, ...], Meta(min_length=1)]
    values: Count

    def __post_init__(self) -> None:
        if self.name != "skip" and self.values < 2:
            raise ValueError("A point has at least 2 values, x and y")

    @property
    def size(self) -> int:
        """The number of points."""
        return self.points if isinstance(self.points, int) else len(self.points)


class PoseConfig(Section, frozen=True):
    components: Annotated[
        tuple[Literal["body", "face", "left_hand", "right_hand"], ...], Meta(min_length=1)
    ] = ("body", "left_hand", "right_hand")
    normalize: bool = True
    layout: PoseLayout | None = None
    min_confidence: NonNegative = 0.0
    sort_hands: bool = False
    relative: bool = False
    velocities: bool = False
    bones: bool = False
    aspect_ratio: WidthOverHeight | None = None
    detect_mirroring: bool = True
    parts: tuple[ArrayPart, ...] = ()
    units: Literal["pixels", "shares"] | None = None

    def __post_init__(self) -> None:
        if self.parts and not self.layout:
            raise ValueError("data.pose.parts needs data.pose.layout, to say whose points they are")
        if self.parts and all(part.name == "skip" for part in self.parts):
            raise ValueError("data.pose.parts skips every part")
        if self.aspect_ratio and not self.normalize:
            raise ValueError("an aspect ratio needs data.pose.normalize")


class AugmentConfig(Section, frozen=True):
    tempo: Share = 0.0
    rotation: Degrees = 0.0
    scale: Share = 0.0
    shift: NonNegative = 0.0
    mirror: Share = 0.0
    hand_rotation: Degrees = 0.0
    hand_dropout: Share = 0.0
    resting_hand: Share = 0.0


class ReplayConfig(Section, frozen=True):
    train: Files = None
    root: PathString | None = None
    columns: Columns = Columns()
    fps: FrameRate | None = None
    with_dictionary: bool = False


class StitchingConfig(Section, frozen=True):
    from_clips: bool = False
    share: Share = 0.6
    substitution: Share = 0.15
    random_signs: Share = 0.1
    mirrored: bool | None = None


class DataConfig(Section, frozen=True):
    folder: PathString | None = None
    train: Files = None
    dev: Files = None
    test: Files = None
    dictionary: PathString | None = None
    sentences: PathString | None = None
    untranslated: PathString | None = None
    root: PathString | None = None
    columns: Columns = Columns()
    fps: FrameRate | None = None
    synthetic: bool = False
    source: Literal["frames", "gloss"] = "frames"
    max_frames: Count | None = None
    stride: Count = 1
    pool: bool = False
    standardize: bool = False
    pose: PoseConfig = PoseConfig()
    augment: AugmentConfig = AugmentConfig()
    replay: ReplayConfig = ReplayConfig()
    stitching: StitchingConfig = StitchingConfig()

    @property
    def stitches(self) -> bool:
        """Whether training makes sentences by joining single signs."""
        return bool(self.dictionary or self.sentences or self.stitching.from_clips)


class TextConfig(Section, frozen=True):
    level: Literal["word", "char", "subword"] = "word"
    subwords: Annotated[int, Meta(ge=8, le=1_000_000)] = 2000
    lowercase: bool = False
    vocabulary: PathString | None = None
    bleu_tokenizer: BleuTokenizer = "auto"
    subword_dropout: Fraction = 0.0
    cut_vocabulary: bool = False

    def __post_init__(self) -> None:
        if self.subword_dropout and self.level != "subword":
            raise ValueError("text.subword_dropout needs text.level: subword")


class ModelConfig(Section, frozen=True):
    width: Count = 512
    heads: Count = 8
    feed_forward: Count = 2048
    convolutions: Layers = 0
    convolution_frames: Annotated[int, Meta(ge=1, le=63)] = 5
    frame_pool: Annotated[int, Meta(ge=1, le=64)] = 1
    encoder_layers: Layers = 2
    decoder_layers: Annotated[int, Meta(ge=1, le=1024)] = 2
    dropout: Fraction = 0.2
    source_dropout: Fraction = 0.0
    target_dropout: Fraction = 0.0
    weights: Literal["gaussian", "ordinary"] = "gaussian"
    initial_means: Literal["paper", "xavier"] = "paper"
    initial_sigma: Annotated[float, Meta(gt=0, le=1)] | None = None
    activation: Activation = "lwta"
    competitors: Annotated[int, Meta(ge=2, le=64)] = 4
    train_temperature: Positive = 1.67
    inference_temperature: Positive = 0.01
    encoder_attention_scale: Positive = 0.125
    feed_forward_scale: Positive = 0.2
    frame_activation: Activation | None = None
    frame_norm_first: bool = False
    word_activation: Literal["relu", "elu", "silu", "softsign"] = "relu"
    logits_bias: bool = True
    precision: Literal["float32", "tensorfloat32", "bfloat16"] = "tensorfloat32"
    pretrained: Annotated[str, Meta(min_length=1)] | None = None
    rank: Annotated[int, Meta(ge=1, le=4096)] | None = None
    update_sigma: Annotated[float, Meta(gt=0, le=1)] = 0.02

    def __post_init__(self) -> None:
        if self.rank and not self.pretrained:
            raise ValueError("model.rank needs model.pretrained")
        divisions = [("width", self.width, "heads", self.heads)]
        if self.activation == "lwta":
            divisions.append(("feed_forward", self.feed_forward, "competitors", self.competitors))
        if self.activation_of_frames == "lwta":
            divisions.append(("width", self.width, "competitors", self.competitors))
        for name, size, divisor_name, divisor in divisions:
            if size % divisor:
                raise ValueError(
                    f"model.{name} ({size}) must be a multiple of model.{divisor_name} ({divisor})"
                )

    @property
    def activation_of_frames(self) -> Activation:
        return self.frame_activation or self.activation

    @property
    def has_winners(self) -> bool:
        return "lwta" in (self.activation, self.activation_of_frames)


class KLFactors(Section, frozen=True):
    frames: NonNegative = 0.1
    attention: NonNegative = 1.0
    expand: NonNegative = 0.01
    contract: NonNegative = 1.0
    logits: NonNegative = 0.001


class KLRepeats(Section, frozen=True):
    frames: Positive = 1.0
    attention: Positive = 14.0
    expand: Positive = 42.0
    contract: Positive = 42.0
    logits: Positive = 1.0


class KLUpdates(Section, frozen=True):
    factor: NonNegative = 0.01
    prior_scale: Positive = 0.05


class KLParent(Section, frozen=True):
    prior: Literal["none", "posterior", "distance"] = "none"
    factor: NonNegative = 1.0


class KLConfig(Section, frozen=True):
    form: Literal["normalized", "sum"] = "normalized"
    scale: NonNegative = 1.0
    prior_scale: Positive = 1.0
    factors: KLFactors = KLFactors()
    repeats: KLRepeats = KLRepeats()
    winner_factor: NonNegative = 100.0
    updates: KLUpdates = KLUpdates()
    parent: KLParent = KLParent()


class PlateauConfig(Section, frozen=True):
    factor: Annotated[float, Meta(gt=0, le=1)] = 0.8
    patience: Natural = 6
    min_learning_rate: NonNegative = 1e-5


class Rates(Section, frozen=True):
    """Factors on the learning rate: one for each `NetworkPart`, and one more for every ρ."""

    input: Positive = 1.0
    encoder: Positive = 1.0
    ctc_head: Positive = 1.0
    bridge: Positive = 1.0
    text_encoder: Positive = 1.0
    embeddings: Positive = 1.0
    decoder: Positive = 1.0
    sigma: Positive = 1.0


class RoundsConfig(Section, frozen=True):
    count: Annotated[int, Meta(ge=0, le=100)] = 5
    after: Annotated[float, Meta(gt=0, lt=1)] = 0.3
    kept: Share = 0.8
    choose_by: Literal["confidence", "agreement"] = "confidence"


class TrainConfig(Section, frozen=True):
    steps: Count | None = None
    epochs: Count | None = None
    batch_size: Count = 32
    accumulate: Count = 1
    buckets: Annotated[int, Meta(ge=1, le=32)] = 6
    optimizer: Literal["adam", "muon"] = "adam"
    learning_rate: Positive = 1e-3
    rates: Rates = Rates()
    freeze: tuple[NetworkPart, ...] = ()
    freeze_statistics: bool = False
    warmup: Natural = 0
    decay: Literal["none", "linear"] = "none"
    betas: tuple[Fraction, Fraction] = (0.9, 0.998)
    weight_decay: NonNegative = 0.0
    decoupled_weight_decay: NonNegative = 0.0
    label_smoothing: Fraction = 0.0
    moving_average: Fraction = 0.0
    ctc_weight: NonNegative = 0.0
    ctc_labels: Literal["auto", "gloss", "text"] = "auto"
    segmenter_steps: Natural = 0
    keep_segmenter: bool = False
    validate_every: Count | None = 80
    select_by: SelectionMetric = "bleu4"
    plateau: PlateauConfig = PlateauConfig()
    rounds: RoundsConfig = RoundsConfig()
    init_from: PathString | None = None
    init_parts: tuple[NetworkPart, ...] = ()
    distilled: PathString | None = None
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if self.select_by == "gloss_wer" and (not self.ctc_weight or self.ctc_labels == "text"):
            raise ValueError("train.select_by: gloss_wer needs train.ctc_weight, on glosses")

    def last_step(self, per_epoch: int) -> int:
        """Return the step at which a run ends, if an epoch has this many steps."""
        if self.steps and self.epochs:
            return min(self.steps, self.epochs * per_epoch)
        return self.steps or (self.epochs or _USUAL_EPOCHS) * per_epoch


class DecodeConfig(Section, frozen=True):
    samples: Annotated[int, Meta(ge=1, le=1024)] = 4
    weights: Literal["sampled", "mean"] = "sampled"
    search_with_means: bool = False
    deterministic: bool = False
    beam: Annotated[int, Meta(ge=1, le=64)] = 4
    alpha: Annotated[float, Meta(ge=-1, le=10)] = 1.0
    lookahead: Annotated[int, Meta(ge=1, le=4096)] | None = None
    max_length: Annotated[int, Meta(ge=1, le=4096)] | None = None
    block_repeats: Annotated[int, Meta(ge=0, le=64)] = 0
    ctc_weight: Share = 0.0
    seed: Seed = 0
    batch_size: Count = 32


class Config(Section, frozen=True):
    seed: Seed = 1
    data: DataConfig = DataConfig()
    text: TextConfig = TextConfig()
    model: ModelConfig = ModelConfig()
    kl: KLConfig = KLConfig()
    train: TrainConfig = TrainConfig()
    decode: DecodeConfig = DecodeConfig()

    def __post_init__(self) -> None:
        if self.text.cut_vocabulary and not self.model.pretrained:
            raise ValueError("text.cut_vocabulary needs model.pretrained")
        if self.text.vocabulary and self.model.pretrained:
            raise ValueError("model.pretrained has its own vocabulary. Remove text.vocabulary")

    @property
    def validates(self) -> bool:
        """Whether training scores a dev set, which then chooses the best checkpoint."""
        return bool(self.data.dev and self.train.validate_every)
