# make EPICS_BASE=FOLDER  also builds roicast-epics, on that EPICS base 7; `make epics` builds only it
# make install-epics      installs it; so does `make install`, if it has been built

EPICS_SOURCES := $(wildcard src/client/epics/*.c)
EPICS_OBJECTS := $(call client_objects_of,$(EPICS_SOURCES) src/base/thread.c)
EPICS_HOST_ARCH ?= linux-$(MACHINE)
EPICS_LIBDIR = $(abspath $(EPICS_BASE))/lib/$(EPICS_HOST_ARCH)
epics_cflags = $(addprefix -isystem $(1)/include,/ /os/Linux /compiler/gcc) \
	-DEPICS_DBD_FOLDER='"$(abspath $(1))/dbd"'
# EPICS finds the record types and the servers by name, so the linker must not drop them.
EPICS_LIBS = -L$(EPICS_LIBDIR) -Wl,-rpath,$(EPICS_LIBDIR),--no-as-needed \
	-lqsrv -lpvAccessIOC -lpvAccess -lpvData -ldbRecStd -ldbCore -lca -lCom -Wl,--as-needed

.PHONY: epics epics-base

all: $(if $(EPICS_BASE),epics)
epics: $(BUILD)/roicast-epics

# An archive, so that the linker takes only the parts of roicastctl that are used.
$(BUILD)/obj/client/ctl.a: $(filter-out %/main.c.o,$(CTL_OBJECTS))
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/roicast-epics: $(EPICS_OBJECTS) $(BUILD)/obj/client/ctl.a $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(EPICS_LIBS) $(CTL_LIBS) -lm -pthread $(LDLIBS)

$(EPICS_OBJECTS): $(BUILD)/obj/client/%.o: % $(BUILD)/epics-flags | ctl-libraries
	@mkdir -p $(@D)
	$(CC) $(CLIENT_CFLAGS) $(call epics_cflags,$(EPICS_BASE)) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/epics-flags: force | epics-base
	$(call note_flags,$(CC) $(CLIENT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(EPICS_LIBDIR))

epics-base:
	@test -e "$(EPICS_BASE)/dbd/softIocPVA.dbd" -a -e "$(EPICS_LIBDIR)/libqsrv.so" || { \
	   echo "roicast-epics needs EPICS_BASE=FOLDER, where a built EPICS base 7 has" \
	        "dbd/softIocPVA.dbd and lib/$(EPICS_HOST_ARCH)/libqsrv.so. It is '$(EPICS_BASE)'." >&2; \
	   exit 1; }
