# make check-faults  the daemon while its calls fail, its files are torn and its clients misbehave

.PHONY: check-faults

$(BUILD)/test/injector.so: $(wildcard test/faults/injector/*) $(BUILD)/flags
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) -O1 -g -shared -fPIC -o $@ $(filter %.c,$^) -ldl

$(BUILD)/test/stepped_clock.so: test/tools/stepped_clock.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) -O1 -g -shared -fPIC -o $@ $< -ldl

check-faults: $(BUILD)/roicastd $(addprefix $(BUILD)/test/,fake_camera.so injector.so stepped_clock.so)
	$(call run_pytest,faults,test/faults --daemon=$(BUILD)/roicastd)
