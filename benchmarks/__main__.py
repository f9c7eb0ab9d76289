"""Runs every benchmark, or those named, each in a process of its own."""

import subprocess
import sys

NAMES = [
    "em",
    "hierarchy",
    "commands",
    "forecasts",
    "quality",
    "flat",
    "neighbours",
    "texts",
    "views",
    "surveys",
    "baskets",
    "relevance",
]
NAMES += ["prediction", "preparation", "in_place", "growth"]

failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    failed += [name] * bool(subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode)
print(f"\nMissed a target: {', '.join(failed)}" if failed else "\nEvery target is met.")
sys.exit(bool(failed))
