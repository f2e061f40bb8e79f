#include "client/ctl/table.h"

#include <math.h>
#include <string.h>

#include "client/ctl/text.h"

/* A column's width depends only on the layout, so that nothing moves while the numbers change. */
enum { NUMBER_COLUMNS = 12, CELL_BYTES = 160 };

struct table {
    struct buffer *out;
    const struct selection *selection;
    size_t name_columns, value_columns;
    size_t first, most, line_count;
};

static void format_heading(const struct cell *cell, char text[CELL_BYTES])
{
    const char *unit = roicast_field_unit(cell->field);
    if (unit)
        snprintf(text, CELL_BYTES, "%s (%s)", cell->name, unit);
    else
        snprintf(text, CELL_BYTES, "%s", cell->name);
}

/* As "[480x640]". */
static void format_shape(struct roicast_field *field, char text[CELL_BYTES])
{
    size_t used = 0;
    for (size_t axis = 0; axis < roicast_field_rank(field); axis++)
        used += (size_t)snprintf(text + used, CELL_BYTES - used, "%c%zu", axis == 0 ? '[' : 'x',
                                 roicast_field_shape(field, axis));
    snprintf(text + used, CELL_BYTES - used, "]");
}

static void format_value(const struct cell *cell, char text[CELL_BYTES])
{
    double value = roicast_field_real(cell->field, 0);
    bool is_whole = selection_is_integer(cell->field) || fabs(value) >= 1e6;
    if (cell->is_array)
        format_shape(cell->field, text);
    else if (isnan(value))
        snprintf(text, CELL_BYTES, "%s", roicast_field_data(cell->field) ? "null" : "");
    else if (fabs(value) >= 1e10 || (fabs(value) < 0.001 && value != 0))
        snprintf(text, CELL_BYTES, "%.3e", value);
    else
        snprintf(text, CELL_BYTES, "%.*f", is_whole ? 0 : 3, value);
}

/* Wide enough for the heading and for this ROI's shape, if the screen is. */
static size_t column_width(const struct table *table, const struct cell *cell)
{
    char text[CELL_BYTES];
    format_heading(cell, text);
    size_t width = text_append_cut(NULL, text, SIZE_MAX) + 1;
    format_shape(cell->field, text);
    width = MAX(width, strlen(text) + 1);
    return MIN(MAX(width, NUMBER_COLUMNS), table->value_columns);
}

/* Counts a line, and returns whether it is visible. */
static bool begin_line(struct table *table)
{
    size_t line = table->line_count++;
    return line >= table->first && line - table->first < table->most;
}

/* The fields from `start` to before `end` of `row`, in the columns of the group's first row.
 * Without a `row`, their headings. */
static void add_line(struct table *table, const struct row *group, const struct row *row,
                     size_t start, size_t end)
{
    if (!begin_line(table))
        return;
    const struct cell *cells = table->selection->cells;
    size_t used = text_append_cut(table->out, row ? row->name : "ROI", table->name_columns);
    buffer_printf(table->out, "%*s", (int)(table->name_columns - used), "");
    for (size_t i = start; i < end; i++) {
        char text[CELL_BYTES];
        if (row)
            format_value(&cells[row->first + i], text);
        else
            format_heading(&cells[group->first + i], text);
        size_t width = column_width(table, &cells[group->first + i]);
        size_t most = row ? SIZE_MAX : width - 1; /* A value that is cut would be a wrong one. */
        used = text_append_cut(NULL, text, most);
        buffer_printf(table->out, "%*s", (int)(width - MIN(used, width - 1)), "");
        text_append_cut(table->out, text, most);
    }
    buffer_append(table->out, "\n", 1);
}

static bool have_same_headings(const struct selection *selection, const struct row *first,
                               const struct row *second)
{
    for (size_t i = 0; first->count == second->count && i < first->count; i++) {
        const struct cell *a = &selection->cells[first->first + i];
        const struct cell *b = &selection->cells[second->first + i];
        const char *a_unit = roicast_field_unit(a->field), *b_unit = roicast_field_unit(b->field);
        if (strcmp(a->name, b->name) != 0 ||
            strcmp(a_unit ? a_unit : "", b_unit ? b_unit : "") != 0)
            return false;
    }
    return first->count == second->count;
}

static void add_group(struct table *table, const struct row *rows, size_t row_count)
{
    const struct cell *cells = &table->selection->cells[rows->first];
    for (size_t start = 0, end = 0; start < rows->count; start = end) {
        for (size_t width = 0; end < rows->count; end++) {
            width += column_width(table, &cells[end]);
            if (width > table->value_columns)
                break;
        }
        if (table->line_count > 0 && begin_line(table))
            buffer_append(table->out, "\n", 1);
        add_line(table, rows, NULL, start, end);
        for (size_t i = 0; i < row_count; i++)
            add_line(table, rows, &rows[i], start, end);
    }
}

size_t table_append(struct buffer *out, const struct selection *selection, size_t columns,
                    size_t first, size_t most)
{
    struct table table = {out, selection, strlen("ROI"), .first = first, .most = most};
    const struct row *rows = selection->rows;
    for (size_t i = 0; i < selection->row_count; i++) {
        size_t name_columns = text_append_cut(NULL, rows[i].name, SIZE_MAX);
        table.name_columns = MAX(table.name_columns, name_columns);
    }
    /* On a narrow screen, cut the ROIs' names to leave room for one number. */
    columns = MAX(columns, NUMBER_COLUMNS);
    table.name_columns = MIN(table.name_columns, columns - NUMBER_COLUMNS);
    table.value_columns = columns - table.name_columns;

    for (size_t start = 0, end; start < selection->row_count; start = end) {
        end = start + 1;
        while (end < selection->row_count &&
               have_same_headings(selection, &rows[start], &rows[end]))
            end++;
        add_group(&table, &rows[start], end - start);
    }
    return table.line_count;
}
