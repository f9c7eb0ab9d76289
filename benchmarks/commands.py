"""Whole jobs, from reading to writing, as shares of the time of the script that each replaces.

A command and a workflow are new processes, and so is their peer. In Python and on the canvas the process has already
done the job on its smallest input, and so has the peer's. Words choose jobs, inputs or interfaces.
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

PEER_OF = {"command": "peer", "workflow": "peer", "python": "warm peer", "canvas": "warm peer"}
# statsforecast needs an older pandas, so it may have a Python of its own.
FORECAST_PYTHON = os.environ.get("STATSFORECAST_PYTHON", sys.executable)
SECONDS_FOR_REPEATS, MOST_REPEATS = 1.5, 3
TWICE = """
import sys, time
for script in sys.argv[1:]:
    start = time.perf_counter()
    exec(script)
print(time.perf_counter() - start)
"""
# What the Run button does.
CANVAS = """
import shutil, time
from pathlib import Path
from umbel.app.project import Project
from umbel.app.validation import validate
from umbel.app.worker_client import WorkerClient
from umbel.workflow.api import open_workflow

client = WorkerClient(project := Project(Path.cwd()))
for workflow in map(open_workflow, ("first.toml", "flow.toml")):
    names = list(workflow.nodes)
    shutil.rmtree(".umbel-cache", ignore_errors=True)
    shutil.rmtree("flow", ignore_errors=True)
    start = time.perf_counter()
    client.outputs.clear()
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


def least_in_turn(timers, has_target):
    """The command and its peer are repeated if they are short, or if there is a target."""
    times = {name: [timer()] for name, timer in timers.items()}
    for name in ("command", "peer") * (MOST_REPEATS - 1):
        if name in times and sum(times[name]) < SECONDS_FOR_REPEATS * (10 if has_target else 1):
            times[name].append(timers[name]())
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


def inputs_of(job, source):
    return [*["fitted/model.json"] * bool(job.model), *[source.name] * (1 + (job.step == "join"))]


def timers_for(job, sources, interfaces):
    """`sources` are the job's smallest input, and the one to time."""
    if job.model:
        umbel.cluster(sources[0], **job.model, out="fitted", quiet=True)
    ending = ".csv" if registry().steps[job.step].gives in (TABLE, ASSIGNMENT) else ""
    out, (first, inputs) = f"{job.step}-out{ending}", (inputs_of(job, source) for source in sources)
    flags = [
        word
        for name, value in job.options.items()
        for item in (value if isinstance(value, list) else [value])
        for word in ("-k" if name == "k" else f"--{name.replace('_', '-')}", item)
    ]
    calls = [
        f"import umbel; umbel.{job.step}(*{own}, **{job.options}, quiet=True).save({out!r})" for own in (first, inputs)
    ]
    scripts = [f"source, out = {source.name!r}, 'peer.csv'\n{job.script}" for source in sources]
    Path("first.toml").write_text(workflow_text(job, first, ending))
    Path("flow.toml").write_text(workflow_text(job, inputs, ending))
    for folder in ("flow", ".umbel-cache"):
        shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, "-m", "umbel"]
    peer_python = [FORECAST_PYTHON if job.step == "forecast" else sys.executable, "-W", "ignore"]
    timers = {
        "python": printed(sys.executable, "-c", TWICE, *calls),  # It goes first, so that no other has to compile.
        "command": whole(*command, job.step, *inputs, *flags, "--out", out, "--quiet"),
        "peer": whole(*peer_python, "-c", scripts[1]),
        "workflow": whole(*command, "run", "flow.toml", "--quiet"),
        "canvas": printed(sys.executable, "-c", CANVAS),
        "warm peer": printed(*peer_python, "-c", TWICE, *scripts),
    }
    needed = {*interfaces, *map(PEER_OF.get, interfaces)}
    return {name: timer for name, timer in timers.items() if name in needed}


def measure(job, name, folder, interfaces):
    sources, target = [input_file(own, folder) for own in (next(iter(job.inputs)), name)], job.inputs[name]
    times = least_in_turn(timers_for(job, sources, interfaces), target is not None)
    shares = {own: times[own] / times[PEER_OF[own]] for own in interfaces}
    listed = "  ".join(f"{own} {times[own]:6.2f} s {share:5.2f}" for own, share in shares.items())
    target = target if "command" in shares else None
    met = target is None or shares["command"] <= target
    print(f"{job.step:<12}{name:<13}{listed}{f'  (at most {target})  {verdict(met)}' if target else ''}", flush=True)
    return met


def chosen(among):
    return [name for name in among if name in sys.argv] or list(among)


if __name__ == "__main__":
    steps, names = chosen([job.step for job in JOBS]), chosen({name for job in JOBS for name in job.inputs})
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        results = [
            measure(job, name, Path(scratch), chosen(PEER_OF))
            for job in JOBS
            for name in job.inputs
            if job.step in steps and name in names
        ]
        os.chdir(Path(scratch).parent)
    sys.exit(not all(results))
