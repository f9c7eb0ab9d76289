"""A step for each built-in flat method, with only the options that apply to it."""

from umbel.steps.cluster import cluster
from umbel.steps.cluster.methods import METHODS
from umbel.steps.cluster.options import METHOD_OPTIONS

for _name, _method in METHODS.built_in.items():
    if _method.kind == "flat":
        _unused = [option for option in METHOD_OPTIONS if option not in _method.options]
        _step = cluster.narrowed(_name.replace("-", "_"), __name__, _method.title, _unused, method=_name)
        _step.group = "Clustering methods"
        globals()[_step.name] = _step
