# Each target makes its own virtual environment under .venv, and rebuilds what has changed.
PYTHON ?= python3
MAMBA ?= micromamba
ARGS ?= -n 2
DIST ?= dist
C_FILES := $(shell find csrc kernels benchmarks tests -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
OPTIONS = $(GPUPRIM_CUDA);$(GPUPRIM_CUDA_ARCHS);$(CUDA_HOME);$(CC);$(CFLAGS);$(NVCCFLAGS)
COPY_TREE = mkdir -p build/$@ && \
	tar -c --exclude='*.so' csrc gpuprim kernels tests setup.py pyproject.toml README.md | tar -xC build/$@

.PHONY: demo test simulate sanitize wheel lint clean FORCE
.PRECIOUS: .venv/%/installed

# With no NVIDIA driver no kernel can run, so these do not wait for them to compile.
ifeq ($(wildcard /dev/nvidiactl /dev/dxg)$(shell command -v nvidia-smi),)
demo test lint: export GPUPRIM_CUDA ?= 0
endif
# For builds that never leave this machine, and need no code for older CPUs.
THIS_CPU := $(shell grep -sw avx2 /proc/cpuinfo | grep -w fma | grep -qw bmi2 && echo -DGP_ASSUME_AVX2)

demo: export CFLAGS ?= $(THIS_CPU)
demo: export PIP_COMPILE := 0
demo: .venv/demo/installed
	.venv/demo/bin/python -m gpuprim

test: .venv/test/installed
	.venv/test/bin/python -m pytest $(ARGS)

# Our GPU code on simulated GPUs (tests/standin), which read plain PTX. A copy of the tree keeps the
# build apart from the ordinary one, but starts from its objects in case the options are the same.
# The tests run once with each of the two architectures as cuda:0.
simulate: ARGS += --every-kernel
simulate: export GPUPRIM_CUDA_ARCHS ?= 75-virtual 80-virtual
simulate: export NVCCFLAGS ?= -lineinfo -no-compress
simulate:
	[ -d build/$@ ] || { mkdir -p build/objects build/$@/build && cp -a build/objects build/$@/build; }
	$(COPY_TREE)
	$(PYTHON) -m venv .venv/$@
	GPUPRIM_CUDA=standin .venv/$@/bin/pip install --disable-pip-version-check -e 'build/$@[nvrtc]' \
		pytest pytest-xdist hypothesis ml_dtypes
	cd build/$@ && for order in 0,1 1,0; do CUDA_VISIBLE_DEVICES=$$order ../../.venv/$@/bin/python \
		-m pytest -m 'gpu and simulated' --require-gpu $(ARGS) || exit; done

sanitize: sanitize-address sanitize-thread

FLAGS_address := -fsanitize=address,undefined $(THIS_CPU)
LIBRARY_address := libasan.so
TESTS_address := tests/runtime/test_properties.py tests/runtime/test_kernels.py tests/codecs/test_codec_fuzz.py \
	tests/runtime/test_known_traps.py tests/runtime/test_arguments.py tests/ops/test_matmul.py tests/ops/test_attention.py \
	tests/ops/test_kv_cache.py tests/arrays/test_exchange.py tests/arrays/test_input.py tests/arrays/test_aliasing.py \
	tests/ops/test_random.py tests/lazy/test_random_expressions.py tests/lazy/test_lazy_arrays.py \
	tests/runtime/test_interrupts.py tests/simulator/test_fuzz.py --examples 25 -k 'not 2_to_the_32'
FLAGS_thread := -fsanitize=thread
LIBRARY_thread := libtsan.so
TESTS_thread := tests/runtime/test_kernels.py tests/runtime/test_same_bits.py::test_thread_count \
	tests/runtime/test_process.py::test_calls_from_many_threads \
	tests/lazy/test_lazy_arrays.py::test_a_negative_exponent_is_found_as_it_is_met \
	tests/simulator/test_scale.py::test_blocks_on_many_threads_share_memory_and_print_in_order

# The CPU engine under a sanitizer. A copy of the tree keeps each build apart from the ordinary one.
# A sanitizer's dlopen ignores the caller's RUNPATH, through which NVRTC finds its second library.
sanitize-%:
	$(COPY_TREE)
	$(PYTHON) -m venv .venv/$@
	GPUPRIM_CUDA=0 CFLAGS='-O1 -g1 $(FLAGS_$*) -fno-sanitize-recover=all' \
		.venv/$@/bin/pip install --disable-pip-version-check -e 'build/$@[nvrtc]' pytest hypothesis ml_dtypes
	cd build/$@ && LD_PRELOAD=$$($(CC) -print-file-name=$(LIBRARY_$*)) OPENBLAS_NUM_THREADS=1 \
		LD_LIBRARY_PATH=$$(echo $(CURDIR)/.venv/$@/lib/*/site-packages/nvidia/cu13/lib) \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 TSAN_OPTIONS=halt_on_error=1 \
		../../.venv/$@/bin/python -m pytest -q -m 'not gpu' --capture=sys $(TESTS_$*)

# A GCC that compiles and links against glibc 2.28, whatever this machine has. Its specs file
# would leave the toolchain's folder in the wheel, as a place to load libraries from.
MACHINE := $(shell uname -m)
PLATFORM := linux-$(MACHINE:x86_64=64)
WHEEL_TOOLS := $(CURDIR)/.venv/toolchain/bin/$(MACHINE)-conda-linux-gnu
$(WHEEL_TOOLS)-gcc:
	$(MAMBA) create -qy --override-channels -c conda-forge -p $(CURDIR)/.venv/toolchain \
		gxx_impl_$(PLATFORM)=12 sysroot_$(PLATFORM)=2.28
	rm .venv/toolchain/lib/gcc/*/*/specs

# For every GPU from Turing on, with PTX for those to come. It needs only the driver.
wheel: export GPUPRIM_CUDA_ARCHS ?= 75 80 90 100 120 120-virtual
wheel: $(WHEEL_TOOLS)-gcc
	$(PYTHON) -m venv --clear .venv/wheel
	.venv/wheel/bin/pip install --disable-pip-version-check build auditwheel patchelf abi3audit
	rm -rf build/wheel
	CC=$< LDSHARED='$< -shared' NVCC_CCBIN=$(WHEEL_TOOLS)-g++ GPUPRIM_STATIC_LIBSTDCXX=1 \
		.venv/wheel/bin/python -m build -o build/wheel
	PATH="$(CURDIR)/.venv/wheel/bin:$$PATH" auditwheel repair \
		--plat manylinux_2_28_$(MACHINE) --only-plat -w $(DIST) build/wheel/*.whl
	.venv/wheel/bin/abi3audit --strict --summary $(DIST)/*.whl

lint: .venv/lint/installed
	.venv/lint/bin/ruff check
	.venv/lint/bin/ruff format --check
	.venv/lint/bin/mypy
	.venv/lint/bin/abi3audit --strict --verbose --assume-minimum-abi3 3.11 gpuprim/_core.abi3.so
	.ci/layers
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
