PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
# A release whose CPU build is installed where there is no GPU. Any torch from 2.11 works.
CPU_TORCH := torch==2.13.0+cpu
CPU_INDEX := https://download.pytorch.org/whl/cpu
KENLM_VERSION := 0.3.0
KENLM_SOURCE := $(VENV)/kenlm-$(KENLM_VERSION)

.PHONY: install kenlm demo test lint reference

install: $(VENV)/installed

demo: install
	$(BIN)/wikirescore demo

reference: install
	$(BIN)/python -m wikirescore.reference > docs/reference.md

# Threads that spin while they wait would starve the other test process.
test: $(VENV)/installed-dev
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# On Linux, PyPI's torch brings several GB of CUDA, and package metadata cannot ask for less.
$(VENV)/installed: setup.cfg
	$(PYTHON) -m venv $(VENV)
	if [ "$$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then \
		$(PIP) --no-deps --no-index '$(CPU_TORCH)' 2>/dev/null || \
		$(PIP) --no-deps --index-url $(CPU_INDEX) '$(CPU_TORCH)'; \
	fi
	$(PIP) --editable .
	$(MAKE) kenlm || echo "kenlm did not compile; all but n-gram scoring works"
	touch $@

# From Python 3.13 the extra is empty: kenlm compiles only once Cython has written its C++ again.
kenlm:
	$(PIP) --editable '.[kenlm]'
	$(BIN)/python -c 'import kenlm' 2>/dev/null || { \
		$(PIP) cython && \
		$(BIN)/python -m pip download --quiet --no-deps --dest $(VENV) kenlm==$(KENLM_VERSION) && \
		tar xf $(KENLM_SOURCE).tar.gz -C $(VENV) && \
		$(BIN)/cython -3 --cplus $(KENLM_SOURCE)/python/kenlm.pyx && \
		$(PIP) $(KENLM_SOURCE); \
	}

$(VENV)/installed-dev: $(VENV)/installed
	$(PIP) --editable '.[dev,hf,cluster,reasoning]'
	touch $@
