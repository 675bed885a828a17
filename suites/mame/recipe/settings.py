"""The two models: their shapes, and how each is trained."""

from dataclasses import dataclass

from .files import RecipeError

# These sizes are the same as in the 27B.
ATTENTION_INTERVAL = 4  # Every fourth layer has attention, and the others have DeltaNet.
ATTENTION_HEAD = 256
ROPE_WIDTH = 64
ROPE_BASE = 1e7
ROPE_SECTIONS = [11, 11, 10]
DELTA_HEAD = 128
CONV_TAPS = 4
EPSILON = 1e-6
GROUP = 128  # Weights per scale.

# Unequal counts show whether an engine pairs the right heads.
QUERY_HEADS, KV_HEADS = 4, 2
DELTA_KEY_HEADS, DELTA_VALUE_HEADS = 2, 6

ROTATION_BLOCK = 256
TRAINED_CONTEXT = 1024
DECLARED_CONTEXT = 8192


@dataclass(frozen=True)
class Shape:
    layers: int
    width: int
    feed_forward: int
    ternary: bool  # Ternary and rotated as Bonsai 2 is, or else 1-bit.

    def __post_init__(self) -> None:
        block = ROTATION_BLOCK if self.ternary else GROUP
        sizes = [
            ("layers", self.layers, ATTENTION_INTERVAL),
            ("width", self.width, block),
            ("feed-forward", self.feed_forward, block),
        ]
        for name, size, unit in sizes:
            if size % unit:
                raise RecipeError(f"--{name} is {size}, and must be a multiple of {unit}")


@dataclass(frozen=True)
class Run:
    seed: int
    seconds: int = 300
    steps: int | None = None  # If set, this is used instead of `seconds`.
    warm_up: int = 50
    batch: int = 24
    rows: int = 100_000
    row_tokens: int = TRAINED_CONTEXT


@dataclass(frozen=True)
class Variant:
    name: str
    title: str
    shape: Shape
    run: Run
    packings: list[str]  # The first is the one that ships.

    def file_name(self, packing: str | None = None) -> str:
        return f"{self.name}-{packing or self.packings[0]}.gguf"


VARIANTS = {
    "mame": Variant("mame", "Mame", Shape(8, 384, 1024, ternary=False), Run(seed=1), ["Q1_0"]),
    "mame2": Variant("mame2", "Mame 2", Shape(8, 512, 768, ternary=True), Run(seed=2), ["PTQ1_0", "PQ2_0"]),
}
