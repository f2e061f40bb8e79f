#include "client/ctl/table.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "client/ctl/text.h"

/* Fixed, so that nothing moves while the numbers change. */
enum { CELL_COLUMNS = 12 };

struct table {
    struct buffer *out;
    const struct selection *selection;
    size_t name_columns, cells_per_line;
    size_t first, most, line_count;
};

static void append_value(struct buffer *out, struct roicast_field *field)
{
    char text[CELL_COLUMNS];
    double value = roicast_field_real(field, 0);
    bool is_whole = roicast_field_type(field) == ROICAST_INT64;
    if (roicast_field_is_array(field))
        snprintf(text, sizeof text, "[%zu]", roicast_field_length(field));
    else if (isnan(value))
        snprintf(text, sizeof text, "%s", roicast_field_data(field) ? "null" : "");
    else if (fabs(value) >= 1e10 || (fabs(value) < 0.001 && value != 0))
        snprintf(text, sizeof text, "%.3e", value);
    else
        snprintf(text, sizeof text, "%.*f", is_whole || fabs(value) >= 1e6 ? 0 : 3, value);
    buffer_printf(out, "%*s", CELL_COLUMNS, text);
}

static void append_heading(struct buffer *out, const char *name)
{
    buffer_printf(out, "%*s", (int)(CELL_COLUMNS - text_append_cut(NULL, name, CELL_COLUMNS - 1)),
                  "");
    text_append_cut(out, name, CELL_COLUMNS - 1);
}

/* Counts a line, and says whether it is in sight. */
static bool begin_line(struct table *table)
{
    size_t line = table->line_count++;
    return line >= table->first && line - table->first < table->most;
}

static void add_line(struct table *table, const struct row *row, size_t band, bool is_heading)
{
    if (!begin_line(table))
        return;
    size_t used = text_append_cut(table->out, is_heading ? "ROI" : row->name, table->name_columns);
    buffer_printf(table->out, "%*s", (int)(table->name_columns - used), "");
    for (size_t i = band; i < MIN(row->count, band + table->cells_per_line); i++) {
        const struct cell *cell = &table->selection->cells[row->first + i];
        if (is_heading)
            append_heading(table->out, cell->name);
        else
            append_value(table->out, cell->field);
    }
    buffer_append(table->out, "\n", 1);
}

static bool have_same_fields(const struct selection *selection, const struct row *first,
                             const struct row *second)
{
    for (size_t i = 0; first->count == second->count && i < first->count; i++) {
        if (strcmp(selection->cells[first->first + i].name,
                   selection->cells[second->first + i].name) != 0)
            return false;
    }
    return first->count == second->count;
}

static void add_group(struct table *table, const struct row *rows, size_t row_count)
{
    for (size_t band = 0; band < rows->count; band += table->cells_per_line) {
        if (table->line_count > 0 && begin_line(table))
            buffer_append(table->out, "\n", 1);
        add_line(table, rows, band, true);
        for (size_t i = 0; i < row_count; i++)
            add_line(table, &rows[i], band, false);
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
    /* A number that is cut would be a wrong one, so names give way. */
    columns = MAX(columns, CELL_COLUMNS);
    table.name_columns = MIN(table.name_columns, columns - CELL_COLUMNS);
    table.cells_per_line = (columns - table.name_columns) / CELL_COLUMNS;

    for (size_t start = 0, end; start < selection->row_count; start = end) {
        end = start + 1;
        while (end < selection->row_count && have_same_fields(selection, &rows[start], &rows[end]))
            end++;
        add_group(&table, &rows[start], end - start);
    }
    return table.line_count;
}
