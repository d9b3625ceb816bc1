PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The build that the recorded figures used. Python 3.15 has none, and takes the newest.
TORCH := 'torch==2.13.0; python_version < "3.15"'
EXTRAS := pretrained,search,tensorboard,wandb,ray

.PHONY: demo test lint slow cluster bench extras

demo: $(VENV)/installed
	$(BIN)/tailwise demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

slow: extras
	$(BIN)/pytest -q -m slow

cluster: extras
	$(BIN)/pytest -q -rs -m cluster

bench: extras
	$(BIN)/python -m benchmarks --data $(DATA) $(if $(QUICK),--quick)

extras: $(VENV)/installed-extras

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q $(TORCH) -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install -q $(TORCH) -e '.[dev]'
	touch $@

$(VENV)/installed-extras: $(VENV)/installed-dev
	$(BIN)/pip install -q $(TORCH) -e '.[$(EXTRAS)]'
	touch $@
