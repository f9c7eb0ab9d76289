"""What a clustering of texts is asked."""

from collections.abc import Sequence
from dataclasses import dataclass

from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.methods.text.vocabulary import FrequencyBand
from umbel.methods.text.words import WordCounts

_FEWEST_TO_NEED_A_REPEAT = 10


@dataclass(frozen=True)
class TopicOptions:
    recipe: str = "tfidf"
    language: str | None = None
    min_share: float | None = None
    max_share: float | None = None
    stop_words: Sequence[str] = ()
    k: int | None = None
    similarity: float | None = None
    cut: str = "auto"
    seed: int = 0
    embed: str = "none"
    offline: bool = False
    metric: str | None = None

    def __post_init__(self) -> None:
        if self.metric and self.recipe != "counts":
            raise UmbelError(Hint("{metric} applies only to {recipe} counts."), "metric")
        if self.similarity is not None and self.metric in ("euclidean", "manhattan"):
            cause = Hint("{similarity} needs a correlation or a cosine, and {} is a distance.", self.metric)
            raise UmbelError(cause, "similarity", Hint("Give {k} or {cut} gap."))

    @property
    def count_metric(self) -> str | None:
        """None unless plain counts are compared."""
        return (self.metric or "correlation") if self.recipe == "counts" else None

    @property
    def builds_a_tree(self) -> bool:
        return self.recipe == "counts" or self.similarity is not None or self.cut != "auto"

    @property
    def takes_meanings(self) -> bool:
        """A sentence model reads every word, so by default it gives way to options that leave words out."""
        if self.embed == "auto":
            return not (self.builds_a_tree or self.stop_words) and self.min_share is None and self.max_share is None
        if self.embed != "none" and self.builds_a_tree:
            raise UmbelError(Hint("{embed} does not go with {recipe}, {similarity} or {cut}."), "embed")
        return self.embed != "none"

    def band(self, word_counts: WordCounts) -> FrequencyBand:
        is_published = self.recipe == "counts"
        low = (0.15 if is_published else 0.0) if self.min_share is None else self.min_share
        high = (0.5 if is_published else 1.0) if self.max_share is None else self.max_share
        if low > high:
            cause = Hint("The band is empty: {min_share} {:g} is above {max_share} {:g}.", low, high)
            raise UmbelError(cause, "min_share")
        has_many = word_counts.counts.shape[0] >= _FEWEST_TO_NEED_A_REPEAT
        needs_a_repeat = not is_published and self.min_share is None and has_many
        return FrequencyBand(low, high, 2 if needs_a_repeat else 1)
