"""Settings that must be in force before the tests import anything."""

import gc
import os

# Each core has a worker, so a library's own threads would only spin while they wait for one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Thousands of collected tests would otherwise be searched for garbage again and again.
gc.set_threshold(200_000)
