"""What flows between steps. A step marks its parameters and its result with these, in `Annotated`."""

from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True)
class PortType:
    name: str
    serves_as: tuple[str, ...] = ()  # other types whose ports take it too
    parts: tuple[str, ...] = ()  # tables that it holds as attributes; a workflow names one as NODE.PART

    @property
    def is_prepared(self) -> bool:
        """One prepared table, or several."""
        return self == TABLE or bool(self.parts)

    def fits(self, wanted: "PortType") -> bool:
        return wanted.name in (self.name, *self.serves_as)


TABLE = PortType("table")
MODEL = PortType("model")
RESULT = PortType("result")  # has `save(dir)`
CLUSTERING = PortType("clustering", ("table", "model", "result"))
CLASSIFIER = PortType("classifier", ("table", "model", "result"))
REGRESSOR = PortType("regressor", ("table", "model", "result"))
ASSIGNMENT = PortType("assignment", ("table",))
REPORTED_TABLE = PortType("reported table", ("table", "result"))
SPLIT = PortType("split", parts=("train", "test"))
NOTHING = PortType("nothing")


@dataclass(frozen=True)
class Port:
    """The parameter is a port. One for a table or a model also takes the path of a file."""

    type: PortType
    many: bool = False
    documents: bool = False  # it also takes feeds and texts, and lists that lead to those


class Access(Enum):
    """The option is a path. A workflow resolves it from its own folder, watches it, and confines what is written."""

    READS = "reads"
    MAY_READ = "may read"  # a path if such a file exists, and otherwise a word
    WRITES = "writes"
