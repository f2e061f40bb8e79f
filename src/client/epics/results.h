/* The PVs that an output's messages fill: the fields, the rules, seq, source and lost. */
#pragma once

#include "client/ctl/selection.h"
#include "client/epics/ioc.h"

/* Fill the first members, with zeros after them. */
struct results {
    struct roicast *client;
    const struct options *options;
    int64_t period_ns; /* The least time between two updates of a field. */
    int64_t lost;
    bool has_checked_names; /* Those of --rois and --fields are checked once. */

    struct selection selection;
    struct binding *bindings;
    size_t binding_count, binding_capacity;
    double *elements; /* Room for the longest waveform. */
    size_t element_capacity;
    struct pv *seq_pv, *source_pv, *lost_pv;

    bool has_unsent_frame;
    int64_t seq, time_us, due_ns, heard_ns;
};

/* Declares the PVs that do not depend on the layout. */
MUST_USE bool results_open(struct results *results, struct error *err);

/* Declares the PVs of the hello that roicast_next has just returned. */
MUST_USE bool results_take_hello(struct results *results, struct error *err);

/* After ioc_start, for whatever roicast_next has just returned, ROICAST_NOTHING included. */
MUST_USE bool results_take(struct results *results, int kind, struct error *err);

/* The longest that roicast_next may wait. */
int results_timeout_ms(const struct results *results);
