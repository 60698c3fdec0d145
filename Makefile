# `make` runs the demo and `make test` the tests. Both create .venv first if need be.
# Pass settings as in: make CONFIG="preset=small source=my_shapes"
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test lint lock

run: .venv/ready
	.venv/bin/snakemake --cores all --quiet rules $(if $(CONFIG),--config $(CONFIG))

test: .venv/ready
	.venv/bin/pytest --numprocesses 2 --dist loadfile

lint: .venv/ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/snakefmt --check Snakefile workflow
	.venv/bin/lint-imports

.venv/ready: envs/lock.txt pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --requirement envs/lock.txt
	.venv/bin/pip install --quiet --no-deps --editable .
	touch $@

# Writes the lock from .venv. torch brings its own GPU libraries and its own version of Triton.
lock:
	.venv/bin/pip freeze --exclude-editable | sed -E 's/\+cpu$$//' \
	    | grep -viE '^(nvidia|cuda|triton|open3d)' > envs/lock.txt
	echo 'triton; sys_platform == "linux"' >> envs/lock.txt
