PYTHON ?= python3
PORT := 8000
VENV := .venv
PEERS := .venv-bench

# An active conda environment made from environment.yml is used as it is. Otherwise, .venv/.
ifneq ($(and $(wildcard $(CONDA_PREFIX)/bin/tauband),$(wildcard $(CONDA_PREFIX)/conda-meta),$(wildcard $(CONDA_PREFIX)/bin/jupyter-book)),)
BIN := $(CONDA_PREFIX)/bin
INSTALLED :=
else
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
endif

# Chapters run side by side, which is faster than sharing the cores within each.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 POLARS_MAX_THREADS=1
CPU_TORCH = $(shell grep '^torch==' constraints.txt)+cpu
PACKAGE := $(shell find src -name '*.npz' -o -name '*.py' ! -name 'chapter*.py')

.PHONY: help setup book serve test lab refresh bench pretrain clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-8s %s\n", $$1, $$2}' Makefile

setup: $(INSTALLED) ## Install everything into .venv/ (the other targets do this themselves)

book: book/_build/.package ## Build the site; open book/_build/html/index.html
	$(ONE_THREAD) "$(BIN)/python" tools/chapters.py execute
	@"$(BIN)/python" tools/browser_python.py
	@# After a failure Sphinx must read every page again, or it would forget its warnings.
	"$(BIN)/jupyter-book" build . --config book/_config.yml --toc book/_toc.yml \
		--path-output book --warningiserror --keep-going --quiet \
		|| { rm -rf book/_build/.doctrees; exit 1; }

serve: book ## Build the site and serve it, so that pages can check exercises (PORT=8000)
	@"$(BIN)/python" tools/serve.py $(PORT)

test: $(INSTALLED) ## Check style and types, and run every test, example and notebook
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	$(ONE_THREAD) "$(BIN)/pytest" -q -rfEs -n auto --maxprocesses 4 --dist loadfile \
		--nbval --nbval-current-env notebooks src tests

lab: $(INSTALLED) ## Open your own copies of the chapters, in work/, in JupyterLab
	"$(BIN)/python" tools/workspace.py
	JUPYTER_CONFIG_PATH=tools/jupyter "$(BIN)/jupyter-lab" --LabApp.default_url=/lab/tree/work \
		$(if $(filter 0,$(shell id -u)),--allow-root) $(ARGS)

refresh: book/_build/.package ## Rewrite each .ipynb from its .md (one alone: CHAPTER=02)
	$(ONE_THREAD) "$(BIN)/python" tools/chapters.py refresh $(CHAPTER)

bench: $(PEERS)/.peers ## Measure tauband beside its peers (PART=, ONLY=, HISTORY=, ARGS=--help)
	$(PEERS)/bin/python benchmarks/run.py $(if $(PART),--part "$(PART)") $(if $(ONLY),--only "$(ONLY)") \
		$(if $(HISTORY),--history "$(HISTORY)") $(ARGS)

pretrain: $(INSTALLED) ## Rebuild the default model's weights from simulated series (under an hour)
	@# The twins train side by side, on a core each.
	printf '0\n1\n' | PYTHONPATH=tools xargs -n 1 -P 2 "$(BIN)/python" -m pretraining $(ARGS)

clean: ## Remove the site and the caches; keep .venv/ and your answers in work/
	rm -rf book/_build .mypy_cache .pyodide_cache .pytest_cache .ruff_cache

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { echo \
		"Python 3.11 or later is needed. Name one, as in: make setup PYTHON=python3.11"; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
ifeq ($(shell uname),Linux)
	@# On Linux the plain torch brings gigabytes of CUDA. A local CPU wheel is used if pip has one.
	$(BIN)/python -m pip install -q --no-deps --no-index $(CPU_TORCH) 2>/dev/null || \
		$(BIN)/python -m pip install --no-deps --index-url https://download.pytorch.org/whl/cpu $(CPU_TORCH)
endif
	$(BIN)/python -m pip install -q -c constraints.txt -e '.[book]'
	touch $@

# The peers get a second environment, made like the first, as they need other versions of pandas.
$(PEERS)/.peers: benchmarks/requirements.txt constraints.txt
	$(MAKE) setup VENV=$(PEERS) CONDA_PREFIX=
	$(PEERS)/bin/python -m pip install -q -r benchmarks/requirements.txt
	touch $@

# Cached outputs are keyed on a chapter's own code, so a change to the package discards them all.
book/_build/.package: $(INSTALLED) $(PACKAGE)
	rm -rf book/_build
	mkdir -p book/_build
	touch $@
