"""Each feature's job, and the script that an analyst would write for it with the fastest library that we know."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Job:
    step: str
    options: dict
    peer: str  # its name
    script: str  # It reads `source`, and writes `out`.
    inputs: dict  # the name of each file, and the most that the command's share of the peer's time should be
    model: dict = field(default_factory=dict)  # the options of a clustering that is fitted first


def in_duckdb(query):
    return f'import duckdb; duckdb.connect().sql(f"""COPY ({query}) TO \'{{out}}\'""")'.replace("ROWS", "'{source}'")


READ = "import pandas as pd; rows = pd.read_csv(source)\n"
NUMBERS = READ + "x = rows.filter(regex='^x|_mm$|_g$').fillna(0); x = (x - x.mean()) / x.std()\n"
WRITE = "\nrows.to_csv(out, index=False)"
X = [f"x{index}" for index in range(6)]
SIZES = dict.fromkeys(["small", "large"])
UP_TO_MEDIUM = dict.fromkeys(["small", "medium"])

MIXTURE = """
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits
x = rows.select_dtypes("number").dropna()
with threadpool_limits(1):
    rows.loc[x.index, "cluster"] = GaussianMixture(3 if len(x) < 400 else 5, random_state=0).fit_predict(x)"""
SUMMARIZE = "import duckdb; print(duckdb.connect().sql(f\"SUMMARIZE FROM '{source}'\").fetchall(), file=open(out, 'w'))"
PYFIM = """import fim
baskets = [line.rstrip().split(",") for line in open(source)]
rules = fim.fpgrowth(baskets, target="r", supp=0.2, conf=50, report="scl", mode="o")
open(out, "w").write("\\n".join(map(str, rules)))"""
AUTO_ETS = """import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import AutoETS
rows = pd.read_csv(source, parse_dates=["month"])
fit = StatsForecast([AutoETS(season_length=12)], "MS", n_jobs=-1)
fit.forecast(df=rows, h=horizon, level=[95], id_col="product", time_col="month", target_col="sales").to_csv(out)"""
SUPERVISED = """
from sklearn import ensemble, linear_model, model_selection, tree
x = pd.get_dummies(rows[{columns}])
models = [linear_model.{linear}(), tree.DecisionTree{kind}(max_depth=6), ensemble.HistGradientBoosting{kind}()]
best = max(models, key=lambda model: model_selection.cross_val_score(model, x, rows.{target}, cv=10).mean())
rows["predicted"] = best.fit(x, rows.{target}).predict(x)"""
OUTLIERS = "from sklearn.ensemble import IsolationForest; rows['score'] = IsolationForest().fit(x).score_samples(x)"
TREE_RULES = """from sklearn.tree import DecisionTreeClassifier, export_text
open(out, "w").write(export_text(DecisionTreeClassifier(max_depth=3).fit(x, rows.kind)))"""
WARD = """from sklearn.cluster import AgglomerativeClustering
from sklearn.neighbors import kneighbors_graph
graph = kneighbors_graph(rows[["lon", "lat"]], 6)
rows["cluster"] = AgglomerativeClustering(8, connectivity=graph).fit_predict(x)"""
TOPICS = """from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
vectors = TfidfVectorizer(sublinear_tf=True, stop_words="english", min_df=2).fit_transform(rows.text)
rows["cluster"] = KMeans(6).fit_predict(normalize(TruncatedSVD(100).fit_transform(vectors)))"""
SPECTRAL = """from sklearn.cluster import SpectralClustering
rows["cluster"] = SpectralClustering(4, affinity="nearest_neighbors", eigen_solver="lobpcg").fit_predict(x)"""
ASSIGN = """import pickle, os
from sklearn.mixture import GaussianMixture
x = rows.filter(regex="^x")
if not os.path.exists(stored := source + ".pickle"):
    pickle.dump(GaussianMixture(4).fit(x[:1000]), open(stored, "wb"))
shares = pickle.load(open(stored, "rb")).predict_proba(x)
rows["cluster"], rows["probability"] = shares.argmax(axis=1), shares.max(axis=1)"""
COMPARE = """from sklearn import metrics
scores = metrics.adjusted_rand_score(rows.kind, rows.other), metrics.silhouette_score(x[:20_000], rows.kind[:20_000])
pd.crosstab(rows.kind, rows.other).to_csv(out)"""
BINS = """from sklearn.tree import DecisionTreeClassifier
for name in x:
    rows[name] = DecisionTreeClassifier(max_leaf_nodes=8).fit(x[[name]], rows.kind).apply(x[[name]])"""
FEATURES = """from sklearn.feature_selection import mutual_info_classif
rows = rows[[*x.columns[mutual_info_classif(x, rows.kind).argsort()[-3:]], "kind"]]"""
PCA = "from sklearn.decomposition import PCA; rows[['pc1', 'pc2']] = PCA(2).fit_transform(x)"
SKLEARN, DUCKDB = "pandas and scikit-learn", "DuckDB"
Z_SCORES = ", ".join(f"({x} - avg({x}) OVER ()) / stddev({x}) OVER () AS {x}" for x in X)
DUMMIES = ", ".join(f"(kind = '{kind}')::INT AS kind_{kind}" for kind in "abcd")

JOBS = [
    Job(
        "cluster",
        {},
        "pandas and one scikit-learn mixture, told k",
        READ + MIXTURE + WRITE,
        {"penguins": 1, "million": 0.5, "million-long": 0.5, "wide": None, "many-texts": None},
    ),
    Job(
        "filter",
        {"where": "x0 > 0"},
        DUCKDB,
        in_duckdb("FROM ROWS WHERE x0 > 0"),
        {"small": None, "million": 1.5, "wide": None, "many-texts": None},
    ),
    Job("profile", {}, DUCKDB, SUMMARIZE, {"small": None, "million": 1, "wide": None, "many-texts": None}),
    Job(
        "baskets",
        {"min_support": 0.002, "min_confidence": 0.5},
        "PyFIM",
        PYFIM,
        {"few-baskets": None, "many-baskets": 1.5},
    ),
    Job("forecast", {}, "statsforecast's AutoETS", "horizon = 12\n" + AUTO_ETS, {"one-series": None, "series": 0.5}),
    Job("assign", {}, SKLEARN, READ + ASSIGN + WRITE, SIZES, model={"columns": X, "k": 4}),
    Job("regions", {"columns": X, "k": 8}, SKLEARN, NUMBERS + WARD + WRITE, UP_TO_MEDIUM),
    Job(
        "texts",
        {"text": "text", "embed": "none", "k": 6},
        SKLEARN,
        READ + TOPICS + WRITE,
        dict.fromkeys(["few-texts", "many-texts"]),
    ),
    Job("views", {"view": ["a=x0,x1,x2", "b=x3,x4,x5"], "k": 4}, SKLEARN, NUMBERS + SPECTRAL + WRITE, UP_TO_MEDIUM),
    Job("explain", {"target": "kind"}, SKLEARN, NUMBERS + TREE_RULES, SIZES),
    Job("compare", {"labels": ["kind", "other"], "columns": X}, SKLEARN, NUMBERS + COMPARE, SIZES),
    Job(
        "classify",
        {"target": "kind", "columns": [*X, "other"]},
        SKLEARN,
        READ
        + SUPERVISED.format(columns=[*X, "other"], linear="LogisticRegression", kind="Classifier", target="kind")
        + WRITE,
        UP_TO_MEDIUM,
    ),
    Job(
        "regress",
        {"target": "x0", "columns": [*X[1:], "kind"]},
        SKLEARN,
        READ + SUPERVISED.format(columns=[*X[1:], "kind"], linear="Ridge", kind="Regressor", target="x0") + WRITE,
        UP_TO_MEDIUM,
    ),
    Job("outliers", {"columns": X}, SKLEARN, NUMBERS + OUTLIERS + WRITE, SIZES),
    Job("discretise", {"target": "kind", "columns": X}, SKLEARN, NUMBERS + BINS + WRITE, SIZES),
    Job("features", {"target": "kind"}, SKLEARN, NUMBERS + FEATURES + WRITE, UP_TO_MEDIUM),
    Job("pca", {"columns": X, "components": 2}, SKLEARN, NUMBERS + PCA + WRITE, SIZES),
    Job("derive", {"columns": ["y=x0 + x1"]}, DUCKDB, in_duckdb("SELECT *, x0 + x1 AS y FROM ROWS"), SIZES),
    Job(
        "aggregate",
        {"by": "shop"},
        DUCKDB,
        in_duckdb("SELECT shop, count(*), avg(COLUMNS('^x')), sum(COLUMNS('^x')) FROM ROWS GROUP BY 1"),
        SIZES,
    ),
    Job("join", {"on": "id"}, DUCKDB, in_duckdb("FROM ROWS AS a LEFT JOIN ROWS AS b USING (id)"), SIZES),
    Job("deduplicate", {}, DUCKDB, in_duckdb("SELECT DISTINCT * FROM ROWS"), SIZES),
    Job("sample", {"share": 0.5}, DUCKDB, in_duckdb("FROM ROWS USING SAMPLE 50 PERCENT (bernoulli)"), SIZES),
    Job(
        "impute",
        {"columns": "income", "method": "median"},
        DUCKDB,
        in_duckdb("SELECT * REPLACE (coalesce(income, median(income) OVER ()) AS income) FROM ROWS"),
        SIZES,
    ),
    Job("scale", {"columns": X}, DUCKDB, in_duckdb(f"SELECT * REPLACE ({Z_SCORES}) FROM ROWS"), SIZES),
    Job("encode", {"columns": "kind"}, DUCKDB, in_duckdb(f"SELECT * EXCLUDE kind, {DUMMIES} FROM ROWS"), SIZES),
]
