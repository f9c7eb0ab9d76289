"""The stored trees against scikit-learn's own predictions."""

import numpy as np
import pytest
from scipy.special import softmax

import umbel
from umbel.methods.data import Data
from umbel.methods.training_set import TrainingSet
from umbel.methods.trees.boosting import boosted, plain_trees
from umbel.methods.trees.models import BoostedTrees


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("seed", range(3))
def test_the_plain_trees_predict_as_the_library_does(classes, seed):
    random = np.random.default_rng(seed)
    values, codes = random.normal(size=(600, 3)) * [1e-9, 1, 1e12], random.integers(-1, 4, (600, 2))
    values[random.random((600, 3)) < 0.1] = np.nan
    signal = np.nan_to_num(values / [1e-9, 1, 1e12], nan=2) @ [1, 1, 0.5] + (codes[:, 1] == 2) * 2
    labels = np.searchsorted(np.quantile(signal, np.linspace(0, 1, (classes or 2) + 1)[1:-1]), signal)
    data = Data(values, codes.astype(np.int32), (4, 4))
    training = TrainingSet.of_data(data, labels, random.uniform(0.5, 2, 600) if seed else None)
    model, inputs = boosted(training if classes else TrainingSet(**vars(training) | {"amounts": signal}), seed)
    scores = BoostedTrees(**plain_trees(model, inputs)).scores(data)
    if classes:
        proba = softmax(np.pad(scores, ((0, 0), (classes - scores.shape[1], 0))), axis=1)
        np.testing.assert_allclose(proba, model.predict_proba(inputs.points), atol=1e-4)
    else:
        np.testing.assert_allclose(scores[:, 0], model.predict(inputs.points), atol=1e-4)


@pytest.mark.parametrize(
    "damage",
    [{"others": [1, 0, 0]}, {"others": [3, 0, 0]}, {"roots": [3]}, {"columns": [0]}, {"others": [2, 0, 2]}],
)
def test_damaged_trees_are_refused_before_the_kernel_meets_them(damage):
    whole = {"starts": [0], "roots": [0], "columns": [0] * 3, "numbers": [0, 1, 2], "others": [2, 0, 0]}
    rows = Data.of_values(np.array([[-1.0], [1.0], [np.nan]]))
    assert BoostedTrees(**whole, blanks_meet=[0]).scores(rows).ravel().tolist() == [1, 2, 1]
    with pytest.raises(ValueError, match="its "):
        BoostedTrees(**whole | damage, blanks_meet=[])


def test_the_headline_has_the_majoritys_share(penguins):
    result = umbel.classify(penguins, target="species", method="boosted", folds=3)
    assert result.summary["accuracy"] > 0.95
    assert result.findings.answer.endswith("against 44.2% for always naming the commonest class.")
