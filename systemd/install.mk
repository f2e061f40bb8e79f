# make install and make uninstall. install-client and install-libroicast install only those;
# install-epics only the EPICS bridge;
# install-base leaves out the modules, and install-module-NAME adds one.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

.PHONY: install install-base install-client install-epics install-libroicast uninstall

# $(call unless_built,FILES,SOURCES,TARGET): files that are newer than their sources are installed as
# they are. Under sudo the flags and the PATH differ, and a rebuild would put another binary in place
# of the one that was tested.
unless_built = $(if $(or $(filter-out install%,$(MAKECMDGOALS)),$(strip $(foreach file,$(1),\
	$(if $(wildcard $(file)),$(shell find $(2) -type f -newer $(file)),missing)))),$(3))
with_headers = $(1) $(wildcard $(1:.c=.h))

# The loader finds a new library only through its cache, which is root's.
NEEDS_LDCONFIG = $(and $(if $(DESTDIR),,yes),$(filter /usr/lib% /usr/local/lib%,$(LIBDIR)),\
	$(filter 0,$(shell id -u)))

# Whether this goes where a running systemd looks.
IS_LIVE = $(and $(if $(DESTDIR),,yes),$(filter /usr /usr/local,$(PREFIX)),\
	$(wildcard /run/systemd/system))

# $(call install_text,FROM,TO,SED-OPTIONS), with the paths of this installation.
install_text = sed -e 's|/usr/local/|$(PREFIX)/|g' -e 's|/etc/roicast|$(SYSCONFDIR)/roicast|g' \
	$(3) $(1) | install -D -m 644 /dev/stdin "$(DESTDIR)$(2)"
AS_TEMPLATE := -e 1d -e '/^Description=/s|$$|: %i|' -e '/^Exec/s|roicast\.ini|%i.ini|' \
	-e '/^\(State\|Working\)Directory=/s|$$|/%i|' -e '/^Environment=/s|/\.nv/|/%i&|'
AS_PKG_CONFIG = $(foreach name,PREFIX LIBDIR INCLUDEDIR VERSION,-e 's|@$(name)@|$($(name))|')

install-libroicast: $(call unless_built,$(BUILD)/$(SONAME) $(BUILD)/libroicast.a,\
		src/client/lib/*.h $(call with_headers,$(LIBRARY_SOURCES)),libroicast)
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)" src/client/lib/roicast.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/$(SONAME) $(BUILD)/libroicast.a
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libroicast.so"
	@$(call install_text,src/client/lib/roicast.pc.in,$(LIBDIR)/pkgconfig/roicast.pc,$(AS_PKG_CONFIG))
	$(if $(NEEDS_LDCONFIG),ldconfig)

install-client: install-libroicast $(call unless_built,$(BUILD)/roicastctl,\
		src/client/*/*.h $(call with_headers,$(CTL_SOURCES) $(LIBRARY_SOURCES)),client)
	install -D -m 755 $(BUILD)/roicastctl "$(DESTDIR)$(PREFIX)/bin/roicastctl"
	install -D -m 644 systemd/completion.bash "$(DESTDIR)$(COMPLETIONDIR)/roicastctl"
	@$(call install_text,docs/man/roicastctl.1,$(MANDIR)/man1/roicastctl.1)

install-epics: $(call unless_built,$(BUILD)/roicast-epics,\
		src/client/*/*.h $(call with_headers,$(EPICS_SOURCES) $(CTL_SOURCES) $(LIBRARY_SOURCES)),epics)
	install -D -m 755 $(BUILD)/roicast-epics "$(DESTDIR)$(PREFIX)/bin/roicast-epics"
	@$(call install_text,docs/man/roicast-epics.1,$(MANDIR)/man1/roicast-epics.1)
	@$(call install_text,systemd/roicast-epics@.service,$(UNITDIR)/roicast-epics@.service)
	$(if $(IS_LIVE),systemctl daemon-reload)

DAEMON_UNLESS_BUILT := $(call unless_built,$(BUILD)/roicastd,$(DAEMON_FOLDERS) cuda,$(BUILD)/roicastd)
DROP_IN_FOLDERS := $(UNITDIR)/roicast.service.d $(UNITDIR)/roicast@.service.d
# $(call module_extras,NAMES,EXTENSION)
module_extras = $(foreach name,$(1),$(wildcard $(call module_folder,$(name))/*.$(2)))

# Those that were built with the daemon, whatever pkg-config finds under sudo.
INSTALLED_MODULES := $(if $(DAEMON_UNLESS_BUILT),$(MODULES),\
	$(basename $(notdir $(wildcard $(KNOWN_MODULES:%=$(BUILD)/modules/%.so)))))
install: $(INSTALLED_MODULES:%=install-module-%) install-base
install: $(if $(or $(EPICS_BASE),$(wildcard $(BUILD)/roicast-epics)),install-epics)

# The daemon looks for a module relative to itself, so LIBDIR does not apply.
install-module-%: $(DAEMON_UNLESS_BUILT) force
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/roicast" $(BUILD)/modules/$*.so
	$(foreach file,$(call module_extras,$*,rules),install -D -m 644 -t "$(DESTDIR)$(UDEVDIR)" $(file);)
	$(foreach file,$(call module_extras,$*,conf),$(foreach folder,$(DROP_IN_FOLDERS),\
		install -D -m 644 -t "$(DESTDIR)$(folder)" $(file);))

# These pages' paths without a folder are promised to stay.
LINKED_PAGES := guides/jetson internals/architecture internals/testing $(addprefix reference/,\
	alarms cameras clients configuration http measurements operation performance protocol python)

# An existing configuration is never overwritten.
install-base: install-client $(DAEMON_UNLESS_BUILT)
	install -D -m 755 $(BUILD)/roicastd "$(DESTDIR)$(PREFIX)/bin/roicastd"
	ln -sf roicastctl "$(DESTDIR)$(COMPLETIONDIR)/roicastd"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/roicast" conf/*
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/share/roicast" src/client/ctl/watch.py
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)/roicast" src/include/roicast/plugin.h
	@$(call install_text,src/include/roicast-plugin.pc.in,$(LIBDIR)/pkgconfig/roicast-plugin.pc,$(AS_PKG_CONFIG))
	$(foreach example,$(wildcard src/examples/plugins/*),install -D -m 644 \
		-t "$(DESTDIR)$(PREFIX)/share/roicast/plugins/$(notdir $(example))" \
		$(filter-out %.so %.o %.state,$(wildcard $(example)/*));)
	$(foreach file,$(wildcard docs/*.png docs/*.md docs/*/*.md),\
		install -D -m 644 $(file) "$(DESTDIR)$(PREFIX)/share/doc/roicast/$(file:docs/%=%)";)
	ln -sf -t "$(DESTDIR)$(PREFIX)/share/doc/roicast" $(LINKED_PAGES:%=%.md)
	install -D -m 644 systemd/sysusers.conf "$(DESTDIR)$(PREFIX)/lib/sysusers.d/roicast.conf"
	@$(call install_text,systemd/roicast.service,$(UNITDIR)/roicast.service,-e 1d)
	@$(call install_text,systemd/roicast.service,$(UNITDIR)/roicast@.service,$(AS_TEMPLATE))
	@$(call install_text,systemd/roicast.socket,$(UNITDIR)/roicast.socket)
	@$(call install_text,docs/man/roicastd.8,$(MANDIR)/man8/roicastd.8)
	@$(call install_text,docs/man/roicast.ini.5,$(MANDIR)/man5/roicast.ini.5)
	@test -e "$(DESTDIR)$(SYSCONFDIR)/roicast/roicast.ini" || \
		test -L "$(DESTDIR)$(SYSCONFDIR)/roicast/roicast.ini" || \
		$(call install_text,conf/roicast.ini,$(SYSCONFDIR)/roicast/roicast.ini)
	$(if $(IS_LIVE),systemd-sysusers $(PREFIX)/lib/sysusers.d/roicast.conf && systemctl daemon-reload)

# The configuration, the results and the user who owns them stay.
uninstall:
	$(if $(IS_LIVE),-systemctl disable --now roicast.socket roicast.service)
	$(if $(IS_LIVE),-systemctl stop 'roicast@*.service' && systemctl disable roicast@.service)
	$(if $(and $(IS_LIVE),$(wildcard $(UNITDIR)/roicast-epics@.service)),\
		-systemctl stop 'roicast-epics@*.service' && systemctl disable roicast-epics@.service)
	rm -f "$(DESTDIR)$(PREFIX)/bin/roicast-epics" "$(DESTDIR)$(MANDIR)/man1/roicast-epics.1" \
		"$(DESTDIR)$(UNITDIR)/roicast-epics@.service"
	rm -f "$(DESTDIR)$(PREFIX)/bin/roicastd" "$(DESTDIR)$(PREFIX)/lib/sysusers.d/roicast.conf" \
		$(foreach unit,.service @.service .socket,"$(DESTDIR)$(UNITDIR)/roicast$(unit)") \
		"$(DESTDIR)$(MANDIR)/man8/roicastd.8" "$(DESTDIR)$(MANDIR)/man5/roicast.ini.5"
	rm -f "$(DESTDIR)$(COMPLETIONDIR)/roicastd" "$(DESTDIR)$(COMPLETIONDIR)/roicastctl"
	rm -f "$(DESTDIR)$(PREFIX)/bin/roicastctl" "$(DESTDIR)$(MANDIR)/man1/roicastctl.1" \
		$(foreach file,$(SONAME) libroicast.so libroicast.a pkgconfig/roicast.pc \
			pkgconfig/roicast-plugin.pc,\
			"$(DESTDIR)$(LIBDIR)/$(file)") "$(DESTDIR)$(INCLUDEDIR)/roicast.h"
	$(if $(NEEDS_LDCONFIG),ldconfig)
	rm -f $(foreach file,$(notdir $(call module_extras,$(KNOWN_MODULES),rules)),"$(DESTDIR)$(UDEVDIR)/$(file)") \
		$(foreach file,$(notdir $(call module_extras,$(KNOWN_MODULES),conf)),\
			$(DROP_IN_FOLDERS:%="$(DESTDIR)%/$(file)"))
	rm -rf "$(DESTDIR)$(PREFIX)/share/roicast" "$(DESTDIR)$(PREFIX)/share/doc/roicast" \
		"$(DESTDIR)$(INCLUDEDIR)/roicast" "$(DESTDIR)$(PREFIX)/lib/roicast"
	$(if $(IS_LIVE),systemctl daemon-reload)
