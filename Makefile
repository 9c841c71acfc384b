# Each target makes its own virtual environment under .venv, and rebuilds what has changed.
PYTHON ?= python3
C_FILES := $(shell find csrc kernels -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
OPTIONS := $(GPUPRIM_CUDA);$(GPUPRIM_CUDA_ARCHS);$(CUDA_HOME);$(CC);$(CFLAGS)

.PHONY: demo test sanitize wheel lint clean FORCE
.PRECIOUS: .venv/%/installed

demo: .venv/demo/installed
	.venv/demo/bin/python -m gpuprim

test: .venv/test/installed
	.venv/test/bin/python -m pytest $(ARGS)

sanitize: sanitize-address sanitize-thread

CHECKS_address := address,undefined
LIBRARY_address := libasan.so
TESTS_address := tests/test_properties.py tests/test_kernels.py tests/test_codec_fuzz.py \
	tests/test_known_traps.py tests/test_arguments.py tests/test_matmul.py tests/test_attention.py \
	tests/test_kv_cache.py tests/test_exchange.py --examples 25 -k 'not 2_to_the_32'
CHECKS_thread := thread
LIBRARY_thread := libtsan.so
TESTS_thread := tests/test_kernels.py tests/test_same_bits.py::test_thread_count \
	tests/test_process.py::test_calls_from_many_threads

# The CPU engine under a sanitizer. A copy of the tree keeps each build apart from the ordinary one.
sanitize-%:
	mkdir -p build/$@
	tar -c --exclude='*.so' csrc gpuprim kernels tests setup.py pyproject.toml README.md | tar -xC build/$@
	$(PYTHON) -m venv .venv/$@
	GPUPRIM_CUDA=0 CFLAGS='-O1 -g1 -fsanitize=$(CHECKS_$*) -fno-sanitize-recover=all' \
		.venv/$@/bin/pip install --disable-pip-version-check -e build/$@ pytest hypothesis ml_dtypes
	cd build/$@ && LD_PRELOAD=$$($(CC) -print-file-name=$(LIBRARY_$*)) OPENBLAS_NUM_THREADS=1 \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 TSAN_OPTIONS=halt_on_error=1 \
		../../.venv/$@/bin/python -m pytest -q -m 'not gpu' --capture=sys $(TESTS_$*)

# For every GPU from Turing on, with PTX for those to come. It needs only the driver.
wheel:
	$(PYTHON) -m venv .venv/wheel
	.venv/wheel/bin/pip install --disable-pip-version-check build auditwheel patchelf abi3audit
	rm -rf build/wheel
	GPUPRIM_CUDA_ARCHS='75 80 90 100 120 120-virtual' .venv/wheel/bin/python -m build -o build/wheel
	PATH="$(CURDIR)/.venv/wheel/bin:$$PATH" auditwheel repair -w dist build/wheel/*.whl
	.venv/wheel/bin/abi3audit --strict --summary dist/*.whl

lint: .venv/lint/installed
	.venv/lint/bin/ruff check
	.venv/lint/bin/ruff format --check
	.venv/lint/bin/mypy
	.venv/lint/bin/abi3audit --strict --verbose --assume-minimum-abi3 3.11 gpuprim/_core.abi3.so
	clang-format --dry-run --Werror $(C_FILES)
	PATH="$(CURDIR)/.venv/lint/bin:$$PATH" .ci/tidy

clean:
	rm -rf .venv build dist gpuprim/*.so gpuprim.egg-info

# Changes only when the options do.
build/options: FORCE
	@mkdir -p build
	@echo '$(OPTIONS)' | cmp -s - $@ || echo '$(OPTIONS)' > $@

.venv/%/installed: setup.py pyproject.toml build/options $(C_FILES)
	$(PYTHON) -m venv .venv/$*
	.venv/$*/bin/pip install --disable-pip-version-check -e '.$(if $(filter demo,$*),,[$*])'
	touch $@
