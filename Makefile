# Each target makes its own virtual environment under .venv, and rebuilds what has changed.
PYTHON ?= python3
C_FILES := $(shell find csrc kernels -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
OPTIONS := $(GPUPRIM_CUDA);$(GPUPRIM_CUDA_ARCHS);$(CUDA_HOME);$(CC);$(CFLAGS)

.PHONY: demo test sanitize lint clean FORCE
.PRECIOUS: .venv/%/installed

demo: .venv/demo/installed
	.venv/demo/bin/python -m gpuprim

test: .venv/test/installed
	.venv/test/bin/python -m pytest $(ARGS)

# A copy of the tree keeps this build apart from the ordinary one.
sanitize:
	mkdir -p build/sanitize
	tar -c --exclude='*.so' csrc gpuprim kernels tests setup.py pyproject.toml README.md | tar -xC build/sanitize
	$(PYTHON) -m venv .venv/sanitize
	GPUPRIM_CUDA=0 CFLAGS='-O1 -g1 -fsanitize=address' \
		.venv/sanitize/bin/pip install --disable-pip-version-check -e 'build/sanitize[test]'
	cd build/sanitize && LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
		../../.venv/sanitize/bin/python -m pytest -m 'not gpu' --capture=sys tests/test_codec_fuzz.py

lint: .venv/lint/installed
	.venv/lint/bin/ruff check
	.venv/lint/bin/ruff format --check
	.venv/lint/bin/mypy
	clang-format --dry-run --Werror $(C_FILES)
	PATH="$(CURDIR)/.venv/lint/bin:$$PATH" .ci/tidy

clean:
	rm -rf .venv build gpuprim/*.so gpuprim.egg-info

# Changes only when the options do.
build/options: FORCE
	@mkdir -p build
	@echo '$(OPTIONS)' | cmp -s - $@ || echo '$(OPTIONS)' > $@

.venv/%/installed: setup.py pyproject.toml build/options $(C_FILES)
	$(PYTHON) -m venv .venv/$*
	.venv/$*/bin/pip install --disable-pip-version-check -e '.$(if $(filter demo,$*),,[$*])'
	touch $@
