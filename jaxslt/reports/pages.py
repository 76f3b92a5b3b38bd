"""Renders a report as one HTML page that needs no other file, from `templates/page.html`."""

import base64
from collections.abc import Sequence

import jinja2

from jaxslt.reports.sections import Plot, ReportSection, SearchableTable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("jaxslt.reports"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
_TEMPLATES.tests["plot"] = lambda section: isinstance(section, Plot)
_TEMPLATES.tests["searchable"] = lambda section: isinstance(section, SearchableTable)


def page(title: str, preamble: Sequence[str], sections: Sequence[ReportSection]) -> str:
    """Return the page's HTML. `preamble` has the paragraphs under the title."""
    template = _TEMPLATES.get_template("page.html")
    return template.render(title=title, preamble=preamble, sections=sections)
