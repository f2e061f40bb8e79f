# The CUDA back end's part of the Makefile. Sets CUDA_OBJECTS, CUDA_LIBS and CUDA_SUMMARY.

CUDA_HOST_SOURCES := $(filter-out cuda/absent.c,$(wildcard cuda/*.c))
CUDA_KERNEL_SOURCES := $(wildcard cuda/*.cu)

ifeq ($(NVCC),)

CUDA_OBJECTS := $(call objects_of,cuda/absent.c)
CUDA_SUMMARY := without nvcc, so it has the CPU back end only.

else

CUDA_HOME ?= $(patsubst %/bin/nvcc,%,$(realpath $(shell command -v $(NVCC))))

# Every Jetson, and one architecture for each family of cards, as far as this nvcc knows them.
# The newest also goes in as PTX, which the driver compiles for later cards.
ifeq ($(origin CUDA_ARCHS),undefined)
NVCC_ARCHS := $(shell $(NVCC) --help | grep -o "'sm_[0-9]*'" | tr -dc '0-9\n')
CUDA_ARCHS := $(filter $(NVCC_ARCHS),50 53 60 62 70 72 75 80 87 90 100 110 120)
endif
OWN_NVCCFLAGS := -std=c++14 -O3 -Isrc -I. -Wno-deprecated-gpu-targets \
	-Xcompiler -fPIC,-fno-exceptions,-fno-threadsafe-statics \
	$(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))

CUDA_OBJECTS := $(call objects_of,$(CUDA_HOST_SOURCES) $(CUDA_KERNEL_SOURCES))
CUDA_CFLAGS := $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_HOME)/include))
# The static runtime looks for the driver when it is first used, so the daemon starts without one.
CUDA_LIBS := $(addprefix -L,$(wildcard $(CUDA_HOME)/lib64 $(CUDA_HOME)/lib)) \
	-lcudart_static -ldl -lrt -pthread
CUDA_SUMMARY := with the CUDA back end for $(addprefix sm_,$(CUDA_ARCHS)).

$(BUILD)/obj/cuda/%: FILE_CFLAGS := $(CUDA_CFLAGS)

$(BUILD)/obj/%.cu.o: %.cu $(wildcard cuda/*.cuh) cuda/kernels.h src/roi/tile.h \
		$(shell find src -name sums.h) $(BUILD)/flags
	@mkdir -p $(@D)
	$(NVCC) $(OWN_NVCCFLAGS) $(NVCCFLAGS) -c -o $@ $<

endif
