/* The checks that no section can make by itself. */
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "calc/scope.h"
#include "config/document.h"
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

static bool check_expressions(const struct settings *settings, struct error *err)
{
    const struct calc_list *calcs = &settings->calcs;
    if (calcs->count + settings->rule_count == 0)
        return true;
    struct scope scope;
    bool are_known = scope_open(&scope, settings->rois, settings->roi_count, calcs, err) &&
                     scope_index(&scope, err);
    for (size_t i = 0; i < calcs->count; i++) {
        for (size_t j = 0; are_known && j < calcs->sections[i].count; j++)
            are_known = scope_check(&scope, &calcs->sections[i].expressions[j], err);
    }
    for (size_t i = 0; are_known && i < settings->rule_count; i++)
        are_known = scope_check(&scope, &settings->rules[i].when, err) &&
                    scope_check(&scope, &settings->rules[i].clear_when, err);
    scope_close(&scope);
    return are_known;
}

bool settings_check_outputs(const struct settings *settings, size_t *index, struct error *err)
{
    struct scope scope;
    bool are_known = scope_open(&scope, settings->rois, settings->roi_count, &settings->calcs, err);
    for (*index = 0; are_known && *index < settings->output_count; *index += are_known)
        are_known = view_check_names(&settings->outputs[*index], scope.sections, scope.count, err);
    scope_close(&scope);
    return are_known;
}

bool settings_check_names(const struct settings *settings, struct error *err)
{
    size_t unused;
    return check_expressions(settings, err) && settings_check_outputs(settings, &unused, err);
}

bool settings_have_same_expressions(const struct settings *first, const struct settings *second)
{
    bool is_same = first->rule_count == second->rule_count &&
                   calc_list_compare(&first->calcs, &second->calcs) == CALC_SAME_EXPRESSIONS;
    for (size_t i = 0; is_same && i < first->rule_count; i++)
        is_same = rule_conditions_are_same(&first->rules[i], &second->rules[i]);
    return is_same;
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

/* The section that writes to this file, or NULL. A terminal or /dev/null can serve both ways. */
static const struct config_section *find_writer(const struct registry *writers, const char *path)
{
    struct stat status;
    return !path || !path[0] || (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
               ? NULL
               : registry_find(writers, path_identify(path).text);
}

static bool refuse_writer(const struct config_section *writer, const char *reason,
                          struct error *err)
{
    return writer->kind == &daemon_config_kind
               ? config_fail(err, writer, "trace_file", "%s; give the trace another", reason)
               : config_fail(err, writer, "path", "%s; give the results another", reason);
}

static bool check_own_file(const struct registry *writers, const char *path, const char *use,
                           struct error *err)
{
    const struct config_section *writer = find_writer(writers, path);
    if (!writer)
        return true;
    char reason[64];
    snprintf(reason, sizeof reason, "this file holds %s", use);
    return refuse_writer(writer, reason, err);
}

static bool check_named_files(const struct registry *writers, const struct config_section *section,
                              struct error *err)
{
    for (size_t i = 0; i < section->kind->key_count; i++) {
        const struct config_key *key = &section->kind->keys[i];
        const struct config_section *writer =
            key->is_input_path ? find_writer(writers, section->entries[i].value) : NULL;
        if (!writer)
            continue;
        char reason[CONFIG_NAME_BYTES + 64];
        snprintf(reason, sizeof reason, "%s.%s%s%s names this file", section->kind->name,
                 section->name, section->name[0] ? "." : "", key->name);
        return refuse_writer(writer, reason, err);
    }
    return true;
}

static bool add_writer(struct registry *writers, const char *path,
                       const struct config_section *section, struct error *err)
{
    return !path || strcmp(path, "-") == 0 ||
           registry_add(writers, path_identify(path).text, section, err);
}

/* Neither an output nor the trace may write to a file that the daemon reads. */
static bool check_inputs(const struct settings *settings, struct error *err)
{
    const struct config *config = settings->config;
    const char *source = source_given_path(&settings->source);
    char token[PATH_MAX + 8];
    snprintf(token, sizeof token, "%s/token", settings->state_dir);

    struct registry writers = {0};
    bool is_safe = add_writer(&writers, settings->daemon.trace_file, settings->daemon.section, err);
    for (size_t i = 0; is_safe && i < settings->output_count; i++)
        is_safe =
            add_writer(&writers, settings->outputs[i].path, settings->outputs[i].section, err);
    is_safe = is_safe && check_own_file(&writers, settings->edits_path, "the saved edits", err) &&
              check_own_file(&writers, token, "the token", err) &&
              check_own_file(&writers, settings->reference.saved_path, "the reference", err) &&
              (!source || strcmp(source, "-") != 0 ||
               check_own_file(&writers, "/dev/stdin", "the source's frames", err));
    for (size_t i = 0; is_safe && i < config->file_count; i++)
        is_safe = check_own_file(&writers, config->files[i], "the configuration", err);
    for (size_t i = 0; is_safe && i < config->section_count; i++)
        is_safe = check_named_files(&writers, config->sections[i], err);
    registry_clear(&writers);
    return is_safe;
}

bool settings_check(const struct settings *settings, struct error *err)
{
    return count_cells(settings, err) && check_apart(settings, err) &&
           settings_check_names(settings, err) && check_trace_file(settings, err) &&
           check_inputs(settings, err);
}
