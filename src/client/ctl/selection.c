#include "client/ctl/selection.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

enum { MOST_LISTED_BYTES = 300 };

/* Moves `list` to its next word, and returns that word's length. */
static size_t next_word(const char **list)
{
    *list += strspn(*list, OPTIONS_SEPARATORS);
    return strcspn(*list, OPTIONS_SEPARATORS);
}

bool selection_word_chooses(const char *word, size_t length, const char *name)
{
    return strncmp(word, name, length) == 0 && (name[length] == '\0' || name[length] == '.');
}

bool selection_list_chooses(const char *list, const char *name)
{
    for (size_t length; list && (length = next_word(&list)) > 0; list += length) {
        if (selection_word_chooses(list, length, name))
            return true;
    }
    return !list;
}

bool selection_add_names(char **list, const char *option, const char *names, struct error *err)
{
    char *longer;
    if (!names[strspn(names, OPTIONS_SEPARATORS)])
        return error_set_usage(err, "--%s takes one name or more; leave it out for all", option);
    if (asprintf(&longer, "%s,%s", *list ? *list : "", names) < 0)
        return error_set(err, "there is no memory left");
    free(*list);
    *list = longer;
    return true;
}

static bool add_cell(struct selection *selection, const struct roicast *client, const char *roi,
                     const char *name, struct error *err)
{
    struct cell *cells = memory_grow(selection->cells, &selection->cell_capacity,
                                     selection->cell_count + 1, sizeof *cells, "the fields", err);
    if (!cells)
        return false;
    selection->cells = cells;
    struct roicast_field *field = roicast_field_create(client, roi, name);
    if (!field)
        return error_set(err, "there is no memory left");
    cells[selection->cell_count++] = (struct cell){roi, name, field, roicast_field_is_array(field)};
    return true;
}

static bool add_row(struct selection *selection, const struct roicast *client, const char *roi,
                    const char *fields, struct error *err)
{
    size_t first = selection->cell_count;
    const char *name;
    for (size_t i = 0; (name = roicast_field_name(client, roi, i)); i++) {
        if (selection_list_chooses(fields, name) && !add_cell(selection, client, roi, name, err))
            return false;
    }
    if (selection->cell_count == first)
        return true;
    struct row *rows = memory_grow(selection->rows, &selection->row_capacity,
                                   selection->row_count + 1, sizeof *rows, "the ROIs", err);
    if (!rows)
        return false;
    selection->rows = rows;
    rows[selection->row_count++] = (struct row){roi, first, selection->cell_count - first};
    return true;
}

static void clear(struct selection *selection)
{
    for (size_t i = 0; i < selection->cell_count; i++)
        roicast_field_destroy(selection->cells[i].field);
    selection->cell_count = selection->row_count = 0;
}

bool selection_make(struct selection *selection, const struct roicast *client,
                    const struct options *options, struct error *err)
{
    clear(selection);
    const char *roi;
    for (size_t i = 0; (roi = roicast_roi_name(client, i)); i++) {
        if (selection_list_chooses(options->rois, roi) &&
            !add_row(selection, client, roi, options->fields, err))
            return false;
    }
    return true;
}

void selection_free(struct selection *selection)
{
    clear(selection);
    free(selection->cells);
    free(selection->rows);
}

/* Adds what stands before the name's first dot, unless it is there or the list is long enough. */
static void list_name(struct buffer *list, const char *name)
{
    if (list->size > MOST_LISTED_BYTES || selection_list_chooses(buffer_text(list), name))
        return;
    buffer_printf(list, "%s%.*s", list->size > 0 ? ", " : "", (int)strcspn(name, "."), name);
    if (list->size > MOST_LISTED_BYTES)
        buffer_printf(list, " and more");
}

static bool check_roi(const struct roicast *client, const char *word, size_t length,
                      struct error *err)
{
    struct buffer known = {0};
    const char *roi;
    for (size_t i = 0;
         (roi = roicast_roi_name(client, i)) && !selection_word_chooses(word, length, roi); i++)
        list_name(&known, roi);
    if (!roi)
        error_set_usage(err, "the output has no ROI '%.*s'; its sections are %s", (int)length, word,
                        buffer_text(&known));
    buffer_free(&known);
    return roi != NULL;
}

static bool check_field(const struct selection *selection, const struct roicast *client,
                        const char *rois, const char *word, size_t length, struct error *err)
{
    for (size_t i = 0; i < selection->cell_count; i++) {
        if (selection_word_chooses(word, length, selection->cells[i].name))
            return true;
    }
    struct buffer known = {0};
    const char *roi, *name;
    for (size_t i = 0; (roi = roicast_roi_name(client, i)); i++) {
        for (size_t j = 0;
             selection_list_chooses(rois, roi) && (name = roicast_field_name(client, roi, j)); j++)
            list_name(&known, name);
    }
    error_set_usage(err, "none of these ROIs has a field '%.*s'; they have %s", (int)length, word,
                    buffer_text(&known));
    buffer_free(&known);
    return false;
}

bool selection_check(const struct selection *selection, const struct roicast *client,
                     const struct options *options, struct error *err)
{
    size_t length;
    for (const char *word = options->rois; word && (length = next_word(&word)) > 0;
         word += length) {
        if (!check_roi(client, word, length, err))
            return false;
    }
    for (const char *word = options->fields; word && (length = next_word(&word)) > 0;
         word += length) {
        if (!check_field(selection, client, options->rois, word, length, err))
            return false;
    }
    return true;
}
