# make check-client: libroicast and roicastctl, under the sanitizers, against the plain daemon.

.PHONY: check-client client-programs client-unit

CLIENT_UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(call c_tests_in,test/client))

$(CLIENT_UNIT_TESTS): $(BUILD)/%: $(call objects_of,%.c test/client/rig.c) $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka -lm -pthread

$(BUILD)/test/client/probe: $(call objects_of,test/client/probe.c) $(BUILD)/libroicast.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -pthread

client-programs: $(BUILD)/roicastctl $(BUILD)/test/client/probe $(CLIENT_UNIT_TESTS)

client-unit: client-programs
	@$(call run_cmocka,$(CLIENT_UNIT_TESTS))

check-client: $(BUILD)/roicastd client
	@+status=0; $(call variant,client-asan,$(ASAN_FLAGS)) client-unit || status=1; \
	$(call run_pytest,client,test/client --daemon=$(BUILD)/roicastd) || status=1; exit $$status
