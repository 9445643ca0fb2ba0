PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: serve demo install test quick lint gpu-check

# The slim install comes first, and then says whether the settings or a GPU call for more.
serve: .venv/.slim
	@$(MAKE) --silent .venv/.$$($(BIN)/python -m tactful.process.needed_extra $(ARGS))
	$(BIN)/tactful serve $(ARGS)

demo: .venv/.slim
	$(BIN)/tactful demo $(ARGS)

install: .venv/.dev

# The test processes share the cores, so idle threads of torch and NumPy must not spin.
test: export OMP_WAIT_POLICY = PASSIVE
test: export OPENBLAS_NUM_THREADS = 1
test: .venv/.dev
	tests/get-servers
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

quick: .venv/.dev
	$(BIN)/pytest -q tests/cleaning tests/bandit/test_posterior.py tests/bandit/test_laplace.py \
		tests/bandit/test_fading.py tests/store/test_senders.py -k 'not postgresql'

# This installs nothing, since it must run with no network: `make install` comes first.
gpu-check:
	$(BIN)/python -m tests.gpu_check $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Tactful needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.slim: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a minute or two."
	$(PIP) --editable '.[slim]'
	@touch $@

.venv/.server: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing torch too, which these settings or this machine's GPU call for."
	$(PIP) --editable '.[server]'
	@touch .venv/.slim $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[server,dev]'
	@touch .venv/.slim .venv/.server $@
