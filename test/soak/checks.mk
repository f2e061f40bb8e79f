# make soak-daemon  the real binary at 500 Hz for SOAK_SECONDS, with everything coming and going
# make check-soak   shows in seconds that the soak's checks can fail

.PHONY: soak-daemon check-soak

SOAK_SECONDS ?= 1800

soak-daemon: $(BUILD)/roicastd
	SOAK_SECONDS=$(SOAK_SECONDS) $(call run_pytest,soak,test/soak/test_soak.py -n 0 \
		--daemon=$(BUILD)/roicastd)

check-soak: $(BUILD)/roicastd
	$(call run_pytest,soak-checks,test/soak/test_soak_checks.py -n 0 --daemon=$(BUILD)/roicastd)
