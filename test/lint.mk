# make lint and make format. Both cover the tests too.

.PHONY: lint format lint-format lint-tidy lint-warnings lint-shell lint-python lint-folders \
	every-object

CODE_FILES = $(shell find src cuda test -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp')
SHELL_FILES = .ci/run $(filter-out %.py,$(wildcard scripts/*)) $(wildcard test/*.sh test/*/*.sh)
LINTED_C_SOURCES := $(SOURCES) $(wildcard cuda/*.c test/*/*.c)
LINTED_CXX_SOURCES := $(wildcard cuda/*.cu test/*/*.cu test/*/*.cpp)

lint: lint-format lint-tidy lint-warnings lint-shell lint-python lint-folders

format:
	clang-format -i $(CODE_FILES)
	$(PYTHON) -m ruff check --quiet --select I --fix .
	$(PYTHON) -m ruff format --quiet .

lint-format:
	clang-format --dry-run --Werror $(CODE_FILES)

lint-tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(LINTED_C_SOURCES) $(LINTED_CXX_SOURCES))

# clang-tidy cannot read nvcc's headers, so it sees the CUDA code as the stand-in compiles it.
HEADERS := $(shell find src cuda test -name '*.h' -o -name '*.cuh')
$(BUILD)/tidy/%.c.ok: TIDY_FLAGS = $(OWN_CFLAGS) $(if $(findstring /avx2/,$<),-mavx2,-mssse3)
$(BUILD)/tidy/%.cpp.ok: TIDY_FLAGS = -std=c++17 -Isrc -I.
$(BUILD)/tidy/%.cu.ok: TIDY_FLAGS = -x c++ -std=c++14 -Isrc -I. -include cudasim_kernel.h
$(BUILD)/tidy/%.ok: % $(HEADERS) .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet $< -- $(TIDY_FLAGS) -isystem test/cudasim/include > $@ 2>&1 || \
		{ cat $@; exit 1; }

every-object: $(call objects_of,$(if $(SANITIZER),$(LINTED_C_SOURCES) $(LINTED_CXX_SOURCES))) \
	$(CUDA_OBJECTS)

# Everything against the stand-in's header, and then cuda/ against the toolkit's.
lint-warnings:
	@+$(call variant,lint,-O2 -Werror) SANITIZER=none CXXFLAGS=-Werror every-object
	@+$(MAKE) --no-print-directory BUILD=$(BUILD)/lint-nvcc CFLAGS='-O2 -Werror' \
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
