# make            build/roicastd, with the CUDA back end if nvcc is found, its modules and the clients
# make client     only libroicast and roicastctl; see src/client/client.mk
# make epics      only roicast-epics, given EPICS_BASE; see src/client/epics/epics.mk
# make install    honours PREFIX and DESTDIR; see systemd/install.mk
# make check      and the other targets for developers are in test/checks.mk
#
# No target installs a package. This file keeps to GNU make 4.1.

VERSION := 0.1.0

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

# JetPack leaves nvcc off the PATH. NVCC= builds without it.
ifeq ($(origin NVCC),undefined)
NVCC := $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
endif

PACKAGES := libevent_core libevent_extra jansson libv4l2 libv4lconvert libjpeg libsystemd muparser \
	cminpack libpng libtiff-4 openssl
WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wno-format-truncation -Wundef -Wvla \
	-Wno-missing-field-initializers
# Without contraction, every machine rounds the derived fields alike.
COMMON_CFLAGS = -std=gnu11 -D_GNU_SOURCE -DROICAST_VERSION='"$(VERSION)"' -Isrc -Isrc/include -I. -pthread \
	-ffp-contract=off -fno-math-errno $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes
OWN_CFLAGS = $(COMMON_CFLAGS) $(PACKAGE_CFLAGS)
PACKAGE_CFLAGS := $(shell $(PKG_CONFIG) --silence-errors --cflags $(PACKAGES))
# Older packages of inih and libmosquitto have no pkg-config file. That of libevent_openssl would
# link a second copy of libevent's core.
OWN_LIBS := -levent_openssl $(shell $(PKG_CONFIG) --silence-errors --libs $(PACKAGES)) \
	$(shell $(PKG_CONFIG) --silence-errors --libs inih || echo -linih) \
	$(shell $(PKG_CONFIG) --silence-errors --libs libmosquitto || echo -lmosquitto) -lstdc++ -ldl -lm -pthread

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
DAEMON_FOLDERS := $(filter-out src/client src/examples,$(wildcard src/*))
objects_of = $(patsubst %,$(BUILD)/obj/%.o,$(1))

.DEFAULT_GOAL := all
include src/base/module.mk

DAEMON_SOURCES := $(filter-out $(call module_sources,$(KNOWN_MODULES)),\
	$(sort $(shell find $(DAEMON_FOLDERS) -name '*.c' -o -name '*.cc')))
# A kernel's file name says which processors it is for; src/roi/kernel.h has the rule.
named = $(foreach file,$(DAEMON_SOURCES),$(if $(filter $(1),$(notdir $(file))),$(file)))
SIMD_x86_64 := $(call named,vector% avx2%)
SIMD_aarch64 := $(call named,vector% neon%)
SOURCES := $(filter-out $(SIMD_x86_64) $(SIMD_aarch64),$(DAEMON_SOURCES)) $(SIMD_$(MACHINE))
CORE_OBJECTS := $(call objects_of,$(filter-out src/daemon/main.c,$(SOURCES)))
MAIN_OBJECT := $(call objects_of,src/daemon/main.c)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean force libraries

all: $(BUILD)/roicastd

include cuda/cuda.mk
include src/client/client.mk
include src/client/epics/epics.mk

$(BUILD)/roicastd: $(MAIN_OBJECT) $(CORE_OBJECTS) $(CUDA_OBJECTS) $(BUILD)/exports
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--dynamic-list=$(BUILD)/exports -o $@ $(filter %.o,$^) \
		$(OWN_LIBS) $(CUDA_LIBS) $(LDLIBS)
	@echo "Built $@ $(CUDA_SUMMARY)$(if $(MODULES), Modules: $(MODULES).)"

# Fields and colours are computed in plain loops, which the compiler may vectorise. No result changes.
$(call objects_of,$(filter-out $(SIMD_$(MACHINE)),$(filter src/measure/% src/frame/channel.c,$(SOURCES)))): \
	FILE_CFLAGS := -ftree-vectorize -fno-trapping-math

# Only these files are built for more than the baseline, and only called where the processor has it.
ifeq ($(MACHINE),x86_64)
$(call objects_of,$(SIMD_x86_64)): FILE_CFLAGS := -mavx2
$(BUILD)/obj/src/frame/unpack_vectors.c.o: FILE_CFLAGS := -mssse3
endif

# The page is part of the program. page.c says how.
PAGE_FILES := $(sort $(wildcard $(addprefix src/http/page/*.,html css js svg)))
PAGE_CFLAGS := -DPAGE_FILES='$(foreach file,$(notdir $(PAGE_FILES)),EMBED("$(file)"))'
$(BUILD)/obj/src/http/page.c.o: FILE_CFLAGS := $(PAGE_CFLAGS)
$(BUILD)/obj/src/http/page.c.o: $(PAGE_FILES) src/http/page/.
# So is the script that runs a Python plugin.
$(BUILD)/obj/src/plugin/python/child.c.o: src/plugin/python/worker.py

$(BUILD)/obj/%.c.o: %.c $(BUILD)/flags | libraries
	@mkdir -p $(@D)
	$(CC) $(OWN_CFLAGS) $(FILE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# One file is C++, for muparser. $(CC) compiles it, so that a cross build names only one compiler.
# The headers of muparser 2.2 use std::auto_ptr.
OWN_CXXFLAGS = -std=gnu++11 -fno-rtti -Isrc $(WARNINGS) -Wno-deprecated-declarations $(PACKAGE_CFLAGS)
$(BUILD)/obj/%.cc.o: %.cc $(BUILD)/flags | libraries
	@mkdir -p $(@D)
	$(CC) $(OWN_CXXFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# $(call note_flags,FLAGS) changes its target only when they do, and then everything is rebuilt.
note_flags = @mkdir -p $(@D); flags='$(subst ',,$(1))'; \
	echo "$$flags" | cmp -s - $@ || echo "$$flags" > $@
$(BUILD)/flags: force
	$(call note_flags,$(CC) $(OWN_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(NVCC) $(OWN_NVCCFLAGS))

libraries:
	@{ $(PKG_CONFIG) --exists $(PACKAGES) && \
	   $(CC) $(CPPFLAGS) $(CFLAGS) -include ini.h -include mosquitto.h -E -x c /dev/null; \
	 } > /dev/null 2>&1 || { \
	   echo "Libraries are missing. On Debian or Ubuntu, scripts/demo installs them, or:" >&2; \
	   echo "  sudo apt-get install pkg-config libevent-dev libinih-dev libv4l-dev libjpeg-dev" \
	        "libsystemd-dev libjansson-dev libmosquitto-dev libmuparser-dev libcminpack-dev" \
	        "libpng-dev libtiff-dev libssl-dev libcurl4-openssl-dev" >&2; \
	   exit 1; }

clean:
	rm -rf $(BUILD)

include systemd/install.mk
-include test/checks.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2> /dev/null)
