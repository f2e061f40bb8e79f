# make install and make uninstall.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
MANDIR ?= $(PREFIX)/share/man

.PHONY: install uninstall

# A daemon that is newer than its sources is installed as it is. Under sudo the flags and the PATH
# differ, and a rebuild would put another binary in place of the one that was tested.
IS_BUILT = $(and $(wildcard $(BUILD)/roicastd),\
	$(if $(shell find src cuda -type f -newer $(BUILD)/roicastd),,yes))

# Whether this goes where a running systemd looks.
IS_LIVE = $(and $(if $(DESTDIR),,yes),$(filter /usr /usr/local,$(PREFIX)),\
	$(wildcard /run/systemd/system))

# $(call install_text,FROM,TO,SED-OPTIONS), with the paths of this installation.
install_text = sed -e 's|/usr/local/|$(PREFIX)/|g' -e 's|/etc/roicast|$(SYSCONFDIR)/roicast|g' \
	$(3) $(1) | install -D -m 644 /dev/stdin "$(DESTDIR)$(2)"
AS_TEMPLATE := -e 1d -e '/^Description=/s|$$|: %i|' -e '/^Exec/s|roicast\.ini|%i.ini|' \
	-e '/^\(State\|Working\)Directory=/s|$$|/%i|'

# An existing configuration is never overwritten.
install: $(if $(and $(IS_BUILT),$(if $(filter-out install,$(MAKECMDGOALS)),,alone)),,all)
	install -D -m 755 $(BUILD)/roicastd "$(DESTDIR)$(PREFIX)/bin/roicastd"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/roicast" conf/*
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/share/roicast" scripts/watch.py
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/roicast" docs/*.md docs/*.png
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
	rm -f "$(DESTDIR)$(PREFIX)/bin/roicastd" "$(DESTDIR)$(PREFIX)/lib/sysusers.d/roicast.conf" \
		$(foreach unit,.service @.service .socket,"$(DESTDIR)$(UNITDIR)/roicast$(unit)") \
		"$(DESTDIR)$(MANDIR)/man8/roicastd.8" "$(DESTDIR)$(MANDIR)/man5/roicast.ini.5"
	rm -rf "$(DESTDIR)$(PREFIX)/share/roicast" "$(DESTDIR)$(PREFIX)/share/doc/roicast"
	$(if $(IS_LIVE),systemctl daemon-reload)
