PYTHON ?= python3
TORCH ?= torch==2.13.0

.PHONY: demo test test-torch lint docs peers bench

# Each set of tools has a virtual environment of its own, made on first use.
.venv/ready: EXTRAS =
.venv-test/ready: EXTRAS = [test]
.venv-bench/ready: EXTRAS = [bench]
%/ready: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/pip install --quiet --editable '.$(EXTRAS)'
	$*/bin/python -m compileall -q src
	touch $@

demo: .venv/ready
	mkdir -p build/demo
	.venv/bin/poolconv sample_images/sample.dat maxpool:3:stride=2:pad=1
	.venv/bin/poolconv sample_images/shapes.png gray gaussian:1.5 sobel maxpool:2 --range stretch -f \
		-o build/demo/edges.png --sheet build/demo/sheet.png
	.venv/bin/poolconv sample_images avgpool:2 -f -o build/demo/halved
	@echo "The results are in build/demo."

test: .venv-test/ready
	.venv-test/bin/pytest --quiet --numprocesses auto

test-torch: .venv-test/ready
	.venv-test/bin/pip install --quiet '$(TORCH)'
	.venv-test/bin/pytest --quiet -k torch

lint: .venv-test/ready
	.venv-test/bin/ruff check .
	.venv-test/bin/ruff format --check .
	.venv-test/bin/mypy

docs: .venv/ready
	.venv/bin/python scripts/generate_docs.py

# The programs that the benchmark races: PyTorch, pyvips, SciPy, and the vips and GDAL commands.
peers: .venv-bench/ready
	.venv-bench/bin/pip install --quiet '$(TORCH)'
	command -v vips && command -v gdal_translate || \
		(apt-get update && apt-get install --yes libvips-tools gdal-bin)

bench: peers
	.venv-bench/bin/python -m benchmarks $(ARGS)
