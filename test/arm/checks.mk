# make check-arm: the unit tests and some of the end-to-end tests on an emulated Cortex-A57, which
# the TX2 has; and test/arm, with the gates for JetPack 4's toolchain.

.PHONY: check-arm arm-programs

ARM_ROOT := $(TOOLS)/arm64
ARM_EMULATOR := qemu-aarch64 -cpu cortex-a57 -L $(ARM_ROOT)
ARM_LIBRARIES := $(foreach folder,usr/lib lib,$(ARM_ROOT)/$(folder)/aarch64-linux-gnu)
ARM_MAKE = PKG_CONFIG_SYSROOT_DIR=$(ARM_ROOT) \
	PKG_CONFIG_LIBDIR=$(firstword $(ARM_LIBRARIES))/pkgconfig \
	$(call variant,arm,-O2 -g -Werror --sysroot=$(ARM_ROOT)) CC=aarch64-linux-gnu-gcc \
	AR=aarch64-linux-gnu-ar LDFLAGS='$(ARM_LIBRARIES:%=-Wl,-rpath-link,%)' EMULATOR='$(ARM_EMULATOR)'
ARM_E2E := $(addprefix test/e2e/test_,measurements.py correction.py file_source.py network.py camera_tegra.py \
	camera_formats.py)
# The emulator turns one sendmmsg into many calls.
ARM_E2E += -k 'not in_one_call'

$(BUILD)/trace_kernels: $(call objects_of,test/arm/trace_kernels.c) $(BUILD)/libroicastd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

# The tests take this for the daemon. LD_PRELOAD is meant for that, and not for the emulator.
$(BUILD)/emulated: force
	@printf '#!/bin/sh\npreload=$$LD_PRELOAD\nunset LD_PRELOAD\nexec %s "$$@"\n' \
		'$(EMULATOR) $${preload:+-E LD_PRELOAD=$$preload} $(abspath $(BUILD))/roicastd' > $@
	@chmod +x $@

arm-programs: $(addprefix $(BUILD)/,roicastd emulated trace_kernels test/fake_camera.so plugins/count_above.so)

check-arm: $(BUILD)/trace_kernels
	@+status=0; \
	if [ -e $(ARM_ROOT)/installed ]; then \
		$(ARM_MAKE) arm-programs unit && $(call run_pytest,arm-e2e,$(ARM_E2E) \
			--build=$(BUILD)/arm --daemon=$(BUILD)/arm/emulated) || status=1; \
	fi; \
	$(call run_pytest,arm,test/arm) || status=1; exit $$status
