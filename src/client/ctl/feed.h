/* What watch and dump share: the client, the chosen fields, and when to stop. */
#pragma once

#include "client/ctl/selection.h"

struct feed {
    const struct options *options;
    struct roicast *client;
    struct selection selection;
    bool is_file;
    bool has_hello, has_rois; /* Ever. */
    int64_t deadline_ns;
};

/* From here on SIGINT, SIGTERM, SIGHUP and SIGQUIT end the feed. Close it whatever the result. */
MUST_USE bool feed_open(struct feed *feed, const struct options *options, struct error *err);
void feed_close(struct feed *feed);

/* Whether a signal has come; and whether that has, or the time is up. */
bool feed_is_interrupted(void);
bool feed_is_over(const struct feed *feed);

/* How long to wait for a message, so that the end and `due_ns` are met. */
int feed_patience_ms(const struct feed *feed, int64_t due_ns);

/* Call it at each hello. A name that is missing from the first layout with ROIs is an error. Later
 * it is not, since a reload may take an ROI away for a while. */
MUST_USE bool feed_take_hello(struct feed *feed, struct error *err);

/* Fails, with what to do, if no daemon was ever heard. */
MUST_USE bool feed_check_heard(const struct feed *feed, struct error *err);
