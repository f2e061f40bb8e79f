# make lint and make format. Both cover the tests too.

.PHONY: lint format lint-format lint-tidy lint-warnings lint-shell lint-python lint-folders \
	every-object

CODE_FILES = $(shell find src cuda test -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp')
SHELL_FILES = .ci/run $(filter-out %.py,$(wildcard scripts/*)) $(wildcard test/*/*.sh)
TEST_C_SOURCES := $(wildcard test/unit/*.c test/support/*.c test/e2e/*.c) test/bench/cpu_bench.c
LINTED_C_SOURCES := $(SOURCES) $(TEST_C_SOURCES) cuda/absent.c $(if $(NVCC),$(CUDA_HOST_SOURCES))

lint: lint-format lint-tidy lint-warnings lint-shell lint-python lint-folders

format:
	clang-format -i $(CODE_FILES)
	$(PYTHON) -m ruff check --quiet --select I --fix .
	$(PYTHON) -m ruff format --quiet .

lint-format:
	clang-format --dry-run --Werror $(CODE_FILES)

lint-tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(LINTED_C_SOURCES))

HEADERS := $(shell find src cuda test -name '*.h' -o -name '*.cuh')
$(BUILD)/tidy/src/cpu/avx2/%: TIDY_FLAGS := -mavx2
$(BUILD)/tidy/%.c.ok: %.c $(HEADERS) .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(OWN_CFLAGS) $(CUDA_CFLAGS) $(TIDY_FLAGS) > $@ 2>&1 || { cat $@; exit 1; }

every-object: $(call objects_of,$(LINTED_C_SOURCES)) $(CUDA_OBJECTS)

lint-warnings:
	@+$(MAKE) --no-print-directory BUILD=$(BUILD)/lint CFLAGS='-O2 -Werror' \
		CUDA_ARCHS=$(firstword $(CUDA_ARCHS)) \
		NVCCFLAGS='-Werror all-warnings -Xcompiler -Wall,-Wextra,-Wconversion,-Werror' every-object

lint-shell:
	shellcheck --external-sources $(SHELL_FILES)

lint-python:
	$(PYTHON) -m ruff check --quiet .
	$(PYTHON) -m ruff format --quiet --check .
	$(PYTHON) -m mypy --strict --no-error-summary --cache-dir=$(BUILD)/mypy scripts

lint-folders:
	$(PYTHON) test/check_folders.py
