from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture

import umbel
from umbel.columns.encoding import Input
from umbel.core.errors import UmbelError
from umbel.methods.auto.model import ClusterModel, Space
from umbel.methods.mixture.model import Mixture
from umbel.methods.screening.scales import Scale
from umbel.steps.mixture.model import MixtureModel
from umbel.workflow.dmsl import result_sections
from umbel.workflow.dmsl.exporting import dmsl_text
from umbel.workflow.dmsl.importing import import_dmsl
from umbel.workflow.dmsl.moments import of_components, of_rows
from umbel.workflow.file import load
from umbel.workflow.graph import Node, Workflow

OWN = "{urn:umbel:dmsl:1}"


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    mixing = np.array([[1, 0.6, 0], [0, 1, -0.4], [0, 0, 1]])
    values = np.vstack([random.normal(size=(300, 3)) @ mixing, random.normal(size=(200, 3)) + 12])
    return pd.DataFrame(values * [1, 1000, 0.01] + [5, 0, 1], columns=["z", "a", "m"])


@pytest.fixture(scope="module")
def fitted(rows):
    return umbel.cluster(rows, k=2, method="gaussian", family="full", columns=list(rows), quiet=True)


@pytest.fixture
def flow(tmp_path):
    nodes = {"data": Node("read", options={"source": "x.csv"}), "c": Node("cluster", {"source": "data"}, {"id": "no"})}
    return Workflow(nodes, tmp_path / "flow.toml")


def knowledge(flow, result):
    return ElementTree.fromstring(dmsl_text(flow, {"c": result})).find("Knowledge")


def figures(section):
    def table(parent, path):
        return [[float(value.text) for value in row.findall("Val")] for row in parent.findall(path)]

    info = section.find("Model/MixtureModelInfo")
    weights = [float(weight.text) for weight in info.findall("Weights/Weight")]
    variances = [table(one, "Dim") for one in info.findall("Variances/Variance")]
    return np.array(weights), np.array(table(info, "Means/Mean")), np.array(variances)


def caveats(section):
    return " ".join(one.text for one in section.iter(f"{OWN}Caveat"))


def imported(flow, text):
    (file := flow.path.with_suffix(".xml")).write_text(text, encoding="utf-8")
    return import_dmsl(file, flow.path)


def test_the_exact_elements_agree_with_scikit_learn(flow, rows, fitted):
    section = knowledge(flow, fitted)
    assert section.attrib == {"language": "XML", "name": "c", "type": "emmodel"}
    model = section.find("Model")
    assert [one.tag for one in model] == ["ModelSettings", "MixtureModelInfo"]
    assert model[0].attrib == {"primarykey": "no", "buildtable": "data"}
    assert [one.tag for one in model[1]] == ["Likelihood", "Iterations", "Weights", "Means", "Variances"]
    reference = GaussianMixture(2, reg_covar=0, random_state=0).fit(rows)
    order, (weights, means, variances) = np.argsort(-reference.weights_), figures(section)
    np.testing.assert_allclose(weights, reference.weights_[order], rtol=1e-6)
    np.testing.assert_allclose(means, reference.means_[order].T, rtol=1e-5)
    np.testing.assert_allclose(variances, reference.covariances_[order], rtol=1e-3)
    assert float(model[1].findtext("Likelihood")) == pytest.approx(reference.score(rows) * len(rows), rel=1e-5)
    assert means.T.tolist() == [one["means"] for one in fitted.summary["model"]["components"]]
    assert [one.get("name") for one in section.iter(f"{OWN}Dimension")] == ["z", "a", "m"]
    assert section.find(f"{OWN}Result").get("complete") == "true"


def test_the_fields_are_listed(flow, fitted):
    matrix = ElementTree.fromstring(dmsl_text(flow, {"c": fitted})).find("DataModel/DataMatrix")
    assert [one.get("name") for one in matrix.iter(f"{OWN}Field")] == ["z", "a", "m"]


def test_the_model_comes_back_whole(flow, fitted, tmp_path):
    written = imported(flow, dmsl_text(flow, {"c": fitted})).written
    fitted.save(tmp_path / "saved")
    assert load(flow.path) == flow
    assert written[1].read_text() == (tmp_path / "saved" / "model.json").read_text()


def test_edited_figures_win_over_the_exported_model(flow, rows, fitted):
    root = ElementTree.fromstring(dmsl_text(flow, {"c": fitted}))
    for group in (*root.iter("Mean"), *root.iter("Weights"), *root.iter("Variances")):
        group[:] = group[::-1]
    result = imported(flow, ElementTree.tostring(root, encoding="unicode"))
    assert "edited" in result.notes[0]
    assert (umbel.assign(result.written[1], rows).labels == 3 - fitted.labels).all()


def test_a_failure_stands_in_place_of_the_results(flow):
    error = UmbelError("No column 'a\0<b>'.")
    section = knowledge(flow, error)
    assert [one.tag for one in section.find("Model")] == ["ModelSettings", "Errors"]
    assert section.findtext("Model/Errors/Error") == "No column 'a_x0000_<b>'."
    assert "records a failure" in imported(flow, dmsl_text(flow, {"c": error})).notes[0]
    assert load(flow.path) == flow


def test_a_hierarchy_is_not_passed_off_as_em(flow, rows):
    flow.nodes["c"].options["method"] = "ward"
    text = dmsl_text(flow, {"c": umbel.cluster(rows, k=2, method="ward", quiet=True)})
    assert "EMClusterAnalysis" not in text
    assert "emmodel" not in text
    assert [one.get("size") for one in ElementTree.fromstring(text).iter(f"{OWN}Cluster")] == ["300", "200"]
    assert imported(flow, text).written == [flow.path]
    assert load(flow.path) == flow


def test_a_log_scale_is_stated_by_the_rows(flow):
    random = np.random.default_rng(1)
    logs = random.normal(size=(3000, 2)) * 0.5 + np.repeat([[0, 0], [3.5, 4]], [2000, 1000], axis=0)
    rows = pd.DataFrame(np.exp(logs), columns=["visits", "spend"]).assign(w=random.integers(1, 4, 3000))
    flow.nodes["c"].options["weight"] = "W"
    result = umbel.cluster(rows, k=2, family="full", weight="W", quiet=True)
    section = knowledge(flow, result)
    assert "log scale: visits, spend" in caveats(section)
    assert section.find(f"{OWN}Result").get("complete") == "false"
    _, means, variances = figures(section)
    for cluster, own in rows.groupby(result.labels - 1):
        values = own[["visits", "spend"]]
        np.testing.assert_allclose(means[:, cluster], np.average(values, axis=0, weights=own["w"]))
        np.testing.assert_allclose(variances[cluster], np.cov(values.T, fweights=own["w"], bias=True))


def test_principal_axes_are_stated_in_the_columns(flow):
    rows = pd.DataFrame(np.random.default_rng(3).normal(size=(60, 40)) + np.repeat([[0], [5]], [35, 25], axis=0))
    result = umbel.cluster(rows.add_prefix("c"), k=2, family="diag", quiet=True)
    section = knowledge(flow, result)
    assert "principal axes" in caveats(section)
    assert section.findtext(".//Likelihood") == ""
    np.testing.assert_allclose(figures(section)[1].T, rows.groupby(result.labels).mean())


def test_blanks_are_left_out_of_the_rows_moments():
    values = np.array([[1, 2], [np.nan, 4], [5, 9], [3, np.nan], [100, 100]])
    means, covariances = of_rows(values, np.array([1, 1, 1, 1, 0]), np.ones(5), 1, True)
    np.testing.assert_allclose(means, [[3, 5]])
    np.testing.assert_allclose(np.diag(covariances[0]), np.nanvar(values[:4], axis=0))


def test_categories_have_no_mean_and_the_likelihood_is_withheld(flow, rows):
    rows = rows.assign(kind=np.repeat(["p", "q"], [300, 200]))
    section = knowledge(flow, umbel.cluster(rows, k=2, method="gaussian", columns=["kind", "z"], quiet=True))
    assert figures(section)[1].shape == (1, 2)
    assert section.findtext(".//Likelihood") == ""
    assert "have no Mean: kind" in caveats(section)


def test_a_wide_table_has_no_variances_rather_than_half_of_them(flow, fitted, monkeypatch):
    monkeypatch.setattr(result_sections, "MAX_COVARIANCE_CELLS", 10)
    section = knowledge(flow, fitted)
    assert [part.shape for part in figures(section)] == [(2,), (3, 2), (0,)]
    assert "Variances is empty" in caveats(section)
    assert len(imported(flow, dmsl_text(flow, {"c": fitted})).written) == 2


def test_joined_t_components_have_the_moments_of_rows_drawn_from_them():
    random, owners = np.random.default_rng(2), np.array([0, 1, 0])
    roots = random.normal(size=(3, 2, 2))
    parts = np.array([0.5, 0.3, 0.2]), random.normal(size=(3, 2)) * 2, roots @ roots.mT + 0.1 * np.eye(2)
    mixture, space = Mixture(*parts, np.empty((3, 0)), 12), Space((Scale(10, 2), Scale(-3, 50)))
    data, components = mixture.draw(400_000, (), random)
    model = MixtureModel([Input(name, "number") for name in "ab"], ClusterModel(space, mixture, owners))
    means, covariances = of_components(model, True)
    for cluster in range(2):
        own = data.values[owners[components] == cluster] * [2, 50] + [10, -3]
        units = own.std(axis=0)
        np.testing.assert_allclose(means[cluster] / units, own.mean(axis=0) / units, atol=0.01)
        np.testing.assert_allclose(covariances[cluster] / np.outer(units, units), np.corrcoef(own.T), atol=0.02)
