"""Measure tauband beside its peers, and print the results as Markdown.

Each part is a module with `jobs(options)`, which names its measurements; each of those returns
the rows of a table. A result is saved as soon as it is known, so one can be repeated alone.
"""

import argparse
import hashlib
import json
import os
import platform
import re
import sys
import time
import traceback
from importlib import import_module, metadata
from pathlib import Path

from measure import HERE

import tauband as tb

PARTS = ["forecasts", "kinds", "scores", "networks", "scaling", "notebooks", "conventions"]


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add, names = parser.add_argument, lambda text: text.split(",")
    add("--part", type=names, default=PARTS, help=f"some of {','.join(PARTS)}")
    add("--only", type=names, default=[], help="some jobs, such as mlp,lightgbm")
    add("--history", type=Path, help="any history file (default: a year of Auckland)")
    add("--seeds", type=int, default=1, help="seeds for each trained peer and our TFT")
    add("--tiny", action="store_true", help="tiny inputs, to see that everything runs")
    add("--no-peers", dest="peers", action="store_false", help="measure tauband alone")
    add("--show", action="store_true", help="print the saved results and measure nothing")
    add("--out", type=Path, default=HERE / "results", help="where results are saved")
    options = parser.parse_args(arguments)
    if set(options.part) - set(PARTS) or options.seeds < 1:
        parser.error(f"choose parts from {','.join(PARTS)}, and at least one seed")
    return parser, options


def prepare(options):
    """Give each history a folder of its own, and the same three columns to every contender."""
    if options.history:
        history = tb.data.files.read_history(options.history)
    elif options.tiny:
        history = tb.data.load_auckland("2024-03-01", "2024-05-15", "45 Queen Street")
    else:
        history = tb.data.load_auckland("2023-11-01", "2024-11-01", keep_outages=True)
    history = history.select("series", "timestamp", "value")
    name = options.history.name if options.history else "auckland"
    digest = hashlib.sha256(history.write_csv().encode()).hexdigest()[:8]
    options.folder = options.out.resolve() / f"{'tiny-' * options.tiny}{name}-{digest}"
    options.folder.mkdir(parents=True, exist_ok=True)
    options.history = options.folder / "history.parquet"
    history.write_parquet(options.history)
    caveat = " This is a tiny run: its figures mean nothing." * options.tiny
    return f"History: {name}, {history['series'].n_unique()} series, {len(history):,} rows.{caveat}"


def machine():
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", listing.read_text()) if listing.exists() else None
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    wanted = re.findall(r"^[\w-]+", (HERE / "requirements.txt").read_text(), re.MULTILINE)
    found = {package.name.lower(): package.version for package in metadata.distributions()}
    versions = [f"{n} {found[n]}" for n in ["numpy", "polars", "torch", *wanted] if n in found]
    return (
        f"Hardware: {named[1] if named else platform.machine()}, {cores} cores, {memory:.0f} GiB, "
        f"{platform.system()}.\n\nPython {platform.python_version()}, {', '.join(versions)}."
    )


def cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else value


def markdown(rows):
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[cell(row.get(column, "")) for column in columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def run_part(part, jobs, options, failed):
    """Run the chosen jobs, and return a section made of every result saved for this part."""
    rows, kept = [], []
    for name, job in jobs.items():
        saved = options.folder / f"{part}-{name}.json"
        if not options.show and name in (options.only or jobs):
            saved.unlink(missing_ok=True)
            print(f"{time.strftime('%X')} {part}: {name}", file=sys.stderr, flush=True)
            try:
                saved.write_text(json.dumps(job()))
            except Exception:  # One broken contender must not cost the rest of a long run.
                traceback.print_exc()
                failed.append(name)
        elif saved.exists():
            kept.append(name)
        rows += json.loads(saved.read_text()) if saved.exists() else []
    if not rows:
        return f"## {part.title()}\n\nNo results.\n"
    module = import_module(part)
    rows = module.summarise(rows, options) if hasattr(module, "summarise") else rows
    note = f"\nFrom an earlier run: {', '.join(kept)}.\n" if kept else ""
    return f"## {part.title()}\n\n{module.__doc__.strip()}\n\n{markdown(rows)}\n{note}"


def main(arguments=None):
    parser, options = parse(arguments)
    try:
        sections = [f"{machine()}\n\n{prepare(options)}\n"]
    except (ValueError, OSError) as error:
        parser.error(str(error))
    plan = {part: import_module(part).jobs(options) for part in options.part}
    names = [name for jobs in plan.values() for name in jobs]
    if unknown := set(options.only) - set(names):
        parser.error(f"no job {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    print(sections[0], flush=True)
    failed = []
    for part, jobs in plan.items():
        if not options.only or set(options.only) & set(jobs):
            sections.append(run_part(part, jobs, options, failed))
            print(sections[-1], flush=True)
    (options.folder / "report.md").write_text("\n".join(sections), encoding="utf-8")
    print(f"Saved in {options.folder}", file=sys.stderr)
    return f"Failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
