#include "control/misfits.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/registry.h"
#include "config/document.h"
#include "control/edits.h"
#include "roi/plan.h"

struct search {
    const struct settings *settings;
    const struct config_section *exempt;
    /* A calc or a rule stays where the files have a section to put in the place of an edit. */
    bool trusts_files;
    char **misfits; /* As in struct settings. */
    size_t found;   /* Those that the settings did not have. */
    struct error *err;
};

static bool keep_reason(char **place, const char *reason, struct error *err)
{
    return (*place = strdup(reason)) || error_set_errno(err, ENOMEM, "cannot check the edits");
}

/* Compiles the one ROI of the request, which is that of this edit. */
static bool try_roi(struct search *search, const struct plan_request *request, size_t edit)
{
    struct error *err = search->err;
    struct plan *plan = plan_compile(request, err);
    bool fits = plan != NULL;
    plan_destroy(plan);
    if (fits || err->code != ERROR_CONFIG)
        return fits;
    search->found++;
    return keep_reason(&search->misfits[edit], err->text, err);
}

static bool find_rois(struct search *search, const struct source_info *info)
{
    const struct settings *settings = search->settings;
    struct error *err = search->err;
    struct plan_request request = {.plane = info->plane,
                                   .full_scale = info->full_scale,
                                   .roi_count = 1,
                                   .target = {.max_batch = 1},
                                   .lends_correction = true,
                                   .colour_format = info->colour_format,
                                   .colorimetry = info->colorimetry};
    struct registry rois = {0};
    bool is_done = correction_load(&settings->correction, &info->plane, info->full_scale,
                                   &request.correction, err);
    for (size_t i = 0; is_done && i < settings->roi_count; i++)
        is_done = registry_add(&rois, settings->rois[i].name, &settings->rois[i], err);
    for (size_t i = 0; is_done && i < settings->edits->section_count; i++) {
        const struct config_section *edit = settings->edits->sections[i];
        request.rois = edit->kind == &roi_config_kind ? registry_find(&rois, edit->name) : NULL;
        if (request.rois && edit != search->exempt && !search->misfits[i])
            is_done = try_roi(search, &request, i);
    }
    registry_clear(&rois);
    correction_free(&request.correction);
    return is_done;
}

/* The ROI or calc of this name, if it is set aside. */
static const struct config_section *find_misfit(const struct search *search, const char *name)
{
    const struct config *edits = search->settings->edits;
    for (size_t i = 0; i < edits->section_count; i++) {
        const struct config_section *edit = edits->sections[i];
        if (search->misfits[i] && edit->kind != &rule_config_kind && strcmp(edit->name, name) == 0)
            return edit;
    }
    return NULL;
}

static const struct config_section *find_needed(const struct search *search,
                                                const struct expression *expression)
{
    for (size_t i = 0; i < expression->node_count; i++) {
        const struct expression_node *node = &expression->nodes[i];
        const struct config_section *misfit =
            operation_reads_field(node->operation)
                ? find_misfit(search, node_field_name(node).section)
                : NULL;
        if (misfit &&
            !(search->trusts_files && config_is_enabled(config_find_named(
                                          search->settings->files, misfit->kind, misfit->name))))
            return misfit;
    }
    return NULL;
}

/* Sets the expression's section aside, if that is an edit and needs one that is set aside. */
static bool try_expression(struct search *search, const struct expression *expression)
{
    const struct config_section *needed = find_needed(search, expression);
    if (!needed)
        return true;
    const struct config *edits = search->settings->edits;
    const struct config_section *edit =
        config_find_named(edits, expression->section->kind, expression->section->name);
    for (size_t i = 0; i < edits->section_count; i++) {
        if (edits->sections[i] != edit || edit == search->exempt || search->misfits[i])
            continue;
        struct error reason;
        error_set_config(&reason, "it needs the saved [%s %s]", needed->kind->name, needed->name);
        config_place_error(&reason, expression->section, expression->key);
        search->found++;
        return keep_reason(&search->misfits[i], reason.text, search->err);
    }
    return true;
}

/* One pass finds them all, since an expression can use only those before it. */
static bool find_expressions(struct search *search)
{
    const struct settings *settings = search->settings;
    bool is_done = true;
    for (size_t i = 0; i < settings->calcs.count; i++) {
        for (size_t j = 0; is_done && j < settings->calcs.sections[i].count; j++)
            is_done = try_expression(search, &settings->calcs.sections[i].expressions[j]);
    }
    for (size_t i = 0; is_done && i < settings->rule_count; i++)
        is_done = try_expression(search, &settings->rules[i].when) &&
                  try_expression(search, &settings->rules[i].clear_when);
    return is_done;
}

/* NULL, with no failure in `err`, if there is nothing more to set aside. */
static char **find_misfits(struct search search, const struct source_info *info)
{
    const struct settings *settings = search.settings;
    size_t count = settings->edits->section_count;
    bool is_done = (search.misfits = memory_new(count, sizeof(char *), "the edits", search.err));
    for (size_t i = 0; is_done && settings->misfits && i < count; i++)
        is_done = !settings->misfits[i] ||
                  keep_reason(&search.misfits[i], settings->misfits[i], search.err);
    if (is_done && (settings->misfits || find_rois(&search, info)) && find_expressions(&search) &&
        search.found > 0)
        return search.misfits;
    settings_free_misfits(settings->edits, search.misfits);
    return NULL;
}

/* If the rest of the settings does not hold, `is_refused` is set. */
static const struct settings *try_search(struct search search, const struct source_info *info,
                                         bool *is_refused)
{
    char **misfits = find_misfits(search, info);
    struct settings *rest = misfits ? memory_new(1, sizeof *rest, "the edits", search.err) : NULL;
    if (!rest) {
        settings_free_misfits(search.settings->edits, misfits);
        return NULL;
    }
    if (settings_set_aside(search.settings, misfits, rest, search.err))
        return rest;
    settings_release(rest);
    *is_refused = true;
    return NULL;
}

const struct settings *misfits_set_aside(const struct settings *settings,
                                         const struct source_info *info,
                                         const struct config_section *exempt, struct error *err)
{
    if (err->code != ERROR_CONFIG || edits_are_empty(settings->edits))
        return NULL;

    struct error own = {0};
    struct search search = {settings, exempt, .trusts_files = !settings->misfits, .err = &own};
    bool is_refused = false;
    const struct settings *rest = try_search(search, info, &is_refused);
    if (is_refused && search.trusts_files && own.code == ERROR_CONFIG) {
        search.trusts_files = false;
        rest = try_search(search, info, &is_refused);
    }
    if (rest)
        return rest;

    if (own.code == ERROR_FAILURE) {
        *err = own;
    } else if (is_refused) {
        /* Such as a rule in the files on an ROI that only the edit gives. */
        size_t length = strlen(err->text);
        snprintf(err->text + length, sizeof err->text - length, ". It cannot be set aside: %s",
                 own.text);
    }
    return NULL;
}
