# make check-epics: roicast-epics against EPICS's own clients and ophyd, in a network namespace.

.PHONY: check-epics test-epics-program

# The one that scripts/test installs. Without it, the tests are skipped and the linters pass it over.
TEST_EPICS_BASE := $(patsubst %/installed,%/epics,$(wildcard $(TOOLS)/epics/installed))

test-epics-program: client
	@+$(if $(TEST_EPICS_BASE),$(MAKE) --no-print-directory EPICS_BASE=$(TEST_EPICS_BASE) epics)

check-epics: $(BUILD)/roicastd test-epics-program
	$(call run_pytest,epics,test/epics --daemon=$(BUILD)/roicastd)

bench: test-epics-program
