"""Building blocks of one self-contained page. Plain strings are always escaped; blocks never twice."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from numbers import Integral, Real

from .. import __version__
from ..findings import Finding

_STYLE = """
body { font: 15px/1.5 system-ui, "Segoe UI", Helvetica, Arial, sans-serif; color: #1f2933; background: #f3f5f7;
  margin: 0; padding: 24px 16px }
main { max-width: 1000px; margin: auto }
h1 { font-size: 26px; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 18px; margin: 0 0 10px }
section { background: white; border: 1px solid #dde2e7; border-radius: 8px; padding: 18px 22px; margin: 16px 0 }
.quiet, figcaption, footer, dt { color: #5b6773; font-size: 13px }
figure { margin: 14px 0; text-align: center; break-inside: avoid }
img { max-width: 100% }
.scroll { overflow-x: auto }
table { border-collapse: collapse; margin: 10px 0; font-variant-numeric: tabular-nums }
th, td { padding: 4px 20px 4px 0; border-bottom: 1px solid #e4e7eb; text-align: left; vertical-align: top }
th { font-weight: 600; border-color: #9aa5b1 }
.number { text-align: right }
dl { display: flex; flex-wrap: wrap; gap: 12px 36px; margin: 10px 0 }
dd { margin: 0; font-size: 19px; font-weight: 600; overflow-wrap: anywhere }
.info, .warning, .failure { border-left: 4px solid; padding: 8px 14px; margin: 10px 0 }
.info { background: #e4eefa; border-color: #468cdc }
.warning { background: #fff6e0; border-color: #d98e04 }
.failure { background: #fbdfdc; border-color: #e13c32 }
@media print { body { background: white; padding: 0 } section { border: 0; padding: 0 } }
"""


class Html(str):
    """Markup made by this module."""


def _joined(parts: Iterable[str]) -> str:
    """Blocks as they are, plain strings as paragraphs, and nothing for an empty one."""
    return "\n".join(part if isinstance(part, Html) else paragraph(part) for part in parts if part)


def page(title: str, *parts: str, subtitle: str = "") -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f'<body><main><h1>{escape(title)}</h1><div class="quiet">{escape(subtitle)}</div>\n{_joined(parts)}\n'
        f"<footer>PosteriorShapeModel {__version__}. For research; not a medical device.</footer>"
        "</main></body></html>\n"
    )


def section(title: str, *parts: str) -> Html:
    return Html(f"<section><h2>{escape(title)}</h2>\n{_joined(parts)}\n</section>")


def paragraph(text: str) -> Html:
    return Html(f"<p>{escape(text)}</p>")


def strong(text: str) -> Html:
    return Html(f"<strong>{escape(text)}</strong>")


def folded(title: str, *parts: str) -> Html:
    return Html(f"<details><summary>{escape(title)}</summary>\n{_joined(parts)}\n</details>")


def warnings(texts: Iterable[str]) -> Html:
    return Html("".join(f'<p class="warning">{escape(text)}</p>' for text in texts))


def notes(findings: Iterable[Finding]) -> Html:
    """The gravest first, in the panel's colours."""
    ordered = sorted(findings, key=lambda finding: ("failure", "warning", "info").index(finding.severity))
    return Html("".join(f'<p class="{finding.severity}">{escape(finding.text)}</p>' for finding in ordered))


def figure(png: bytes, caption: str) -> Html:
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    return Html(
        f'<figure><img alt="{escape(caption)}" src="{source}"><figcaption>{escape(caption)}</figcaption></figure>'
    )


def facts(values: Mapping[str, object]) -> Html:
    """A row of headline figures, each under its name."""
    items = (f"<div><dt>{escape(name)}</dt><dd>{_shown(value)}</dd></div>" for name, value in values.items())
    return Html(f"<dl>{''.join(items)}</dl>")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    """Numbers are set right and rounded to two decimals; None and NaN show as a dash."""
    body = [list(row) for row in rows]
    kinds = [' class="number"' * any(isinstance(row[at], Real) for row in body) for at in range(len(header))]

    def line(tag: str, cells: Sequence[object]) -> str:
        marked = (f"<{tag}{kind}>{_shown(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f"<tr>{''.join(marked)}</tr>\n"

    head = line("th", header) if any(header) else ""
    return Html(f'<div class="scroll"><table>{head}{"".join(line("td", row) for row in body)}</table></div>')


def _shown(value: object) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{value:.2g}" if 0 < abs(float(value)) < 0.01 else f"{value:.2f}"
    return value if isinstance(value, Html) else escape(str(value))
