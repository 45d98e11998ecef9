"""An audit as text, for a terminal."""

import textwrap

from tauband.auditing import Audit
from tauband.report.wording import (
    MARKS,
    MAX_ROWS,
    check_label,
    left_out,
    meaning,
    printable,
    reasons_first,
    score_rows,
    subject,
    worst_first,
)


def text(audit: Audit) -> str:
    """The summary for a terminal: the verdict, its reasons, then the scores.

    >>> import polars as pl
    >>> from tauband.auditing import audit
    >>> text(audit(pl.DataFrame({"observed": [4], "0.1": 9, "0.9": 8}))).splitlines()[0]
    'FAIL. Do not release. Reasons: crossing.'
    """
    lines = [f"{audit.verdict.upper()}. {meaning(audit)}"]
    for one in worst_first(audit):
        lines += ["", f"{one.verdict.upper()}: {subject(one)}"] if one.about else [""]
        for check in reasons_first(one):
            lines += _wrap(f"  {MARKS[check.status]} {check_label(check):<11} ", check.message)
        for note in one.notes:
            lines += _wrap(f"  - {'note':<11} ", note)
    rows = score_rows(audit, MAX_ROWS)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines.append("")
    for name, *cells in rows:
        lines.append("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    return "\n".join(map(printable, [*lines, *left_out(audit.groups, MAX_ROWS)]))


def _wrap(label: str, message: str) -> list[str]:
    return textwrap.wrap(message, 100, initial_indent=label, subsequent_indent=" " * 16)
