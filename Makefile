# Any Python 3 will do: it only installs uv, which finds or fetches the version in .python-version.
PYTHON ?= python3
UV := .uv/bin/uv
BIN := .venv/bin
PIN := --python $(shell cat .python-version)
WHEELS := --only-binary :all: --no-binary tamperlens
INSTALL := $(UV) pip install --quiet --python $(BIN)/python $(WHEELS) --constraints constraints.txt --editable

.PHONY: demo test lint install install-cuda upgrade

demo: .venv/.base
	$(BIN)/tamperlens demo

# One thread for each process. Tests start many interpreters, and each would compile torch anew without cached bytecode.
test: .venv/.dev
	PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Puts the command on the PATH, in an environment of its own. For extras: make install EXTRAS=train,cluster
install: $(UV)
	$(UV) tool install --quiet --compile-bytecode $(PIN) --reinstall-package tamperlens --constraints constraints.txt $(WITH) '.[$(EXTRAS)]'
	@echo "Installed $$($(UV) tool dir --bin)/tamperlens"

# The same for --device cuda. onnxruntime-gpu must take the place of onnxruntime, since both install the same files.
install-cuda: $(UV)
	echo onnxruntime > .uv/excludes.txt
	UV_EXCLUDE=.uv/excludes.txt $(MAKE) install WITH="--with 'onnxruntime-gpu[cuda,cudnn]' --with onnx"

# Moves every library to its latest release.
upgrade: $(UV)
	$(UV) pip compile --quiet $(PIN) --upgrade --universal --all-extras --no-annotate \
		--custom-compile-command 'make upgrade' pyproject.toml --output-file constraints.txt

# From another folder, since in this one pyenv would insist on the version that may still be missing.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet --disable-pip-version-check uv

.venv/.python: .python-version | $(UV)
	$(UV) venv --quiet --allow-existing $(PIN)
	@touch $@

.venv/.base: pyproject.toml constraints.txt .venv/.python
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt .venv/.python
	$(INSTALL) '.[train,cluster,dev]'
	@touch $@ .venv/.base
