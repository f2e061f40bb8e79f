/* The [plugin NAME] section, which becomes one more measurement's descriptor.
 *
 * Ownership: a plugin must stay in place for as long as any plan that measures it. */
#pragma once

#include "plugin/library.h"
#include "roi/plan.h"

struct plugin {
    struct measure measure;
    const struct config_section *section;
    const char *path, *python;
    uint32_t timeout_ms;
    const struct roicast_plugin *entry; /* It has either this or the next. */
    const struct plugin_file *script;
};

extern const struct config_kind plugin_config_kind;

/* Loads the file, unless `loaded` gives the code to use. `number` counts the plugins from 0. */
MUST_USE bool plugin_read(const struct config_section *section, uint32_t number,
                          const struct plugin *loaded, struct plugin *plugin, struct error *err);

/* For the self-test: whether one frame's results on the GPU are those on the host, within the
 * tolerance of each field. Both instances are of the same plugin and ROI. */
MUST_USE bool plugin_compare(const struct instance *on_gpu, const uint8_t *sums,
                             const struct instance *on_host, const uint8_t *host_results,
                             struct error *err);
