# make plugins  the examples and this folder's plugins, for test/e2e/test_plugin*.py and the benchmark

.PHONY: plugins

EXAMPLES := src/examples/plugins
PLUGINS := $(BUILD)/plugins
PLAIN_PLUGINS := $(addprefix $(PLUGINS)/,count_above.so probe.so nothing.so)
LINK_PLUGIN = $(CC) $(OWN_CFLAGS) $(CFLAGS) -fPIC -shared -o $@ $(filter %.c,$^)

$(PLUGINS)/count_above.so: $(EXAMPLES)/count_above/count_above.c
$(PLUGINS)/probe.so: test/plugins/probe.c
$(PLUGINS)/nothing.so: test/plugins/nothing.c
$(PLAIN_PLUGINS): src/include/roicast/plugin.h $(BUILD)/flags
	@mkdir -p $(@D)
	$(LINK_PLUGIN)

# A host compiler cannot read <<<...>>>; see test/cudasim/include/cudasim_kernel.h.
$(PLUGINS)/spectrum.cu: $(EXAMPLES)/spectrum/spectrum.cu
	@mkdir -p $(@D)
	sed -E 's/(\w+)<<<(.*)>>>\(/cudasim::launch(\1, {\2}, /' $< > $@

# This one is wrong on purpose, for the self-test to find.
$(PLUGINS)/spectrum_wrong.cu: $(PLUGINS)/spectrum.cu
	sed 's/y < batch.height;/y + 1 < batch.height;/' $< > $@

# With SANITIZER it has its CUDA part, on the stand-in.
$(PLUGINS)/spectru%.so: SIM_CXXFLAGS += -fPIC -I$(EXAMPLES)/spectrum
$(PLUGINS)/spectru%.so: $(PLUGINS)/spectru%.cu $(wildcard $(EXAMPLES)/spectrum/spectrum.[ch]) \
		$(wildcard test/cudasim/include/*) src/include/roicast/plugin.h $(BUILD)/flags
	$(if $(SANITIZER),$(call compile_kernel,$<,$@.o))
	$(LINK_PLUGIN) $(if $(SANITIZER),-DWITH_CUDA $@.o) -lfftw3 -lm

plugins: $(PLAIN_PLUGINS) $(PLUGINS)/spectrum.so $(if $(SANITIZER),$(PLUGINS)/spectrum_wrong.so)

test-programs sim-programs bench: plugins
