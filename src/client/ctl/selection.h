/* The fields of a layout that --rois and --fields choose, in the layout's order. */
#pragma once

#include "client/ctl/options.h"
#include "client/lib/roicast.h"

struct cell {
    const char *roi, *name;
    struct roicast_field *field;
    bool is_array;
};

struct row {
    const char *name;
    size_t first, count; /* Its cells. */
};

/* All zeros is empty. Its names are the client's, so make it anew at each hello. */
struct selection {
    struct row *rows;
    struct cell *cells;
    size_t row_count, row_capacity, cell_count, cell_capacity;
};

static inline bool selection_is_integer(struct roicast_field *field)
{
    int type = roicast_field_type(field);
    return type != ROICAST_DOUBLE && type != ROICAST_FLOAT;
}

/* `spots` chooses spots.3.4, and so does `spots.3`. */
bool selection_word_chooses(const char *word, size_t length, const char *name);
bool selection_list_chooses(const char *list, const char *name); /* NULL chooses all. */

/* Adds the value of an option, "rois" or "fields", to its list, which the caller frees. */
MUST_USE bool selection_add_names(char **list, const char *option, const char *names,
                                  struct error *err);

/* An ROI with none of the fields is left out. */
MUST_USE bool selection_make(struct selection *selection, const struct roicast *client,
                             const struct options *options, struct error *err);
void selection_free(struct selection *selection);

/* Refuses a name in the options that chose nothing, and says what there is. */
MUST_USE bool selection_check(const struct selection *selection, const struct roicast *client,
                              const struct options *options, struct error *err);
