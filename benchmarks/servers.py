"""A PostgreSQL cluster and a Spark session of our own, for the tests and the benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import psycopg
import pyarrow as pa
from psycopg import sql

PASSWORD = "s3cr@t/pw"
_TYPES = {"int": "bigint", "dou": "float8", "boo": "boolean", "tim": "timestamp", "dat": "date"}
# `analyst` may make tables, and `reader` may only read them.
_ROLES = """CREATE ROLE analyst LOGIN PASSWORD {0}; CREATE ROLE reader LOGIN PASSWORD {0};
    ALTER ROLE reader SET default_transaction_read_only = on; REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC;
    GRANT CREATE ON SCHEMA public TO analyst; GRANT CREATE ON DATABASE postgres TO analyst;
    ALTER DEFAULT PRIVILEGES FOR ROLE analyst GRANT SELECT ON TABLES TO reader"""


def postgresql_programs():
    found = [Path(path).resolve().parent for path in [shutil.which("initdb")] if path]
    return next(iter(found or sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), None)


@dataclass
class Cluster:
    port: int
    folder: Path

    def url(self, role="analyst", password=PASSWORD):
        secret = f":{quote(password, safe='')}" if password else ""
        return f"postgresql://{role}{secret}@127.0.0.1:{self.port}/postgres"

    def connect(self, role="analyst"):
        return psycopg.connect(self.url(role), autocommit=True)

    def run(self, text, values=None, role="analyst"):
        with self.connect(role) as connection:
            cursor = connection.execute(text, values)
            return cursor.fetchall() if cursor.description else None

    def put(self, name, frame, key=None):
        rows, table = pa.table(frame), sql.Identifier(name)
        columns = [
            sql.SQL("{} " + _TYPES.get(str(one.type)[:3], "text") + " PRIMARY KEY" * (one.name == key)).format(
                sql.Identifier(one.name)
            )
            for one in rows.schema
        ]
        with self.connect() as connection:
            connection.execute(sql.SQL("DROP TABLE IF EXISTS {} CASCADE").format(table))
            connection.execute(sql.SQL("CREATE TABLE {} ({})").format(table, sql.SQL(", ").join(columns)))
            with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(table)) as copy:
                for row in zip(*(column.to_pylist() for column in rows.columns), strict=True):
                    copy.write_row(row)
            connection.execute(sql.SQL("VACUUM ANALYZE {}").format(table))
        return name

    @contextmanager
    def replica(self):
        """A read-only standby, with the tables as they are now."""
        with _server(lambda call: call("pg_basebackup", "-d", self.url("owner"), "-R", "-N", "-c", "fast")) as standby:
            yield standby


@contextmanager
def temporary_postgresql():
    options = "-U owner --pwfile=password -A scram-sha-256 -E UTF8 --locale=C.UTF-8 -N"
    with _server(lambda call: call("initdb", *options.split())) as cluster:
        cluster.run(sql.SQL(_ROLES).format(PASSWORD), role="owner")
        yield cluster


@contextmanager
def _server(fill_folder):
    programs, user = postgresql_programs(), "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="umbel-pg-") as name, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = Cluster(probe.getsockname()[1], Path(name))
        probe.close()
        (cluster.folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(name, user)

        def call(program, *words):
            command = [programs / program, "-D", "data", *words]
            subprocess.run(command, check=True, user=user, cwd=name, stdout=subprocess.DEVNULL)

        fill_folder(call)
        settings = f"-p {cluster.port} -h 127.0.0.1 -k '' -c fsync=off -c TimeZone=Asia/Tokyo"
        call("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
        try:
            yield cluster
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


def spark_environment():
    import pyspark

    home = str(Path(pyspark.__file__).parent)
    return {"SPARK_HOME": home, "SPARK_SCALA_VERSION": "2.13", "SPARK_LOCAL_IP": "127.0.0.1"} | dict.fromkeys(
        ("PYSPARK_PYTHON", "PYSPARK_DRIVER_PYTHON"), sys.executable
    )


@contextmanager
def spark_connect_server():
    """Gives its address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {"connect.grpc.binding.address": "127.0.0.1", "connect.grpc.binding.port": port, "ui.enabled": "false"}
    settings["sql.shuffle.partitions"] = 2
    environment = os.environ | spark_environment()
    command = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", "local[2]"]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer"]
    command += [f"--conf=spark.{name}={value}" for name, value in settings.items()]
    with (
        tempfile.TemporaryDirectory(prefix="umbel-connect-") as folder,
        subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as server,
    ):
        try:
            while server.poll() is None and not _is_listening(port):
                time.sleep(0.2)
            yield f"sc://127.0.0.1:{port}"
        finally:
            server.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def temporary_spark(memory="1g", further=None):
    from pyspark.sql import SparkSession

    os.environ.update(spark_environment())
    with tempfile.TemporaryDirectory(prefix="umbel-spark-") as folder:
        settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "OFF"}
        settings |= {"spark.sql.shuffle.partitions": "2", "spark.sql.warehouse.dir": folder}
        settings |= {"spark.sql.session.timeZone": "America/Lima", "spark.driver.memory": memory}
        session = SparkSession.builder.master("local[2]").config(map=settings | (further or {})).getOrCreate()
        try:
            yield session
        finally:
            session.stop()
