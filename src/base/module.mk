# Modules; see module.h. `make list-modules` shows which are built, and MODULES='NAME...' chooses.
#
# A module is a folder NAME, two levels down in src, with these files:
#
#   module.mk   sets NAME_PACKAGES to its libraries, as pkg-config calls them
#   type.c      its name and keys, without those libraries; this file goes into roicastd
#   *.c         the rest, which goes into $(BUILD)/modules/NAME.so if the libraries are found
#   control     the last lines of its Debian package's control file
#   postinst    optional: that package's script
#   *.rules     optional: udev rules
#   *.conf      optional: drop-ins for the service
#
# Its Debian build packages are a row of MODULE_PACKAGES in scripts/packages.sh.

MODULE_FOLDERS := $(patsubst %/module.mk,%,$(wildcard src/*/*/module.mk))
KNOWN_MODULES := $(notdir $(MODULE_FOLDERS))
include $(MODULE_FOLDERS:=/module.mk)

ifeq ($(origin MODULES),undefined)
MODULES := $(strip $(foreach name,$(KNOWN_MODULES),\
	$(shell $(PKG_CONFIG) --exists $($(name)_PACKAGES) && echo $(name))))
endif
MODULE_FILES := $(MODULES:%=$(BUILD)/modules/%.so)

module_folder = $(filter %/$(1),$(MODULE_FOLDERS))
# $(call module_sources,NAMES)
module_sources = $(filter-out %/type.c,$(foreach name,$(1),$(wildcard $(call module_folder,$(name))/*.c)))
# The libraries' headers do not keep to our warnings. GLib replaces MIN and MAX, so ours come first.
MODULE_CFLAGS := -include base/common.h $(patsubst -I%,-isystem %,\
	$(foreach name,$(MODULES),$(shell $(PKG_CONFIG) --cflags $($(name)_PACKAGES))))
MODULE_OBJECTS := $(call objects_of,$(call module_sources,$(MODULES)))
$(MODULE_OBJECTS): FILE_CFLAGS := $(MODULE_CFLAGS) -fPIC -fvisibility=hidden

BUILD_ID_INPUTS := $(sort $(shell find $(DAEMON_FOLDERS) -name '*.[ch]'))
BUILD_ID_OBJECT := $(call objects_of,src/base/module_build_id.c)
$(BUILD_ID_OBJECT): $(BUILD_ID_INPUTS)
$(BUILD_ID_OBJECT): FILE_CFLAGS = -fPIC \
	-DBUILD_ID='"$(VERSION) $(firstword $(shell cat $(BUILD_ID_INPUTS) | sha256sum))"'

$(foreach name,$(MODULES),\
	$(eval $(BUILD)/modules/$(name).so: $(call objects_of,$(call module_sources,$(name)))))
$(MODULE_FILES): $(BUILD)/modules/%.so: $(BUILD_ID_OBJECT)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $^ $(shell $(PKG_CONFIG) --libs $($*_PACKAGES)) -lm -pthread

# roicastd exports only what its modules use. Any other name of its own could take the place of a
# function of the same name in a library or a plugin.
NM ?= $(shell $(CC) -print-prog-name=nm)
$(BUILD)/exports: $(MODULE_FILES) $(BUILD)/modules/list
	rm -f $(filter-out $(MODULE_FILES),$(KNOWN_MODULES:%=$(BUILD)/modules/%.so))
	{ echo '{ module_load;'; $(foreach file,$(MODULE_FILES),\
		$(NM) -Du $(file) | awk '$$NF !~ /@/ { print $$NF ";" }';) echo '};'; } > $@

$(BUILD)/modules/list: force
	$(call note_flags,$(MODULES))

.PHONY: list-modules
list-modules:
	@$(foreach name,$(KNOWN_MODULES),\
		echo "$(name): $(if $(filter $(name),$(MODULES)),built,not built); needs $($(name)_PACKAGES)";) true
