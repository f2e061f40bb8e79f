# make check-cuda   the CUDA back end on the stand-in in test/cudasim, and the old toolkits' gates
# make gpu-bundle   one folder that runs the self-test and the GPU benchmark on another machine

.PHONY: check-cuda cuda-e2e cuda-gates gpu-bundle stand-in sim-programs sim-unit sim-asan sim-tsan mutant

# With SANITIZER=asan, tsan or none, the rules below build the production sources against the stand-in.
ifdef SANITIZER

SIM_CFLAGS := -isystem test/cudasim/include
SIM_CXXFLAGS := -Isrc -Isrc/include -I. $(SIM_CFLAGS) $(WARNINGS) $(CXXFLAGS) -g -MMD -MP
# The stand-in itself has no sanitizer, so `make stand-in` builds it once, beside the other builds.
STAND_IN_OBJECTS := $(patsubst %,$(dir $(BUILD))stand-in/obj/%.o,$(wildcard test/cudasim/*.cpp))
SIM_OBJECTS := $(STAND_IN_OBJECTS) $(call objects_of,test/cudasim/wrappers.c)
SIM_CUDA_OBJECTS := $(call objects_of,$(CUDA_HOST_SOURCES) $(CUDA_KERNEL_SOURCES))
# For test/cudasim/wrappers.c, and then for pinned_reads.cpp.
SIM_WRAPPED := cuda_backend_create memory_new memory_map task_runner_run \
	memcpy memmove mempcpy $(addprefix __tsan_read,1 2 4 8 16 _range)
SIM_LIBS := $(OWN_LIBS) $(SIM_WRAPPED:%=-Wl,--wrap=%)
SIM_TESTS := $(patsubst test/cuda/%.c,$(BUILD)/%,$(wildcard test/cuda/test_*.c))
SIM_BENCH_OBJECTS := $(call objects_of,$(wildcard test/bench/gpu_*.c))
RIG_OBJECT := $(call objects_of,test/cuda/rig.c)
ON_THE_STAND_IN := $(SIM_CUDA_OBJECTS) $(SIM_OBJECTS) $(BUILD)/libroicastd.a

$(BUILD)/obj/cuda/% $(BUILD)/obj/test/%: FILE_CFLAGS := $(SIM_CFLAGS)

# Without the sanitizers; test/cudasim/support.h says why. memcpy stays a call, which they see.
$(BUILD)/obj/%.cpp.o: %.cpp $(BUILD)/flags
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(SIM_CXXFLAGS) -O2 -fcf-protection=none -c -o $@ $<

# For TSan's calls, see test/cudasim/access.h.
TSAN_HOOKS := $(foreach size,1 2 4 8 16 _range,read$(size) write$(size))
KERNEL_FLAGS_tsan := --param tsan-instrument-func-entry-exit=0
define compile_kernel
$(CXX) -std=c++14 -x c++ $(SIM_CXXFLAGS) -Wno-unknown-pragmas -include cudasim_kernel.h \
	$(CFLAGS) -O2 -fno-strict-aliasing $(KERNEL_FLAGS_$(SANITIZER)) -c -o $(2) $(1)
objcopy $(foreach hook,$(TSAN_HOOKS),--redefine-sym __tsan_$(hook)=cudasim_$(hook)) $(2)
endef

$(BUILD)/obj/%.cu.o: %.cu test/cudasim/include/cudasim_kernel.h $(BUILD)/flags
	@mkdir -p $(@D)
	$(call compile_kernel,$<,$@)

# It exports the stand-in for plugins, and itself for the modules that read and write files.
$(BUILD)/roicastd-simulated: $(MAIN_OBJECT) $(CORE_OBJECTS) $(ON_THE_STAND_IN) \
		| $(filter %/fits.so %/hdf5.so,$(MODULE_FILES))
	$(CXX) $(CFLAGS) -rdynamic -o $@ $^ $(SIM_LIBS)

$(BUILD)/gpu_bench-simulated: $(SIM_BENCH_OBJECTS) $(ON_THE_STAND_IN)
	$(CXX) $(CFLAGS) -o $@ $^ $(SIM_LIBS)

$(BUILD)/misuse: $(call objects_of,test/cuda/misuse.cu) $(ON_THE_STAND_IN)
	$(CXX) $(CFLAGS) -o $@ $^ $(SIM_LIBS)

$(SIM_TESTS): $(BUILD)/%: $(BUILD)/obj/test/cuda/%.c.o $(RIG_OBJECT) $(ON_THE_STAND_IN)
	$(CXX) $(CFLAGS) -o $@ $^ $(SIM_LIBS) -lcmocka

$(BUILD)/test_starts $(BUILD)/test_latency: SIM_LIBS += -Wl,--wrap=clock_now_ns

stand-in: $(STAND_IN_OBJECTS)

sim-programs: $(addprefix $(BUILD)/,roicastd-simulated gpu_bench-simulated misuse) $(SIM_TESTS)

sim-unit: $(patsubst test/cuda/%.c,$(BUILD)/%,$(call c_tests_in,test/cuda))
	@$(call run_cmocka,$^)

# For test_mutations.py: MUTANT.test is $(BUILD)/PROGRAM with MUTANT in place of ORIGINAL.
PROGRAM_roicastd := $(MAIN_OBJECT)
PROGRAM_gpu_bench := $(SIM_BENCH_OBJECTS)
mutant:
	$(if $(filter %.cu,$(ORIGINAL)),$(call compile_kernel,$(MUTANT),$(MUTANT).o),\
		$(CC) $(OWN_CFLAGS) $(SIM_CFLAGS) $(CFLAGS) -w -c -o $(MUTANT).o $(MUTANT))
	$(CXX) $(CFLAGS) -o $(MUTANT).test $(MUTANT).o \
		$(or $(PROGRAM_$(PROGRAM)),$(call objects_of,test/cuda/$(PROGRAM).c) $(RIG_OBJECT)) \
		$(filter-out $(call objects_of,$(ORIGINAL)),$(ON_THE_STAND_IN)) $(SIM_LIBS) -lcmocka

else

SIM_ASAN = $(call variant,asan,$(ASAN_FLAGS)) SANITIZER=asan
SIM_TSAN = $(call variant,tsan,$(TSAN_FLAGS)) SANITIZER=tsan

stand-in:
	@+$(call variant,stand-in,) SANITIZER=none stand-in

sim-asan: stand-in
	@+$(SIM_ASAN) sim-programs

sim-tsan: stand-in
	@+$(SIM_TSAN) sim-programs

mutant:
	@+$(SIM_TSAN) mutant

# A sanitizer needs the whole address space, which the test of a leaking plugin limits. And libhdf5
# leaks when it meets a damaged header.
SIM_E2E = test/e2e $(patsubst %,--ignore=test/e2e/test_%.py,file_types project install allocation fleet \
	camera_genicam gstreamer) --deselect=e2e/test_python_faults.py::test_one_that_leaks \
	--deselect=e2e/test_file_hdf5.py::test_other_hdf5_files
SIM_BACKENDS := cuda-copy,cuda-mapped
# $(call run_sim_e2e,SANITIZER,OPTIONS)
run_sim_e2e = $(call run_pytest,cuda-$(1),$(SIM_E2E) --daemon=$(BUILD)/$(1)/roicastd-simulated \
	--backends=$(SIM_BACKENDS) $(2))

check-cuda:
	@+status=0; \
	$(MAKE) --no-print-directory cuda-e2e || status=1; \
	$(MAKE) --no-print-directory cuda-gates || status=1; exit $$status

# The end-to-end tests run whole under ASan, and under TSan those that follow frames all the way.
# The quick loop runs only the latter, under ASan and with frames copied.
cuda-e2e: sim-asan $(if $(QUICK),,sim-tsan) $(BUILD)/test/fake_camera.so $(PRELOADED_TOOLS)
	@+status=0; \
	$(SIM_ASAN) sim-unit || status=1; \
	$(if $(QUICK),true,$(SIM_TSAN) sim-unit) || status=1; \
	$(call run_sim_e2e,asan,$(if $(QUICK),-m whole_pipeline --backends=cuda-copy)) || status=1; \
	$(if $(QUICK),true,$(call run_sim_e2e,tsan,-m whole_pipeline)) || status=1; \
	exit $$status

cuda-gates: sim-asan sim-tsan $(if $(NVCC),gpu-bundle)
	$(call run_pytest,cuda,test/cuda --daemon=$(BUILD)/asan/roicastd-simulated)

$(BUILD)/obj/test/bench/gpu_%: FILE_CFLAGS := $(CUDA_CFLAGS)

$(BUILD)/gpu_bench: $(call objects_of,$(wildcard test/bench/gpu_*.c)) $(CUDA_OBJECTS) \
		$(BUILD)/libroicastd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(OWN_LIBS) $(CUDA_LIBS)

ifeq ($(NVCC),)
gpu-bundle:
	@echo "make gpu-bundle needs nvcc." >&2; exit 1
else
gpu-bundle: $(BUILD)/roicastd $(BUILD)/gpu_bench
	test/bench/make_bundle.sh $(BUILD)/gpu-bundle $^
endif

endif
