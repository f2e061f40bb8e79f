# make fuzz        each parser under libFuzzer, ASan and UBSan, for FUZZ_SECONDS, one after another
# make check-fuzz  the same from a fixed seed, for a fixed number of runs
#
# FUZZ_TARGETS chooses among them. A finding is saved in $(FUZZ_BUILD)/findings, and
# `make fuzz FUZZ_TARGETS=ini FUZZ_REPLAY=FILE` runs just that input again.

.PHONY: fuzz check-fuzz run-fuzz

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(patsubst test/fuzz/fuzz_%.c,%,$(wildcard test/fuzz/fuzz_*.c))
FUZZ_CC ?= clang
# The quick pass would spend more on optimising than it gains.
FUZZ_LEVEL ?= 1
FUZZ_BUILD := $(BUILD)/fuzz-O$(FUZZ_LEVEL)
FUZZ_CFLAGS := -O$(FUZZ_LEVEL) -gline-tables-only -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -Wno-unknown-warning-option
# A kernel with much address randomisation may load a PIE where an older ASan keeps its heap.
FUZZ_LINK = $(FUZZ_CC) $(FUZZ_CFLAGS) -no-pie -o $@

# The folders that read the input, or are driven by it, are compiled again. The rest, with the threads
# and the kernels, is the daemon's own.
FUZZ_FOLDERS := alarm calc config control frame http imageio measure net output plugin roi source wire
FUZZ_DAEMON_SOURCES := $(filter $(FUZZ_FOLDERS:%=src/%/%) %settings.c %/buffer.c %/error.c %/utf8.c,\
	$(filter-out %.cc $(SIMD_$(MACHINE)),$(SOURCES)))
fuzz_objects_of = $(patsubst %,$(FUZZ_BUILD)/%.o,$(1))

$(FUZZ_BUILD)/%.c.o: %.c test/fuzz/checks.mk
	@mkdir -p $(@D)
	$(FUZZ_CC) $(OWN_CFLAGS) $(PAGE_CFLAGS) $(if $(filter x86_64,$(MACHINE)),-mssse3) $(FUZZ_CFLAGS) \
		-MMD -MP -c -o $@ $<

# As an archive, so that each target takes only what it calls.
$(FUZZ_BUILD)/parsers.a: $(call fuzz_objects_of,$(FUZZ_DAEMON_SOURCES) \
		$(filter-out test/fuzz/fuzz_%,$(wildcard test/fuzz/*.c)))
	rm -f $@ && $(AR) qcs $@ $^

$(FUZZ_BUILD)/fuzz_%: $(FUZZ_BUILD)/test/fuzz/fuzz_%.c.o $(FUZZ_BUILD)/parsers.a \
		$(BUILD)/libroicastd.a $(call fuzz_objects_of,cuda/absent.c)
	$(FUZZ_LINK) $< -Wl,--start-group $(filter-out $<,$^) -Wl,--end-group $(OWN_LIBS)

$(FUZZ_BUILD)/fuzz_client: $(call fuzz_objects_of,test/fuzz/fuzz_client.c $(LIBRARY_SOURCES))
	$(FUZZ_LINK) $^ -pthread

run-fuzz: $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/fuzz_%)
	$(PYTHON) test/fuzz/run.py $(FUZZ_OPTIONS) $^

fuzz: FUZZ_OPTIONS = $(if $(FUZZ_REPLAY),--replay=$(FUZZ_REPLAY),--seconds=$(FUZZ_SECONDS))
fuzz: run-fuzz

check-fuzz:
	@+$(MAKE) --no-print-directory FUZZ_LEVEL=0 \
		FUZZ_OPTIONS=--report=$(REPORTS)/fuzz.tap run-fuzz

-include $(shell find $(FUZZ_BUILD) -name '*.d' 2> /dev/null)
