#include "roi/plan_check.h"

#include <stdio.h>

#include "roi/layout.h"

/* A section with nothing to measure is a mistake. Some cells or labels may well be dead. */
static bool check_bad_rois(const struct plan *plan, const struct plan_section *section,
                           struct error *err)
{
    const struct roi_settings *settings = section->settings;
    const char *where = section->reads_border ? ", in all or in its border" : "";
    char lack[96] = "only pixels that [correction] finds bad";
    if (settings->channel != section->channel)
        snprintf(lack, sizeof lack, "no %s pixel%s", channel_names[settings->channel],
                 plan->correction.is_bad ? " that [correction] finds good" : "");
    char suffix[WIRE_SUFFIX_BYTES];
    uint32_t count = 0, wanted = 0;
    for (size_t i = section->first_roi; i < plan->roi_count; i++) {
        if (!pupil_has_cell(&settings->pupil, &settings->shape, plan->rois[i].label))
            continue;
        wanted++;
        if (!plan_roi_is_measured(&plan->rois[i]) && count++ == 0)
            layout_name_roi(&settings->shape, plan->rois[i].label, suffix);
    }
    if (wanted == 0)
        return config_fail(err, settings->section, "pupil",
                           "holds no cell's centre; give it in the frame's pixels");
    if (count == wanted)
        return config_fail(err, settings->section, settings->shape.type->key, "has %s%s", lack,
                           where);
    if (count > 0)
        config_warn(settings->section, settings->shape.type->key,
                    "%s%s has %s%s, so its fields are null "
                    "(%u of %u are like this)",
                    settings->name, suffix, lack, where, count, wanted);
    return true;
}

bool plan_check_section(const struct plan *plan, const struct plan_section *section,
                        bool was_clipped, struct error *err)
{
    if (!check_bad_rois(plan, section, err))
        return false;
    const struct roi_settings *settings = section->settings;
    struct box box = section->box;
    if (was_clipped && settings->section)
        config_warn(settings->section, settings->shape.type->key,
                    "reaches past the %ux%u frame, and is clipped to %u, %u, %u, %u",
                    plan->plane.width, plan->plane.height, box.x, box.y, box.width, box.height);
    return true;
}
