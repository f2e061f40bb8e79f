# The Makefile's targets for developers. scripts/test installs what they need.
#
# make check   unit tests, plain and under the sanitizers, and end-to-end tests
# make check-python  the Python package and the golden files
# make check-vm   the package, in a guest with systemd and a real V4L2 driver
# make lint    formatters, linters, type checker and the order of the folders
# make format  rewrites the sources as the formatters want them
# make bench   measurements; scripts/bench installs what they need
# make soak    the long runs of test/soak and test/simulation
#
# Each folder of test/ that has a checks.mk says there what its targets are. scripts/test sets these:
#
# QUICK=yes                       leaves out the tests marked slow, TSan, and the slow variants of cuda-e2e and lint
# ONLY_TESTS='FILE::FUNCTION...'  runs only these of a target's tests; of a C test, its whole file

TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/roicast
PYTHON ?= $(firstword $(wildcard $(TOOLS)/python/bin/python) python3)
BENCH_TOOLS := $(patsubst %/installed,%,$(wildcard $(TOOLS)/bench/installed))
BENCH_PYTHON ?= $(or $(BENCH_TOOLS),/usr)/bin/python3
REPORTS ?= $(BUILD)/reports
export TOOLS
export PYTHONDONTWRITEBYTECODE := 1

# -g1 gives a sanitizer's report its files and lines, and compiles faster than -g.
ASAN_FLAGS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
TSAN_FLAGS := -O1 -g1 -fsanitize=thread
# $(call variant,NAME,CFLAGS) builds in a folder of its own, without nvcc.
variant = $(MAKE) --no-print-directory BUILD=$(BUILD)/$(1) REPORTS=$(REPORTS) CFLAGS='$(2)' NVCC=

# The daemon and each module have a copy of this, which ASan would take for a fault.
ifneq ($(filter -fsanitize=address%,$(CFLAGS)),)
$(BUILD_ID_OBJECT): private override CFLAGS += -fno-sanitize=address
endif

.PHONY: check test-programs unit unit-asan unit-tsan unit-sanitized e2e check-vm bench soak

SUPPORT_OBJECTS := $(call objects_of,$(wildcard test/support/*.c))
# $(call c_tests_in,FOLDER) gives the C test files there that are to run.
c_tests_in = $(filter $(if $(ONLY_TESTS),$(subst ::, ,$(ONLY_TESTS)),%),$(wildcard $(1)/test_*.c))
UNIT_TESTS := $(patsubst test/unit/%.c,$(BUILD)/test/%,$(call c_tests_in,test/unit))

$(BUILD)/libroicastd.a: $(CORE_OBJECTS) $(SUPPORT_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/test/test_%: $(BUILD)/obj/test/unit/test_%.c.o $(BUILD)/libroicastd.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(OWN_LIBS) -lcmocka

# This part of a module needs no Aravis.
$(BUILD)/test/test_genicam_stamps: $(call objects_of,src/source/genicam/stamps.c)

$(BUILD)/test/fake_camera.so: $(wildcard test/fake_camera/*) $(BUILD)/flags
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(filter --sysroot=%,$(CFLAGS)) -O2 -g -shared -fPIC -o $@ $(filter %.c,$^) -ldl

PRELOADED_TOOLS := $(addprefix $(BUILD)/test/,allocation_spy.so clocked_camera.so old_mosquitto.so)
$(PRELOADED_TOOLS): $(BUILD)/test/%.so: test/tools/%.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) -O2 -g -shared -fPIC -o $@ $< -ldl

# $(call run_cmocka,PROGRAMS) leaves a TAP report for each, and shows those that fail.
run_cmocka = mkdir -p $(REPORTS); status=0; for test in $(1); do \
	report=$(REPORTS)/$(notdir $(BUILD))-$$(basename $$test).tap; \
	CMOCKA_MESSAGE_OUTPUT=TAP $(EMULATOR) $$test > $$report 2>&1 || { cat $$report; status=1; }; done; \
	[ -z "$(1)" ] || echo "$(BUILD): $@ $$([ $$status = 0 ] && echo passed || echo FAILED)"; exit $$status

# $(call python_tests_in,PATHS) gives those folders and files, or the ones of ONLY_TESTS in them.
python_tests_in = $(strip $(if $(ONLY_TESTS),\
	$(foreach test,$(filter $(addsuffix /%,$(1)) $(addsuffix ::%,$(1)),$(ONLY_TESTS)),\
		$(if $(findstring .py::,$(test)),$(test))),$(1)))

# $(call run_pytest,REPORT,PATHS-AND-OPTIONS). Most tests wait rather than compute, hence four workers.
run_pytest = $(if $(call python_tests_in,$(filter test/%,$(2))),\
	$(PYTHON) -m pytest -c test/pytest.ini -n 4 --build=$(BUILD) --junit-xml=$(REPORTS)/$(1).xml \
	$(call python_tests_in,$(filter test/%,$(2))) $(filter-out test/%,$(2)),true)

UNLESS_SLOW := $(if $(QUICK),-m 'not slow')

# What several parts of scripts/test share, so that it can be built before they run side by side.
test-programs: all $(addprefix $(BUILD)/,libroicastd.a test/fake_camera.so) $(PRELOADED_TOOLS)

unit: $(UNIT_TESTS)
	@$(call run_cmocka,$^)

unit-asan:
	@+$(call variant,asan,$(ASAN_FLAGS)) unit

unit-tsan:
	@+$(call variant,tsan,$(TSAN_FLAGS)) unit

unit-sanitized: unit-asan $(if $(QUICK),,unit-tsan)

e2e: test-programs
	$(call run_pytest,e2e,test/e2e --daemon=$(BUILD)/roicastd $(UNLESS_SLOW))

# One after the other, so that compilers do not starve the daemons under test.
check:
	@+status=0; \
	$(MAKE) --no-print-directory all unit unit-sanitized || status=1; \
	$(MAKE) --no-print-directory e2e || status=1; exit $$status

# One guest serves all the tests, and keeps two cores busy.
check-vm:
	$(call run_pytest,vm,test/vm -n 0)

$(BUILD)/libbench.so: $(call objects_of,test/bench/cpu_bench.c test/bench/read_bench.c \
		test/bench/unpack_bench.c) $(BUILD)/libroicastd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ $(OWN_LIBS)

$(BUILD)/trace_frame: $(call objects_of,test/bench/trace_frame.c test/bench/cpu_bench.c) \
		$(BUILD)/libroicastd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(OWN_LIBS)

# From the same place as BENCH_PYTHON. Release 5 moved `moments` from imgproc to geometry.
OPENCV_HEADERS := $(firstword $(wildcard $(or $(BENCH_TOOLS),/usr)/include/opencv[4-9]))
OPENCV_SOURCES := $(wildcard test/bench/opencv_*.cpp)
OPENCV_LIBS := $(foreach prefix,$(BENCH_TOOLS),-L$(prefix)/lib -Wl,-rpath,$(prefix)/lib) \
	-lopencv_core -lopencv_imgproc $(if $(filter %4,$(OPENCV_HEADERS)),,-lopencv_geometry)
OPENCV_BUILD := $(BUILD)/bench/$(notdir $(OPENCV_HEADERS))

$(OPENCV_BUILD)/%.o: test/bench/%.cpp test/bench/opencv_peer.h
	@test -n "$(OPENCV_HEADERS)" || { echo "OpenCV is missing; run scripts/bench" >&2; exit 1; }
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -I. -isystem $(OPENCV_HEADERS) $(WARNINGS) -O3 -march=native -fno-math-errno \
		-fPIC -c -o $@ $<

$(BUILD)/bench/libopencv_peer.so: $(OPENCV_SOURCES:test/bench/%.cpp=$(OPENCV_BUILD)/%.o)
	$(CXX) -shared -o $@ $^ $(OPENCV_LIBS)

$(BUILD)/bench/floor $(BUILD)/bench/receiver: $(BUILD)/bench/%: $(BUILD)/obj/test/bench/%.c.o \
		$(call objects_of,src/base/clock.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

ARAVIS_PEER := $(if $(filter genicam,$(MODULES)),test/bench/aravis_receiver.c)
$(call objects_of,test/bench/aravis_receiver.c): FILE_CFLAGS := $(MODULE_CFLAGS)
$(BUILD)/bench/aravis_receiver: $(call objects_of,$(ARAVIS_PEER) src/source/genicam/stamps.c src/base/clock.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(genicam_PACKAGES))

bench: $(ARAVIS_PEER:test/%.c=$(BUILD)/%)
bench: $(BUILD)/roicastd $(addprefix $(BUILD)/bench/,libopencv_peer.so floor receiver) $(PRELOADED_TOOLS)
	@+$(call variant,bench,$(CFLAGS) -fPIC -fno-semantic-interposition) $(BUILD)/bench/libbench.so
	@+[ ! -e $(ARM_ROOT)/installed ] || $(ARM_MAKE) $(BUILD)/arm/trace_frame
	PYTHONPATH=test/e2e $(BENCH_PYTHON) test/bench/bench.py $(BUILD) $(BENCH_OPTIONS)

soak: soak-daemon soak-simulation

include $(sort $(wildcard test/*/checks.mk))
include test/lint.mk
