# make                    builds spectrum.so against the installed roicast/plugin.h
# make CPPFLAGS=-IFOLDER  finds that header in FOLDER
# make NVCC=              leaves the CUDA part out, even if nvcc is found
#
# It needs FFTW: on Debian or Ubuntu, libfftw3-dev.

CFLAGS ?= -O3 -Wall
NVCCFLAGS ?= -O3
ROICAST_CFLAGS := $(shell pkg-config --silence-errors --cflags roicast-plugin)
# JetPack leaves nvcc off the PATH.
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
COMPILE = $(CC) $(CPPFLAGS) $(ROICAST_CFLAGS) $(CFLAGS) -fno-math-errno -fPIC

spectrum.so: spectrum.c spectrum.h $(if $(NVCC),spectrum.cu)
ifeq ($(NVCC),)
	$(COMPILE) $(LDFLAGS) -shared -o $@ spectrum.c -lfftw3 -lm $(LDLIBS)
else
	$(COMPILE) -DWITH_CUDA -c -o spectrum.o spectrum.c
	$(NVCC) $(CPPFLAGS) $(ROICAST_CFLAGS) $(NVCCFLAGS) -Xcompiler -fPIC -shared -o $@ \
		spectrum.cu spectrum.o -lfftw3 -lm $(LDLIBS)
endif

.PHONY: clean
clean:
	rm -f spectrum.so spectrum.o
