"""Fits the default method's judge again, and writes it into the package.

Usage: python -m benchmarks.judge FOLDER. The folder keeps the measured tables, so empty it after changing a candidate
or a measure. It also gets a judge for each collection of public tables, fitted without it, for `benchmarks.quality`.
"""

import json
import sys
from pathlib import Path

import numpy as np

import umbel.methods.auto
from benchmarks.judge.examples import COLLECTIONS, HELD_OUT, examples
from benchmarks.judge.training import fit_judge

GENERATED, NETWORKS = 7000, 4


def write(judge, path):
    def rounded(array):
        return np.asarray(array, float).round(4).tolist()

    stored = {"names": judge.names, "centres": rounded(judge.centres), "spreads": rounded(judge.spreads)}
    stored["networks"] = [[rounded(matrix) for matrix in network] for network in judge.networks]
    path.write_text(json.dumps(stored, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    every = examples(folder := Path(sys.argv[1]), GENERATED)
    write(fit_judge(every, COLLECTIONS, NETWORKS), Path(umbel.methods.auto.__file__).with_name("judge.json"))
    for name, is_left_out in HELD_OUT.items():
        write(fit_judge([own for own in every if not is_left_out(own)], COLLECTIONS, NETWORKS), folder / f"{name}.json")
