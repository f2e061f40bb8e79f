# make check-limits  each limit, under caps on memory and CPU time

.PHONY: check-limits

# The plain build only: the sanitizers map more than the cap before they start.
check-limits: $(BUILD)/roicastd
	$(call run_pytest,limits,test/limits -n 2 --daemon=$(BUILD)/roicastd)
