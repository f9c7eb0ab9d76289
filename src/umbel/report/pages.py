"""Results as HTML: one file that works offline. Jinja escapes every value."""

import html
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from umbel.core import wording
from umbel.core.errors import counted, listing, shorten
from umbel.core.families import FAMILIES
from umbel.report.colours import COLOURS, colour
from umbel.report.summary import Exhibits, MixtureSummary, RowSample, Scatter, Summary
from umbel.steps.cluster.summary import FlatSummary, Reachability
from umbel.steps.compare.summary import INDICES, ComparisonSummary
from umbel.steps.profile.summary import ProfileSummary
from umbel.steps.regions.summary import Explorer, TreeSummary
from umbel.steps.texts.summary import Dendrogram, TextSummary
from umbel.steps.views.summary import ViewSummary


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader("umbel.report"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"number": wording.number, "amount": wording.amount, "percent": wording.percent}
    templates.filters |= {
        "counted": counted,
        "listing": listing,
        "shorten": shorten,
        "colour": colour,
        "first_value": lambda mapping: next(iter(mapping.values())),
        "thousands": "{:,}".format,
    }
    templates.globals |= {"families": FAMILIES, "version": version("umbel")}
    # Bokeh defines each object where it first appears, so the keys must keep their order.
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": vars}
    return templates


def mixture_page(summary: MixtureSummary, exhibits: Exhibits) -> str:
    from umbel.report import plots

    drawn = {f"scatter-{place}": plots.scatter(one) for place, one in enumerate(exhibits.scatters)}
    drawn["criterion"] = plots.criterion_curves(summary.evidence)
    return _clustering_page("mixture.html", summary, exhibits.rows, exhibits=exhibits, plots=drawn)


def tree_page(summary: TreeSummary, explorer: Explorer, rows: RowSample) -> str:
    from umbel.steps.regions import plots as tree_plots

    noun = "Region" if summary.tree.neighbours else "Cluster"
    return _clustering_page(
        "tree.html", summary, rows, explorer=explorer, plots=tree_plots.plots(summary, explorer), noun=noun
    )


def texts_page(summary: TextSummary, tree: Dendrogram, rows: RowSample) -> str:
    from umbel.report import plots

    drawn = plots.scores_of_k(summary.scores, "score", summary.k)
    return _clustering_page("texts.html", summary, rows, tree=tree, plots=drawn, noun="Topic")


def views_page(summary: ViewSummary, shared: Scatter, rows: RowSample) -> str:
    from umbel.report import plots

    return _clustering_page("views.html", summary, rows, plots={"shared": plots.scatter(shared)})


def flat_page(summary: FlatSummary, scatters: list[Scatter], bars: Reachability | None, rows: RowSample) -> str:
    from umbel.report import plots

    drawn = {f"scatter-{place}": plots.scatter(one) for place, one in enumerate(scatters)}
    drawn |= plots.scores_of_k(summary.scores, "eigengap" if summary.method == "spectral" else "silhouette", summary.k)
    drawn |= {"reachability": plots.reachability(bars)} if bars else {}
    return _clustering_page("flat.html", summary, rows, scatters=scatters, plots=drawn)


def comparison_page(summary: ComparisonSummary, scatters: dict[str, Scatter]) -> str:
    from umbel.report import plots

    drawn = {f"scatter-{place}": plots.scatter(one, 300) for place, one in enumerate(scatters.values())}
    return render(
        "comparison.html", summary=summary, scatters=scatters, plots=drawn, bokeh=plots.script(), indices=INDICES
    )


def _clustering_page(name: str, summary: Summary, rows: RowSample | None, **own: object) -> str:
    from umbel.report import plots

    listed = rows and vars(rows) | {"colours": [colour(cluster + 1) for cluster in range(COLOURS)]}
    return render(name, summary=summary, rows=listed, bokeh=plots.script(), **own)


def profile_page(summary: ProfileSummary) -> str:
    return render("profile.html", summary=summary)


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


def framed(page: str) -> str:
    """A whole page, set in a notebook."""
    style = "width: 100%; height: 640px; border: 0"
    return f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(page)}" style="{style}"></iframe>'


def cluster_card(summary: Summary) -> str:
    """The short view for a notebook. It has no script, so it also shows where the notebook is only read."""
    return render("card.html", summary=summary)
