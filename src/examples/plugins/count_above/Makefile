# make                    builds count_above.so against the installed roicast/plugin.h
# make CPPFLAGS=-IFOLDER  finds that header in FOLDER

CFLAGS ?= -O3 -Wall
ROICAST_CFLAGS := $(shell pkg-config --silence-errors --cflags roicast-plugin)

count_above.so: count_above.c
	$(CC) $(CPPFLAGS) $(ROICAST_CFLAGS) $(CFLAGS) $(LDFLAGS) -shared -fPIC -o $@ $< $(LDLIBS)

.PHONY: clean
clean:
	rm -f count_above.so
