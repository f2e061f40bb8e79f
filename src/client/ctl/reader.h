/* What watch and dump share: the client, the chosen fields, and when to stop. */
#pragma once

#include "client/ctl/selection.h"

struct reader {
    const struct options *options;
    struct roicast *client;
    struct selection selection;
    bool is_file;
    bool has_hello, has_rois; /* At any time so far. */
    int64_t deadline_ns;
};

/* From here on SIGINT, SIGTERM, SIGHUP and SIGQUIT end the reader. Close it whatever the result. */
MUST_USE bool reader_open(struct reader *reader, const struct options *options, struct error *err);
void reader_close(struct reader *reader);

/* Whether a signal has come. */
bool reader_is_interrupted(void);

/* Whether a signal has come or --seconds have passed. */
bool reader_is_over(const struct reader *reader);

/* How long to wait for a message, without passing --seconds or `due_ns`. */
int reader_timeout_ms(const struct reader *reader, int64_t due_ns);

/* Call it at each hello. A name that is missing from the first layout with ROIs is an error. Later
 * it is not, since a reload may take an ROI away for a while. */
MUST_USE bool reader_take_hello(struct reader *reader, struct error *err);

/* Call it when ROICAST_END or ROICAST_DISCONNECTED ends the reading. Fails unless the daemon has
 * stopped cleanly. */
MUST_USE bool reader_check_end(const struct reader *reader, int kind, struct error *err);

/* Fails with advice if no hello was ever received. */
MUST_USE bool reader_check_received(const struct reader *reader, struct error *err);
