"""What a clustering of texts adds to the summary."""

from dataclasses import field

from umbel.core.errors import shorten
from umbel.report.summary import summary_data
from umbel.results.summary import Cluster, ClusteringSummary

_MOST_FEEDS_LISTED = 20


@summary_data
class Word:
    word: str
    inside: float  # the share of the cluster's texts that have it
    outside: float  # and of the others


@summary_data
class Headline:
    title: str
    link: str


@summary_data
class TypicalText:
    row: int
    title: str
    link: str  # http or https, or empty
    headlines: list[Headline] = field(default_factory=list)  # of a feed: those with most of the topic's words


@summary_data
class Topic(Cluster):
    words: list[Word]
    typical: list[TypicalText]

    @property
    def telling_words(self) -> list[str]:
        return [word.word for word in self.words]

    @property
    def gist(self) -> list[str]:
        examples = "; ".join(shorten(example.title, 50) for example in self.typical)
        return [", ".join(word.word for word in self.words[:8]), f"such as {examples}"]


@summary_data
class FeedStatus:
    source: str
    title: str
    status: str
    entries: int


@summary_data
class TextSummary(ClusteringSummary):
    noun: str
    how: list[str]
    scores: dict[int, float]  # of each k that was tried
    feeds: list[FeedStatus]

    @property
    def facts(self) -> dict[str, list[str]]:
        odd = [f"{shorten(feed.source, 80)}: {feed.status}" for feed in self.feeds if feed.status != "read"]
        unlisted = len(odd) - _MOST_FEEDS_LISTED
        more = [f"and {unlisted:,} more, which the report lists"] if unlisted > 0 else []
        read = [f"{len(self.feeds) - len(odd):,} of {len(self.feeds):,} read with no trouble"] if self.feeds else []
        of_table = super().facts if self.noun == "text" else {}
        return of_table | {"Feeds": [*read, *odd[:_MOST_FEEDS_LISTED], *more], "Method": self.how}

    @property
    def method_name(self) -> str:
        return "texts"


@summary_data
class TextDendrogram:
    titles: list[str]
    links: list[str]
    clusters: dict[int, list[int]]  # by level
    merges: list[tuple[int, int, float]]  # as SciPy numbers them, and the height
    words: list[str]  # of each merge
    is_similarity: bool  # a height is 1 less the similarity
    is_sample: bool
