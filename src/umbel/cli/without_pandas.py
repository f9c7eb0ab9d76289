"""Keeps Arrow from loading pandas, which is a quarter of the time of a small command.

Arrow imports pandas on first use, only to recognise its objects, and none exists until someone else has imported it.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


def put_off_pandas() -> None:
    import pyarrow as pa

    if "pandas" not in sys.modules:
        sys.meta_path.insert(0, finder := _PandasFinder())
        pa.scalar(0)
        finder.hides = False


class _PandasFinder:
    """Hides pandas from Arrow's first look. When pandas is imported later, it tells Arrow."""

    hides = True

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "pandas":
            return None
        if self.hides:
            raise ModuleNotFoundError(name=name)
        others = (finder for finder in sys.meta_path if not isinstance(finder, _PandasFinder))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_tell(module: ModuleType) -> None:
                load(module)
                sys.modules["pyarrow"].array([0]).to_pandas()

            spec.loader.exec_module = load_and_tell  # type: ignore[method-assign]
        return spec
