PROFILE = full
IMAGES = paper
ONLY =
SCHEDULER =
MINUTES =
PYTHON := python$(shell cat .python-version)

# A misspelled PROFILE must not start a full run.
SETTINGS := PROFILE IMAGES ONLY SCHEDULER MINUTES PYTHON CONDENOISE_DATA CI
select_if_given = $(if $(filter command line,$(origin $(1))),$(1))
UNKNOWN := $(filter-out $(SETTINGS),$(foreach name,$(.VARIABLES),$(call select_if_given,$(name))))
ifneq ($(UNKNOWN),)
$(error Unknown setting $(UNKNOWN). The settings are $(SETTINGS))
endif

# Notebooks run in their own directories, so the path must be absolute.
ifneq ($(CONDENOISE_DATA),)
override CONDENOISE_DATA := $(if $(filter /%,$(CONDENOISE_DATA)),,$(CURDIR)/)$(CONDENOISE_DATA)
export CONDENOISE_DATA
endif

# An active conda environment made from environment.yml replaces .venv.
ifneq ($(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/lib/python3*/site-packages/condenoise-*)),)
BIN := $(CONDA_PREFIX)/bin
else
BIN := $(CURDIR)/.venv/bin
ENV := .venv/installed
endif
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/lib
# This environment's kernel takes precedence over any other named python3.
export JUPYTER_PATH := $(BIN)/../share/jupyter
RUN := "$(BIN)/python" -m

.PHONY: reproduce test lint test-units test-notebooks test-wheel docs lab priors bench clean

reproduce: $(ENV)
	$(RUN) study.reproduce --profile "$(PROFILE)" --images "$(IMAGES)" --only "$(ONLY)" --scheduler "$(SCHEDULER)"

test: lint test-units test-notebooks

lint: $(ENV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

test-units: $(ENV)
	OMP_NUM_THREADS=1 $(RUN) pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-notebooks: $(ENV)
	$(RUN) pytest --nbval --nbval-current-env --nbval-cell-timeout 300 notebooks

test-wheel:
	PYTHON="$(PYTHON)" .ci/wheel

# An incremental build would not repeat the warnings of unchanged pages.
docs: $(ENV)
	rm -rf build/docs
	$(RUN) sphinx --builder html --conf-dir docs --doctree-dir build/docs/doctrees --fail-on-warning --quiet . build/docs/html
	@echo "The site is build/docs/html/index.html"

lab: $(ENV)
	$(RUN) jupyterlab --notebook-dir . --LabApp.default_url=/lab/tree/notebooks/README.ipynb

priors: $(ENV)
	$(RUN) study.reproduce --only mcgsm/1_ --no-fallback-images
	$(RUN) study.priors
	$(RUN) training $(if $(MINUTES),--minutes "$(MINUTES)")

bench: $(ENV)
	$(RUN) pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(RUN) benchmarks $(ONLY)
	$(RUN) study.reproduce --only beyond/4 --no-fallback-images

clean:
	rm -rf build

.venv/installed: pyproject.toml constraints.txt .python-version
	@$(PYTHON) -V || { echo "Install Python $$(cat .python-version), the newest that TensorFlow supports, or set PYTHON to its path."; exit 1; }
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint constraints.txt --editable ".[study,test]"
	touch $@
