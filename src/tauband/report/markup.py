"""An audit as HTML: a card in a notebook, or one self-contained page."""

from base64 import b64encode
from html import escape
from itertools import starmap

from tauband.auditing import Audit
from tauband.gate import describe
from tauband.report.wording import (
    MARKS,
    MAX_ROWS,
    check_label,
    left_out,
    meaning,
    reasons_first,
    score_rows,
    subject,
    worst_first,
)

MAX_FOLDED = 2_000
MAX_CHARTED = 8
STYLE = """
.tb-audit{line-height:1.45;overflow-wrap:anywhere}
.tb-audit .pass{--c:#009e73}.tb-audit .fail{--c:#d55e00}.tb-audit .inconclusive{--c:#b98000}
.tb-audit .verdict{border-left:6px solid var(--c);border-radius:4px;padding:.7em 1em;
 margin:.9em 0 .5em;background:color-mix(in srgb,var(--c) 13%,transparent)}
.tb-audit .verdict strong{font-size:1.25em;letter-spacing:.03em;margin-right:.4em}
.tb-audit p.verdict{background:none;padding:.1em .8em;margin-top:1.6em}
.tb-audit p.verdict strong{font-size:1em}
.tb-audit .check{display:flex;flex-wrap:wrap;gap:0 .8em;padding:.35em .2em;
 border-bottom:1px solid #8883}
.tb-audit .check b{flex:0 0 8.5em}.tb-audit .check>span{flex:1 1 20em}
.tb-audit .check i{color:var(--c);font-style:normal;display:inline-block;width:1.3em}
.tb-audit .note{opacity:.8;font-size:.9em;margin:.5em 0}.tb-audit .scroll{overflow-x:auto}
.tb-audit table{border-collapse:collapse;margin:.8em 0;width:100%;font-size:.9em;
 table-layout:auto;font-variant-numeric:tabular-nums}
.tb-audit :is(td,th){padding:.3em .5em;text-align:right;white-space:nowrap;
 border-bottom:1px solid #8883}
.tb-audit :is(td,th):first-child{text-align:left}
.tb-audit details{margin:.5em 0!important}.tb-audit summary{cursor:pointer;padding:.35em .2em}
"""
PAGE_STYLE = """
body{font-family:system-ui,sans-serif;color:#22262b;background:#fff;max-width:62em;
 margin:2em auto;padding:0 1em}h1{margin-bottom:.1em}h2{margin:1.8em 0 .3em}
.charts{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(24em,100%),1fr));gap:1.5em}
figure{margin:0;break-inside:avoid}img{width:100%}figcaption{font-size:.9em;color:#555}
"""


def card(audit: Audit) -> str:
    """The same summary as HTML, for a notebook."""
    # The two extra classes stop MathJax from reading a "$" in a name as mathematics.
    opening = f'<div class="tb-audit tex2jax_ignore mathjax_ignore"><style>{STYLE}</style>'
    return f"{opening}{_findings(audit, fold=True)}{_table(audit, MAX_ROWS)}</div>"


def page(audit: Audit) -> str:
    """A whole page with charts, fit to attach to a review. It loads nothing and runs no script."""
    from tauband.report.figures import figures  # Only a page needs Matplotlib, which is slow.

    body = [
        _findings(audit, fold=len(audit.candidates) > 1),
        "<h2>Scores</h2>",
        _table(audit, MAX_ROWS),
    ]
    if len(audit.groups) > MAX_ROWS:
        body.append(f"<details><summary>More groups</summary>{_table(audit, MAX_FOLDED)}</details>")
    for one in worst_first(audit)[:MAX_CHARTED]:
        title = f"Charts for {describe(one.about)}" if one.about else "Charts"
        body.append(f'<h2>{escape(title)}</h2><div class="charts">')
        if "timestamp" not in one.table.columns:
            body.append(_note("The forecasts have no timestamps, so there is no fan chart."))
        body += [*starmap(_figure, figures(one, audit.coverage)), "</div>"]
    if len(audit.candidates) > MAX_CHARTED:
        body.append(_note(f"Only the first {MAX_CHARTED} of {len(audit.candidates)} are charted."))
    rules = (
        f"The interval is the central {100 * audit.coverage:g}%, and an outcome on a bound is "
        "inside it. Error bars resample whole days. They are 95% bars, widened in the checks and "
        "charts by group so that they hold for all the groups at once. A point is 0.01 of a share. "
        "A thick pale bar spans the outcomes that tie with a quantile: it need only reach the line."
    )
    body += ["<h2>How to read this</h2>", _note(rules)]
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>Release audit: {audit.verdict}</title><style>{STYLE}{PAGE_STYLE}</style></head>"
        f'<body class="tb-audit"><h1>Release audit</h1>{"".join(body)}</body></html>'
    )


def _note(words: str) -> str:
    return f'<p class="note">{escape(words)}</p>'


def _banner(verdict: str, words: str, tag: str = "div") -> str:
    inside = f"<strong>{verdict.upper()}</strong> {escape(words)}"
    return f'<{tag} class="verdict {verdict}">{inside}</{tag}>'


def _findings(audit: Audit, fold: bool) -> str:
    parts = [_banner(audit.verdict, meaning(audit))]
    for one in worst_first(audit):
        parts.append(_banner(one.verdict, subject(one), "p") if one.about else _note(subject(one)))
        folded = ""
        for check in reasons_first(one):
            row = (
                f'<div class="check {check.status}"><b><i title="{check.status}">'
                f"{MARKS[check.status]}</i>{escape(check_label(check))}</b>"
                f"<span>{escape(check.message)}</span></div>"
            )
            if fold and check.status == "pass" and check.name not in ("baseline", "evidence"):
                folded += row
            else:
                parts.append(row)
        if folded:
            parts.append(f"<details><summary>Other checks that passed</summary>{folded}</details>")
        parts += map(_note, one.notes)
    return "".join(parts)


def _table(audit: Audit, most: int) -> str:
    rows = "".join(
        f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
        for index, row in enumerate(score_rows(audit, most))
        for tag in ["td" if index else "th"]
    )
    notes = "".join(map(_note, left_out(audit.groups, most)))
    return f'<div class="scroll"><table>{rows}</table></div>{notes}'


def _figure(svg: bytes, caption: str) -> str:
    source, words = f"data:image/svg+xml;base64,{b64encode(svg).decode()}", escape(caption)
    return f'<figure><img src="{source}" alt="{words}"><figcaption>{words}</figcaption></figure>'
