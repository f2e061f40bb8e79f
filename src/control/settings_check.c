/* The checks that no section can make by itself. */
#include <string.h>

#include "base/file.h"
#include "control/settings.h"
#include "output/view.h"
#include "roi/plan.h"

/* The plan counts labels too, but there is none until a camera has been seen. */
static bool count_cells(const struct settings *settings, struct error *err)
{
    size_t count = 0;
    for (const struct roi_settings *roi = settings->rois;
         roi < settings->rois + settings->roi_count; roi++) {
        count += MAX((size_t)roi->grid.width * roi->grid.height, 1);
        if (count > PLAN_MAX_ROIS)
            return config_fail(err, roi->section, roi->shape.type->key,
                               "with this the ROIs pass the limit of %d", PLAN_MAX_ROIS);
    }
    return true;
}

static bool check_apart(const struct settings *settings, struct error *err)
{
    struct registry places = {0}, folders = {0};
    bool are_apart = true;
    for (size_t i = 0; are_apart && i < settings->output_count; i++)
        are_apart = output_settings_claim(&settings->outputs[i], &places, err);
    for (size_t i = 0; are_apart && i < settings->rule_count; i++)
        are_apart = rule_settings_claim(&settings->rules[i], &folders, err);
    registry_clear(&places);
    registry_clear(&folders);
    return are_apart;
}

static bool check_rule_names(const struct settings *settings, struct error *err)
{
    struct registry names = {0};
    bool are_known = true;
    for (size_t i = 0; are_known && i < settings->roi_count; i++)
        are_known = registry_add(&names, settings->rois[i].name, &settings->rois[i], err);
    for (size_t i = 0; are_known && i < settings->rule_count; i++)
        are_known = rule_settings_check_names(&settings->rules[i], settings->rois,
                                              settings->roi_count, &names, err);
    registry_clear(&names);
    return are_known;
}

bool settings_check_names(const struct settings *settings, struct error *err)
{
    if (settings->rule_count > 0 && !check_rule_names(settings, err))
        return false;
    for (size_t i = 0; i < settings->output_count; i++) {
        if (!view_check_names(&settings->outputs[i], settings->rois, settings->roi_count, err))
            return false;
    }
    return true;
}

static bool check_trace_file(const struct settings *settings, struct error *err)
{
    const struct config_section *section = settings->daemon.section;
    const char *path = settings->daemon.trace_file;
    if (path && strcmp(path, "-") == 0)
        return config_fail(
            err, section, "trace_file",
            "a trace is rewritten in place, so it cannot go to standard output; name a file");
    for (size_t i = 0; path && i < settings->output_count; i++) {
        const struct output_settings *output = &settings->outputs[i];
        if (output->path && path_is_same(path, output->path))
            return config_fail(err, section, "trace_file",
                               "output %s writes there; give the trace another file", output->name);
    }
    return true;
}

bool settings_check(const struct settings *settings, struct error *err)
{
    return count_cells(settings, err) && check_apart(settings, err) &&
           settings_check_names(settings, err) && check_trace_file(settings, err);
}
