#include "client/ctl/waterfall.h"

#include <string.h>

#include "client/ctl/text.h"

void waterfall_reset(struct waterfall *waterfall, const struct selection *selection)
{
    *waterfall = (struct waterfall){0};
    for (size_t i = 0; i < selection->cell_count && !waterfall->source; i++) {
        struct roicast_field *field = selection->cells[i].field;
        if (roicast_field_type(field) == ROICAST_UINT8 && roicast_field_rank(field) == 2 &&
            roicast_field_shape(field, 1) == 4)
            waterfall->source = &selection->cells[i];
    }
}

/* The palette has a cube of 6x6x6 colours from index 16, and 24 greys from index 232. */
static uint8_t palette_index(const uint8_t rgba[4])
{
    if (rgba[0] == rgba[1] && rgba[1] == rgba[2])
        return (uint8_t)(232 + rgba[0] * 23 / 255);
    int index = 0;
    for (size_t i = 0; i < 3; i++) /* The cube's levels are 0, 95, 135, 175, 215 and 255. */
        index = 6 * index + (rgba[i] < 48 ? 0 : MAX((rgba[i] - 35) / 40, 1));
    return (uint8_t)(16 + index);
}

void waterfall_add_row(struct waterfall *waterfall)
{
    const uint8_t *line = waterfall->source ? roicast_field_data(waterfall->source->field) : NULL;
    if (!line)
        return;
    size_t width = roicast_field_shape(waterfall->source->field, 0);
    memmove(waterfall->rows[1], waterfall->rows[0],
            sizeof waterfall->rows - sizeof waterfall->rows[0]);
    for (size_t i = 0; i < WATERFALL_SAMPLES; i++)
        waterfall->rows[0][i] = palette_index(line + 4 * (i * width / WATERFALL_SAMPLES));
    waterfall->row_count = MIN(waterfall->row_count + 1, WATERFALL_ROWS);
}

void waterfall_append(const struct waterfall *waterfall, size_t columns, size_t most_lines,
                      struct buffer *text, struct buffer *coloured)
{
    if (waterfall->row_count == 0 || most_lines < 3)
        return;
    buffer_append(text, "\n", 1);
    text_append_line(text, "%s.%s, newest on top", waterfall->source->roi, waterfall->source->name);
    for (size_t row = 0; row < MIN(waterfall->row_count, most_lines - 2); row++) {
        for (size_t x = 0; x < columns; x++)
            buffer_printf(coloured, "\033[48;5;%dm ",
                          waterfall->rows[row][x * WATERFALL_SAMPLES / columns]);
        buffer_printf(coloured, "\033[0m\n");
    }
}
