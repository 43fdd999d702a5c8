# uv comes from PATH, or is installed under .tools. It then finds or fetches the Python that .python-version names.
UV := $(or $(shell command -v uv),.tools/bin/uv)
TESTS = not slow

.PHONY: demo test test-all docs pictures

demo: $(UV)
	$(UV) run --locked --no-dev bayesfda fit bayesfda/datasets/gasoline.csv --target octane --axis "wavelength (nm)" --out demo

test: $(UV)
	$(UV) run --locked ruff check .
	$(UV) run --locked ruff format --check .
	$(UV) run --locked mypy
	$(UV) run --locked lint-imports --no-cache
	$(UV) run --locked pytest --numprocesses 2 --dist loadfile -m "$(TESTS)"

test-all: TESTS = slow or not slow
test-all: test

docs: $(UV)
	$(UV) run --locked mkdocs build --strict

# Renews the pictures and the printed output that the manual shows.
pictures: $(UV)
	$(UV) run --locked python docs/illustrate.py

# From outside the project, so that a version manager does not look for the Python that is still missing.
.tools/bin/uv:
	cd / && python3 -m pip install --quiet --target "$(CURDIR)/.tools" uv
