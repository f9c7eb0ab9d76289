"""Whole jobs, from reading to writing, as shares of the time of the script that each replaces.

A command and a workflow are new processes, and so is their peer. In Python and on the canvas the job runs a second time
in a process that has loaded its libraries, and so does the peer. Words choose jobs, inputs or interfaces.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tomlkit

import umbel
from benchmarks.inputs import input_file
from benchmarks.jobs import JOBS
from benchmarks.timing import verdict
from umbel.core.ports import ASSIGNMENT, TABLE
from umbel.core.registry import registry

INTERFACES = ["command", "workflow", "python", "canvas"]
# statsforecast needs an older pandas, so it may have a Python of its own.
FORECAST_PYTHON = os.environ.get("STATSFORECAST_PYTHON", sys.executable)
SECONDS_FOR_REPEATS, MOST_REPEATS = 4, 3
TWICE = """
import sys, time
for _ in range(2):
    start = time.perf_counter()
    exec(sys.argv[1])
print(time.perf_counter() - start)
"""
# What the Run button does, after an edit that makes every node run again.
CANVAS = """
import shutil, time
from pathlib import Path
from umbel.app.project import Project
from umbel.app.validation import validate
from umbel.app.worker_client import WorkerClient
from umbel.workflow.api import open_workflow

project, workflow = Project(Path.cwd()), open_workflow("flow.toml")
client, names = WorkerClient(project), list(workflow.nodes)
for _ in range(2):
    shutil.rmtree(project.app_folder("cache"), ignore_errors=True)
    shutil.rmtree("flow", ignore_errors=True)
    start = time.perf_counter()
    client.start(workflow, {name: key for key, name in enumerate(names)}, validate(project, workflow, []), names, [])
    while client.is_busy:
        time.sleep(0.002)
        client.listen()
    seconds = time.perf_counter() - start
    assert {update.status for update in client.updates.values()} == {"done"}, client.updates
client.close()
print(seconds)
"""


def run(*words):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True).stdout


def whole(*words):
    def seconds():
        start = time.perf_counter()
        run(*words)
        return time.perf_counter() - start

    return seconds


def printed(*words):
    return lambda: float(run(*words).split()[-1])


def least_in_turn(timers):
    """A short job is repeated, and so is one that may have compiled."""
    times = {name: [] for name in timers}
    for turn in range(MOST_REPEATS):
        for name, timer in timers.items():
            if not turn or (name in ("command", "peer") and (turn == 1 or sum(times[name]) < SECONDS_FOR_REPEATS)):
                times[name] += [timer()] if sum(times[name]) < 5 * SECONDS_FOR_REPEATS else []
    return {name: min(own) for name, own in times.items()}


def workflow_text(job, inputs, ending):
    step = registry().steps[job.step]
    ports = [name for name, option in step.options.items() if option.is_input]
    nodes = {"job": {"step": job.step, "options": dict(zip(ports, inputs, strict=False)) | job.options}}
    if step.gives == TABLE:
        nodes["out"] = {"step": "write", "inputs": {"source": "job"}, "options": {"out": "flow/out.csv"}}
    else:
        nodes["job"]["options"]["out"] = f"flow/out{ending}"
    return tomlkit.dumps({"format": 1, "nodes": nodes})


def timers_for(job, source, interfaces):
    step, inputs = registry().steps[job.step], [source.name] * (1 + (job.step == "join"))
    if job.model:
        umbel.cluster(source, **job.model, out="fitted", quiet=True)
        inputs = ["fitted/model.json", *inputs]
    ending = ".csv" if step.gives in (TABLE, ASSIGNMENT) else ""
    out = f"{job.step}-out{ending}"
    flags = [
        word
        for name, value in job.options.items()
        for item in (value if isinstance(value, list) else [value])
        for word in ("-k" if name == "k" else f"--{name.replace('_', '-')}", item)
    ]
    call = f"import umbel; umbel.{job.step}(*{inputs!r}, **{job.options!r}, quiet=True).save({out!r})"
    script = f"source, out = {source.name!r}, 'peer.csv'\n{job.script}"
    peer_python = [FORECAST_PYTHON if job.step == "forecast" else sys.executable, "-W", "ignore"]
    Path("flow.toml").write_text(workflow_text(job, inputs, ending))
    shutil.rmtree("flow", ignore_errors=True)
    command = [sys.executable, "-m", "umbel"]
    timers = {
        "command": whole(*command, job.step, *inputs, *flags, "--out", out, "--quiet"),
        "peer": whole(*peer_python, "-c", script),
        "workflow": whole(*command, "run", "flow.toml", "--no-cache", "--quiet"),
        "python": printed(sys.executable, "-c", TWICE, call),
        "canvas": printed(sys.executable, "-c", CANVAS),
        "warm peer": printed(*peer_python, "-c", TWICE, script),
    }
    needed = {"command", "peer", *interfaces, *(["warm peer"] if {"python", "canvas"} & {*interfaces} else [])}
    return {name: timer for name, timer in timers.items() if name in needed}


def measure(job, name, folder, interfaces):
    times = least_in_turn(timers_for(job, input_file(name, folder), interfaces))
    shares = {own: times[own] / times["peer" if own in INTERFACES[:2] else "warm peer"] for own in interfaces}
    target = job.inputs[name]
    met = target is None or times["command"] / times["peer"] <= target
    listed = "  ".join(f"{own} {share:5.2f}" for own, share in shares.items())
    judged = f"  (at most {target})  {verdict(met)}" if target else ""
    print(
        f"{job.step:<12}{name:<13}{times['command']:6.2f} s  peer {times['peer']:6.2f} s  {listed}{judged}", flush=True
    )
    return met


def chosen(among):
    return [name for name in among if name in sys.argv] or list(among)


if __name__ == "__main__":
    steps, names = chosen([job.step for job in JOBS]), chosen({name for job in JOBS for name in job.inputs})
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        results = [
            measure(job, name, Path(scratch), chosen(INTERFACES))
            for job in JOBS
            for name in job.inputs
            if job.step in steps and name in names
        ]
        os.chdir(Path(scratch).parent)
    sys.exit(not all(results))
