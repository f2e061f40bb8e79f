# make lint and make format. Both cover the tests too.
#
# With QUICK=yes, clang-tidy runs without its path analyzer and on the product's code alone, and nvcc
# does not run.

.PHONY: lint format lint-format lint-tidy lint-warnings lint-shell lint-python lint-folders lint-man \
	every-object man

CODE_FILES = $(shell find src cuda test -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp' \
	-o -name '*.cc')
SHELL_FILES = .ci/run systemd/completion.bash $(wildcard scripts/*) \
	$(wildcard systemd/deb/* src/*/*/postinst test/*.sh test/*/*.sh)
LINTED_C_SOURCES := $(SOURCES) $(call module_sources,$(MODULES)) \
	$(wildcard src/client/*/*.c $(EXAMPLES)/*/*.c cuda/*.c \
	test/*/*.c test/*/*/*.c)
LINTED_C_SOURCES := $(filter-out test/bench/aravis_receiver.c,$(LINTED_C_SOURCES)) $(ARAVIS_PEER)
# Only this file of roicast-epics needs EPICS base, which test/epics/checks.mk looks for.
EPICS_IOC := src/client/epics/ioc.c
LINTED_C_SOURCES := $(filter-out $(if $(TEST_EPICS_BASE),,$(EPICS_IOC)),$(LINTED_C_SOURCES))
$(call objects_of,$(EPICS_IOC)): FILE_CFLAGS := $(call epics_cflags,$(TEST_EPICS_BASE))
LINTED_CXX_SOURCES := $(filter-out $(OPENCV_SOURCES),$(wildcard cuda/*.cu test/*/*.cu test/*/*.cpp))

lint: lint-format lint-tidy lint-warnings lint-shell lint-python lint-folders

format:
	clang-format -i $(CODE_FILES)
	$(PYTHON) -m ruff check --quiet --select I --fix .
	$(PYTHON) -m ruff format --quiet .

lint-format:
	clang-format --dry-run --Werror $(CODE_FILES)

TIDIED := $(sort $(LINTED_C_SOURCES) $(LINTED_CXX_SOURCES) $(call named,neon%) \
	$(if $(OPENCV_HEADERS),$(OPENCV_SOURCES)))
TIDY := $(BUILD)/tidy
# The analyzer's default of 225,000 steps for a function takes several times as long.
TIDY_OPTIONS := $(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang max-nodes=25000)
ifneq ($(QUICK),)
TIDIED := $(filter-out test/%,$(LINTED_C_SOURCES) $(LINTED_CXX_SOURCES))
TIDY := $(BUILD)/tidy-quick
TIDY_OPTIONS := '--checks=-clang-analyzer-*'
endif

lint-tidy: $(TIDIED:%=$(TIDY)/%.ok) $(TIDY)/$(PLUGINS)/spectrum.cu.ok

# clang-tidy cannot read nvcc's headers, so it sees the CUDA code as the stand-in compiles it.
HEADERS := $(shell find src cuda test -name '*.h' -o -name '*.cuh')
$(TIDY)/%.c.ok: TIDY_FLAGS = $(OWN_CFLAGS) $(PAGE_CFLAGS) -DBUILD_ID='""' \
	$(if $(filter $(call module_sources,$(MODULES)) $(ARAVIS_PEER),$<),$(MODULE_CFLAGS)) \
	$(if $(filter $(SIMD_x86_64),$<),-mavx2,-mssse3)
$(TIDY)/$(EPICS_IOC).ok: TIDY_FLAGS = $(OWN_CFLAGS) $(call epics_cflags,$(TEST_EPICS_BASE))
$(TIDY)/%/neon.c.ok: TIDY_FLAGS = $(filter-out %/x86_64-linux-gnu,$(OWN_CFLAGS)) --target=aarch64-linux-gnu
$(TIDY)/%.cc.ok: TIDY_FLAGS = $(OWN_CXXFLAGS)
$(TIDY)/%.cpp.ok: TIDY_FLAGS = -std=c++17 -Isrc -Isrc/include -I.
$(TIDY)/test/bench/opencv_%.cpp.ok: TIDY_FLAGS = -std=c++17 -I. -isystem $(OPENCV_HEADERS)
$(TIDY)/%.cu.ok: TIDY_FLAGS = -x c++ -std=c++14 -Isrc -Isrc/include -I. -I$(EXAMPLES)/spectrum \
	-include cudasim_kernel.h
# Huge pages take about a tenth off the analyzer's time.
$(TIDY)/%.ok: export GLIBC_TUNABLES := glibc.malloc.hugetlb=1
$(TIDY)/%.ok: % $(HEADERS) .clang-tidy
	@mkdir -p $(@D)
	clang-tidy --quiet $(TIDY_OPTIONS) $< -- $(TIDY_FLAGS) -isystem test/cudasim/include > $@ 2>&1 || \
		{ cat $@; exit 1; }

every-object: $(CUDA_OBJECTS) $(call objects_of,$(if $(SANITIZER),$(LINTED_C_SOURCES) \
	$(if $(QUICK),$(filter-out test/%,$(LINTED_CXX_SOURCES)),$(LINTED_CXX_SOURCES))))

# Everything against the stand-in's header, and then cuda/ against the toolkit's. The warnings that
# need -O2 are errors in the builds of test/arm.
lint-warnings:
	@+$(call variant,lint,-O0 -Werror) SANITIZER=none CXXFLAGS=-Werror every-object lint-man
ifeq ($(QUICK),)
	@+$(MAKE) --no-print-directory BUILD=$(BUILD)/lint-nvcc CFLAGS='-O2 -Werror' \
		CUDA_ARCHS=$(firstword $(CUDA_ARCHS)) \
		NVCCFLAGS='-Werror all-warnings -Xcompiler -Wall,-Wextra,-Wconversion,-Werror' every-object
endif

lint-shell:
	shellcheck --external-sources $(SHELL_FILES)

lint-python:
	$(PYTHON) -m ruff check --quiet .
	$(PYTHON) -m ruff format --quiet --check .
	$(PYTHON) -m mypy --strict --no-error-summary --cache-dir=$(BUILD)/mypy src/client/ctl/watch.py \
		src/plugin/python/worker.py $(wildcard $(EXAMPLES)/*/*.py)

$(BUILD)/key_reference: $(call objects_of,test/tools/key_reference.c) $(CORE_OBJECTS) $(CUDA_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(OWN_LIBS) $(CUDA_LIBS)

# The page is kept in the repository, so that a cross build has it too.
$(BUILD)/roicast.ini.5: $(BUILD)/key_reference docs/man/roicast.ini.5
	{ sed '/make man writes the rest/q' docs/man/roicast.ini.5 && $<; } > $@

man: $(BUILD)/roicast.ini.5
	cp $< docs/man

lint-man: $(BUILD)/roicast.ini.5
	diff docs/man/roicast.ini.5 $< || { echo "The key tables have changed; run make man"; exit 1; }
	! groff -man -ww -z docs/man/* 2>&1 | grep .

lint-folders:
	$(PYTHON) test/check_folders.py
