/* The PVs that stand for the daemon's HTTP API: rects, controls and the reference. A thread of
 * their own reads them each second and sends clients' writes, so no request delays a frame. */
#pragma once

#include "client/ctl/options.h"

/* Before ioc_start. Declares the PVs. A daemon that is away is no failure; a bad token is. */
MUST_USE bool settings_open(const struct options *options, bool allows_writes, struct error *err);

/* After ioc_start. */
MUST_USE bool settings_start(struct error *err);

/* Has them read again now. Any thread may call it, between settings_open and the exit. */
void settings_wake(void);

/* Waits until the writes that have come are done. */
void settings_stop(void);
