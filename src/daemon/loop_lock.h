/* Lets another thread act as the event loop while the loop sleeps, which saves waking it.
 *
 * The loop's thread holds the lock at all other times, so no callback needs to know of it. The
 * other thread may add and delete descriptors' events. After it adds a timer it must wake the loop.
 */
#pragma once

#include <event2/event.h>

#include "base/common.h"

/* event_base_dispatch, with the lock. It is never given up outside this call. */
int loop_lock_dispatch(struct event_base *base);

MUST_USE bool loop_lock_try(void);
void loop_lock_release(void);
