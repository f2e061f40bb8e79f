#include "control/misfits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/registry.h"
#include "config/document.h"
#include "control/edits.h"
#include "roi/plan.h"

/* Compiles the one ROI of the request. If it is refused, `reason` becomes a copy of the error. */
static bool try_roi(const struct plan_request *request, char **reason, struct error *err)
{
    struct plan *plan = plan_compile(request, err);
    bool fits = plan != NULL;
    plan_destroy(plan);
    if (fits || err->code != ERROR_CONFIG)
        return fits;
    return (*reason = strdup(err->text)) || error_set_errno(err, ENOMEM, "cannot check the edits");
}

static bool find_misfits(const struct settings *settings, const struct source_info *info,
                         const char *exempt, char **misfits, struct error *err)
{
    struct plan_request request = {.plane = info->plane,
                                   .full_scale = info->full_scale,
                                   .roi_count = 1,
                                   .target = {.max_batch = 1},
                                   .lends_correction = true};
    struct registry rois = {0};
    bool is_done = correction_load(&settings->correction, &info->plane, info->full_scale,
                                   &request.correction, err);
    for (size_t i = 0; is_done && i < settings->roi_count; i++)
        is_done = registry_add(&rois, settings->rois[i].name, &settings->rois[i], err);
    for (size_t i = 0; is_done && i < settings->edits->section_count; i++) {
        const struct config_section *edit = settings->edits->sections[i];
        request.rois = edit->kind == &roi_config_kind ? registry_find(&rois, edit->name) : NULL;
        if (request.rois && strcmp(edit->name, exempt) != 0)
            is_done = try_roi(&request, &misfits[i], err);
    }
    registry_clear(&rois);
    correction_free(&request.correction);
    return is_done;
}

static bool has_any(char *const *misfits, size_t count)
{
    while (count > 0 && !misfits[count - 1])
        count--;
    return count > 0;
}

const struct settings *misfits_set_aside(const struct settings *settings,
                                         const struct source_info *info, const char *exempt,
                                         struct error *err)
{
    if (err->code != ERROR_CONFIG || edits_are_empty(settings->edits))
        return NULL;

    struct error own = {0};
    struct settings *rest = NULL;
    size_t count = settings->edits->section_count;
    char **misfits = memory_new(count, sizeof *misfits, "the edits", &own);
    if (!misfits || !find_misfits(settings, info, exempt, misfits, &own) ||
        !has_any(misfits, count) || !(rest = memory_new(1, sizeof *rest, "the edits", &own))) {
        settings_free_misfits(settings->edits, misfits);
        if (own.code == ERROR_FAILURE)
            *err = own;
        return NULL;
    }
    if (settings_set_aside(settings, misfits, rest, &own))
        return rest;

    /* Such as a rule on an ROI that only the edit gives. It must not go unwatched. */
    settings_release(rest);
    size_t length = strlen(err->text);
    snprintf(err->text + length, sizeof err->text - length, ". It cannot be set aside: %s",
             own.text);
    err->code = own.code;
    return NULL;
}
