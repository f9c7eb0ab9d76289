"""Results as HTML: one file that works offline. Jinja escapes every value."""

import html
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from umbel.core import wording
from umbel.core.errors import counted, listing, shorten
from umbel.core.families import FAMILIES
from umbel.report.colours import colour
from umbel.report.profile_summary import ProfileSummary
from umbel.report.summary import Exhibits, Summary


@cache
def _templates() -> Environment:
    templates = Environment(loader=PackageLoader("umbel.report"), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"number": wording.number, "amount": wording.amount, "percent": wording.percent}
    templates.filters |= {
        "counted": counted,
        "listing": listing,
        "shorten": shorten,
        "colour": colour,
        "thousands": "{:,}".format,
    }
    templates.globals |= {"families": FAMILIES, "version": version("umbel")}
    # Bokeh defines each object where it first appears, so the keys must keep their order.
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def cluster_page(summary: Summary, exhibits: Exhibits) -> str:
    from umbel.report import plots

    drawn = {f"scatter-{place}": plots.scatter(one) for place, one in enumerate(exhibits.scatters)}
    drawn["criterion"] = plots.criterion_curves(summary.evidence)
    rows = vars(exhibits.rows) | {"colours": [colour(one.cluster) for one in summary.clusters]}
    template = _templates().get_template("cluster.html")
    return template.render(summary=summary, exhibits=exhibits, plots=drawn, rows=rows, bokeh=plots.script())


def profile_page(summary: ProfileSummary) -> str:
    return _templates().get_template("profile.html").render(summary=summary)


def framed(page: str) -> str:
    """A whole page, set in a notebook."""
    return f'<iframe sandbox srcdoc="{html.escape(page)}" style="width: 100%; height: 640px; border: 0"></iframe>'


def cluster_card(summary: Summary) -> str:
    """The short view for a notebook. It has no script, so it also shows where the notebook is only read."""
    return _templates().get_template("card.html").render(summary=summary)
