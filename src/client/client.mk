# make client      libroicast and roicastctl, which need none of the daemon's libraries
# make libroicast  the library alone, which needs only the C library

# It rises only if a program built for an earlier release would break.
SONAME := libroicast.so.1
CTL_PACKAGES := libcurl jansson libpng libtiff-4
# That of the compiler's target, which need not be this machine.
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

LIBRARY_SOURCES := $(wildcard src/client/lib/*.c) src/net/address.c \
	$(patsubst %,src/base/%.c,buffer clock error memory utf8 wake)
CTL_SOURCES := $(wildcard src/client/ctl/*.c) src/base/file.c src/base/listener_mark.c src/wire/json.c
client_objects_of = $(patsubst %,$(BUILD)/obj/client/%.o,$(1))
LIBRARY_OBJECTS := $(call client_objects_of,$(LIBRARY_SOURCES))
CTL_OBJECTS := $(call client_objects_of,$(CTL_SOURCES))
CTL_CFLAGS := $(shell $(PKG_CONFIG) --silence-errors --cflags $(CTL_PACKAGES))
CTL_LIBS := $(shell $(PKG_CONFIG) --silence-errors --libs $(CTL_PACKAGES))
CLIENT_CFLAGS = $(COMMON_CFLAGS) $(CTL_CFLAGS) -fPIC -fno-semantic-interposition

.PHONY: client libroicast ctl-libraries

all: client
client: libroicast $(BUILD)/roicastctl
libroicast: $(BUILD)/libroicast.so $(BUILD)/libroicast.a

# The thread that looks up a name may outlive its client, so the library is never unloaded.
$(BUILD)/$(SONAME): $(LIBRARY_OBJECTS) src/client/lib/roicast.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME),-z,nodelete \
		-Wl,--version-script,src/client/lib/roicast.map -o $@ $(LIBRARY_OBJECTS) -pthread

$(BUILD)/libroicast.so: $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $@

# One object, whose inner names cannot clash with those of the program that links it.
$(BUILD)/libroicast.a: $(LIBRARY_OBJECTS)
	$(CC) -r -nostdlib -no-pie -o $(BUILD)/obj/client/roicast.o $^
	$(OBJCOPY) --wildcard --keep-global-symbol='roicast_*' $(BUILD)/obj/client/roicast.o
	rm -f $@ && $(AR) qcs $@ $(BUILD)/obj/client/roicast.o

$(BUILD)/roicastctl: $(CTL_OBJECTS) $(LIBRARY_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(CTL_LIBS) -lm -pthread $(LDLIBS)

# objcopy cannot rename what waits for link-time optimisation.
$(LIBRARY_OBJECTS) $(CTL_OBJECTS): $(BUILD)/obj/client/%.o: % $(BUILD)/client-flags
	@mkdir -p $(@D)
	$(CC) $(CLIENT_CFLAGS) $(CPPFLAGS) $(CFLAGS) -fno-lto -MMD -MP -c -o $@ $<

$(BUILD)/client-flags: force
	$(call note_flags,$(CC) $(CLIENT_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS))

$(CTL_OBJECTS): | ctl-libraries
ctl-libraries:
	@$(PKG_CONFIG) --exists $(CTL_PACKAGES) || { \
	   echo "Libraries that roicastctl needs are missing. On Debian or Ubuntu:" >&2; \
	   echo "  sudo apt-get install pkg-config libcurl4-openssl-dev libjansson-dev libpng-dev libtiff-dev" >&2; \
	   exit 1; }
