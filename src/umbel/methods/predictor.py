"""What the fitted classifiers and regressors have in common. Each is plain data, which model.json holds as it is."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from umbel.core.arrays import Bools
from umbel.methods.data import Data
from umbel.methods.explain.rules import Condition


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Predictor(FrozenModel):
    def has_no_evidence(self, data: Data) -> Bools:
        """For each row, whether it lacks all that the model goes by."""
        return data.is_blank()


def lacks_all(data: Data, conditions: list[Condition]) -> Bools:
    """Whether a row lacks every measurement that these test, or if they test none, every category."""
    columns = sorted({condition.column for condition in conditions})
    measurements = [column for column in columns if column < data.values.shape[1]]
    return np.asarray(np.isnan(data.cells()[:, measurements or columns]).all(axis=1) & bool(columns))
