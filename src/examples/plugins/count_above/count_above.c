/* A roicast plugin that counts the ROI's pixels above `level`. */
#include <stdlib.h>

#include <roicast/plugin.h>

struct state {
    double level;
    size_t field;
};

static int create(struct roicast_setup *setup)
{
    struct state *state = setup->state = malloc(sizeof *state);
    if (!state)
        return setup->refuse(setup, "out of memory");

    const char *level = setup->setting(setup, "level");
    char *end = NULL;
    state->level = level ? strtod(level, &end) : 0;
    if (!level || *end)
        return setup->refuse(setup, "it needs a number, as in level = 4000");

    state->field = roicast_add_field(
        setup, (struct roicast_field_spec){.name = "bright_pixels", .dtype = ROICAST_I64});
    return 0;
}

static void measure(void *own, const struct roicast_batch *batch)
{
    const struct state *state = own;
    for (uint32_t frame = 0; frame < batch->frame_count; frame++) {
        int64_t count = 0;
        for (uint32_t y = 0; y < batch->height; y++) {
            const uint8_t *belongs = batch->mask + (size_t)y * batch->width;
            for (uint32_t x = 0; x < batch->width; x++)
                count += belongs[x] & (roicast_pixel(batch, frame, x, y) > state->level);
        }
        *(int64_t *)roicast_result(batch, frame, state->field) = count;
    }
}

const struct roicast_plugin roicast_plugin = {sizeof roicast_plugin, ROICAST_PLUGIN_ABI,
                                              .create = create, .measure = measure,
                                              .destroy = free};
