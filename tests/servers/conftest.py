import itertools
import os
import shutil
from importlib.util import find_spec

import pyarrow as pa
import pytest

import umbel
from benchmarks.servers import temporary_spark
from tests.programs import require

_numbers = itertools.count()


@pytest.fixture(scope="session")
def java():
    require(find_spec("pyspark"), "The spark extra")
    require(shutil.which("java"), "Java, which Spark needs,")
    # Java's optimising compiler costs more than it saves in such short jobs. This variable reaches the executors too.
    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"


@pytest.fixture(scope="session")
def spark(java):
    # On a few rows, generating code takes longer than all else. The tests with servers of their own have the defaults.
    interpreted = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}
    with temporary_spark(further=interpreted | {"spark.sql.adaptive.enabled": "false"}) as session:
        yield session


@pytest.fixture
def placed(request):
    """Puts a data frame on the named engine, and opens it there."""

    def place(engine, frame, numbered=False):
        frame = frame.assign(key=range(len(frame))) if numbered else frame
        if engine == "postgresql":
            server = request.getfixturevalue("postgres")
            return umbel.read(server.url("reader"), table=server.put(f"rows_{next(_numbers)}", frame, "key"))
        if engine == "spark":
            times = {name: frame[name].dt.tz_localize("UTC") for name in frame.select_dtypes("datetime")}
            return umbel.read(request.getfixturevalue("spark").createDataFrame(pa.table(frame.assign(**times))))
        return umbel.read(frame)

    return place
