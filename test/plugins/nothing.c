/* A plugin that does nothing, for the benchmark. Its one field stays null. */
#include "roicast/plugin.h"

static int create(struct roicast_setup *setup)
{
    roicast_add_field(setup, (struct roicast_field_spec){.name = "nothing", .dtype = ROICAST_I64});
    return 0;
}

static void measure(void *state, const struct roicast_batch *batch)
{
    (void)state;
    (void)batch;
}

const struct roicast_plugin roicast_plugin = {sizeof roicast_plugin, ROICAST_PLUGIN_ABI, create,
                                              measure};
