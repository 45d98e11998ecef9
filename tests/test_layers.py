"""The package's architecture: four layers, their sizes, and a core that needs only NumPy."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import tauband
from chapters import ROOT

PACKAGE = Path(tauband.__file__).parent
LAYERS = [
    "levels scores crossing calibration validate checks lazy",
    "table data nn forecasters",
    "backtesting evaluation error_bars auditing gate staffing",
    "plots report notebook exercises cli text_table __init__ __main__",
]
LAYER = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
FILES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
DOTTED = re.compile(r"\.*\w+(\.\w+)*")


def part(file):
    return file.parts[0].removesuffix(".py")


def imported(source, package):
    """The full name of everything that some code in `package` imports, however it is spelt."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call):  # such as import_module("tauband.cli"), under any name
            for argument in [*node.args, *(keyword.value for keyword in node.keywords)]:
                text = argument.value if isinstance(argument, ast.Constant) else None
                if isinstance(text, str) and DOTTED.fullmatch(text) and "." in text:
                    yield resolve_name(text, package) if text[:3] != "..." else ""
            if "import" in ast.unparse(node.func) and node.args:
                yield from re.findall(r"^f?'(tauband)\.?[{']", ast.unparse(node.args[0]))


def highest_layer(source, package):
    """The package as a whole, and any name that it gathers, counts as the top layer."""
    names = [f"{name}.".split(".") for name in imported(source, package)]
    own = [name[1] for name in names if name[0] == "tauband"]
    return max((LAYER.get(name, LAYER["__init__"]) for name in own), default=0)


@pytest.mark.parametrize("file", FILES, ids=str)
def test_a_layer_imports_only_from_itself_and_below(file):
    source = (PACKAGE / file).read_text(encoding="utf-8")
    assert highest_layer(source, ".".join(["tauband", *file.parts[:-1]])) <= LAYER[part(file)]


@pytest.mark.parametrize(
    "source",
    [
        "import tauband.cli",
        "import os, tauband.cli.commands as commands",
        "import tauband as tb",
        "from tauband import levels, cli",
        "from tauband import backtest",
        "from tauband import *",
        "from tauband.cli import main",
        "from .. import cli",
        "from ..cli.commands import main",
        "def later():\n    import tauband.cli",
        "importlib.import_module('tauband.cli')",
        "load(name='..cli', package=__package__)",
        "import_module(f'tauband.{name}')",
        "__import__('tauband').cli",
    ],
)
def test_every_spelling_of_an_import_is_seen(source):
    assert highest_layer(source, "tauband.validate") == LAYER["cli"]


def lines(files):
    return sum(len((PACKAGE / file).read_text(encoding="utf-8").splitlines()) for file in files)


def test_the_core_stays_small():
    assert lines(file for file in FILES if LAYER[part(file)] == 0) < 1400


def test_the_package_grows_no_larger():
    assert lines(file for file in FILES if part(file) != "exercises") < 12_100


def fresh_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_core_and_the_checkers_shared_parts_need_only_numpy():
    fresh_python("""
import sys

class OnlyNumPy:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in {"tauband", "numpy", *sys.stdlib_module_names}:
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, OnlyNumPy())
import tauband as tb

assert "numpy" not in sys.modules
assert tb.validate.check_loss(tb.mean_pinball).passed
assert tb.conformal_margin(range(9), 0.8) == 7
assert tb.audit_crossing([[2, 1]], [0.1, 0.9]).crossed == 1
assert callable(tb.exercises.checker) and "backtest" in dir(tb)
try:
    tb.backtest
except ModuleNotFoundError:
    pass
else:
    raise AssertionError("Polars was not blocked")
""")


def test_the_table_functions_load_neither_torch_nor_matplotlib():
    fresh_python(
        "import sys, tauband as tb; tb.backtest, tb.audit, tb.forecasters.Seasonal; "
        "assert not {'torch', 'matplotlib', 'pandas'} & {*sys.modules}"
    )


def test_every_documented_path_works_without_an_earlier_import():
    page = (ROOT / "book/api.md").read_text(encoding="utf-8")
    paths = re.findall(r"\.\. auto\w+:: (tauband[\w.]+)", page)
    assert "tauband.forecasters.mlp.MLPForecaster" in paths
    # Each path starts from nothing, so that it cannot lean on what an earlier one loaded.
    fresh_python(f"""
import sys
for path in {sorted({path.rpartition(".")[0]: path for path in paths}.values())}:
    for name in [name for name in sys.modules if name.startswith("tauband")]:
        del sys.modules[name]
    import tauband
    eval(path)
""")


def test_an_editor_is_told_of_every_name_that_loads_late():
    tree = ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8"))
    told = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias)}
    assert set(tauband.__all__) <= told & set(dir(tauband))
    assert all(hasattr(tauband, name) for name in tauband.__all__)
    assert not hasattr(tauband, "no_such_name")
