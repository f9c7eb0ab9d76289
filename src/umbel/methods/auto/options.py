"""What the default method and the textbook mixture are asked."""

from dataclasses import dataclass, field

from umbel.methods.mixture.em import Stopping
from umbel.methods.mixture.search import SearchOptions

_USUAL_STOPPING = Stopping(100, 1e-4)


@dataclass(frozen=True)
class MixtureOptions:
    k: int | None = None
    is_textbook: bool = False  # Gaussian components on the standardised columns, one for each cluster
    has_latent_classes: bool = False  # a textbook mixture that takes categories too, and ratings as ordered ones
    chooses_columns: bool = True
    are_centred: bool = False  # the columns are ratings, less each row's mean
    by_angle: bool = False  # the measurements are an embedding
    reruns: bool = True  # without them the default method is quicker, less steady, and knows no stability
    search: SearchOptions = field(default_factory=SearchOptions)
    stopping: Stopping = _USUAL_STOPPING
    seed: int = 0

    @property
    def sets_the_run(self) -> bool:
        """Whether a textbook mixture was told how EM is to start or stop, so that no shortcut may be taken."""
        return self.is_textbook and (self.stopping != _USUAL_STOPPING or self.search.start_kind != "mixed")

    @property
    def screens_columns(self) -> bool:
        return self.chooses_columns and not self.by_angle
