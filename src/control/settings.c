#include "control/settings.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "calc/scope.h"
#include "config/document.h"
#include "config/reader.h"
#include "control/edits.h"
#include "control/replay.h"
#include "control/state.h"
#include "roi/plan.h"
#include "source/source.h"

static const struct config_kind *const kinds[] = {
    &daemon_config_kind,     &source_config_kind,      &controls_config_kind,
    &correction_config_kind, &calibration_config_kind, &reference_config_kind,
    &pipeline_config_kind,   &plugin_config_kind,      &roi_config_kind,
    &calc_config_kind,       &rule_config_kind,        &output_config_kind,
    &http_config_kind};

const struct config_schema settings_schema = {
    .kinds = kinds,
    .kind_count = COUNT_OF(kinds),
};

/* In a replay some come late, so that they win over the saved edits. */
static bool apply_options(const struct settings_input *input, bool is_late, struct config *config,
                          struct error *err)
{
    for (size_t i = 0; i < input->override_count; i++) {
        const char *option = input->overrides[i];
        if (is_late == (input->replay_path && replay_is_late_option(option)) &&
            !config_override(config, option, err))
            return false;
    }
    return true;
}

static bool read_text(const struct settings_input *input, struct config *config, struct error *err)
{
    return (!input->config_path || config_read(config, input->config_path, err)) &&
           apply_options(input, false, config, err) &&
           (!input->replay_path || replay_detach(config, input->replay_path, err));
}

/* Into the document, so that --print-config shows it. */
static bool name_after_file(struct config *config, const char *path, struct error *err)
{
    if (config_is_given(config_find(config, &daemon_config_kind), "name"))
        return true;
    const char *slash = path ? strrchr(path, '/') : NULL;
    const char *name = slash ? slash + 1 : path ? path : "roicast";
    const char *dot = strrchr(name, '.');

    char option[NAME_MAX + 16];
    snprintf(option, sizeof option, "daemon.name=%.*s",
             dot && dot > name ? (int)(dot - name) : NAME_MAX, name);
    return config_override(config, option, err);
}

/* Each array gets one place more than there are sections, for the implied one. */
static bool allocate_named(struct settings *settings, struct error *err)
{
    size_t rois = 1, outputs = 1, rules = 1, calcs = 0;
    for (size_t i = 0; i < settings->config->section_count; i++) {
        rois += settings->config->sections[i]->kind == &roi_config_kind;
        outputs += settings->config->sections[i]->kind == &output_config_kind;
        rules += settings->config->sections[i]->kind == &rule_config_kind;
        calcs += settings->config->sections[i]->kind == &calc_config_kind;
    }
    settings->rois = memory_new(rois, sizeof *settings->rois, "the ROIs", err);
    settings->outputs = memory_new(outputs, sizeof *settings->outputs, "the outputs", err);
    settings->rules = memory_new(rules, sizeof *settings->rules, "the rules", err);
    settings->calcs.sections =
        memory_new(calcs, sizeof *settings->calcs.sections, "the [calc] sections", err);
    return settings->rois && settings->outputs && settings->rules && settings->calcs.sections;
}

/* With `loaded`, it keeps that one's library, which an edit must not replace. */
static bool add_plugin(struct settings *settings, const struct config_section *section,
                       const struct settings *loaded, struct error *err)
{
    struct plugin_list *list = &settings->plugin_list;
    uint32_t number = (uint32_t)list->count;
    if (number == PLUGINS_MOST)
        return config_fail(err, section, NULL, "this is one more than the limit of %d plugins",
                           PLUGINS_MOST);
    for (size_t i = 0; i < number; i++) {
        if (slice_is(slice_of(section->name), list->measures[i]->name))
            return config_fail(err, section, NULL,
                               "measure cannot tell this name from that of [plugin %s]; rename one",
                               list->measures[i]->name);
    }
    if (number == 0 && !(settings->plugins = memory_new(PLUGINS_MOST, sizeof *settings->plugins,
                                                        "the plugins", err)))
        return false;
    list->measures[list->count++] = &settings->plugins[number].measure;
    return plugin_read(section, number, loaded ? &loaded->plugins[number] : NULL,
                       &settings->plugins[number], err);
}

static bool read_plugins(struct settings *settings, const struct settings *loaded,
                         struct error *err)
{
    for (size_t i = 0; i < settings->config->section_count; i++) {
        const struct config_section *section = settings->config->sections[i];
        if (section->kind == &plugin_config_kind && !add_plugin(settings, section, loaded, err))
            return false;
    }
    return true;
}

static bool add_roi(struct settings *settings, const struct config_section *section,
                    struct error *err)
{
    struct roi_settings *roi = &settings->rois[settings->roi_count];
    if (!roi_settings_read(section, &settings->plugin_list, roi, err)) {
        roi_settings_free(roi);
        return false;
    }
    settings->roi_count += roi->is_enabled;
    return settings->roi_count <= PLAN_MAX_ROIS ||
           config_fail(err, section, NULL, "this is one more than the limit of %d ROIs",
                       PLAN_MAX_ROIS);
}

static bool add_output(struct settings *settings, const struct config_section *section,
                       struct error *err)
{
    struct output_settings *output = &settings->outputs[settings->output_count];
    if (!output_settings_read(section, output, err))
        return false;
    if (!output->is_enabled)
        return true;
    settings->output_count++;

    const char *input = source_given_path(&settings->source);
    if (input && output->path && strcmp(input, "-") != 0 && path_is_same(input, output->path))
        return config_fail(err, section, "path",
                           "this is the source; give the results another file");
    return true;
}

static bool add_rule(struct settings *settings, const struct config_section *section,
                     struct error *err)
{
    struct rule_settings *rule = &settings->rules[settings->rule_count];
    if (!rule_settings_read(section, rule, err))
        return false;
    if (!rule->is_enabled)
        return true;
    return ++settings->rule_count <= RULES_MOST ||
           config_fail(err, section, NULL, "this is one more than the limit of %d rules",
                       RULES_MOST);
}

static bool add_calc(struct calc_list *calcs, const struct config_section *section,
                     struct error *err)
{
    struct calc_settings *calc = &calcs->sections[calcs->count];
    if (!calc_settings_read(section, calc, err)) {
        calc_settings_free(calc);
        return false;
    }
    calcs->count += calc->is_enabled;
    return (calcs->key_count += calc->count) <= CALC_MOST_KEYS ||
           config_fail(err, section, NULL, "with this the calculated values pass the limit of %d",
                       CALC_MOST_KEYS);
}

static bool parse_expressions(struct settings *settings, struct error *err)
{
    if (settings->calcs.count + settings->rule_count == 0)
        return true;
    struct scope scope;
    bool is_parsed =
        scope_open(&scope, settings->rois, settings->roi_count, &settings->calcs, err) &&
        scope_index(&scope, err);
    for (size_t i = 0; is_parsed && i < settings->calcs.count; i++)
        is_parsed = calc_settings_parse(&settings->calcs.sections[i], &scope.names, err);
    for (size_t i = 0; is_parsed && i < settings->rule_count; i++)
        is_parsed = rule_settings_parse(&settings->rules[i], &scope.names, err);
    scope_close(&scope);
    return is_parsed;
}

static bool read_named(struct settings *settings, struct error *err)
{
    for (size_t i = 0; i < settings->config->section_count; i++) {
        const struct config_section *section = settings->config->sections[i];
        if ((section->kind == &roi_config_kind && !add_roi(settings, section, err)) ||
            (section->kind == &calc_config_kind && !add_calc(&settings->calcs, section, err)) ||
            (section->kind == &rule_config_kind && !add_rule(settings, section, err)) ||
            (section->kind == &output_config_kind && !add_output(settings, section, err)))
            return false;
    }
    return (settings->roi_count > 0 ||
            roi_settings_imply(&settings->rois[settings->roi_count++], err)) &&
           (settings->output_count > 0 || settings->http.is_enabled ||
            output_settings_imply(&settings->outputs[settings->output_count++], err));
}

static bool read_sections(struct settings *settings, const struct settings *loaded,
                          struct error *err)
{
    const struct config *config = settings->config;
    if (!source_settings_read(config_find(config, &source_config_kind),
                              config_find(config, &controls_config_kind), &settings->source, err))
        return false;
    settings->source.is_replay = settings->input.replay_path != NULL;
    return correction_settings_read(config_find(config, &correction_config_kind),
                                    settings->source.value_range, &settings->correction, err) &&
           calibration_read(config_find(config, &calibration_config_kind), &settings->calibration,
                            err) &&
           reference_settings_read(config_find(config, &reference_config_kind),
                                   settings->edits_path[0] ? settings->state_dir : NULL,
                                   settings->source.value_range, &settings->reference, err) &&
           pipeline_settings_read(config_find(config, &pipeline_config_kind), &settings->pipeline,
                                  err) &&
           read_plugins(settings, loaded, err) && allocate_named(settings, err) &&
           read_named(settings, err) && parse_expressions(settings, err) &&
           settings_check(settings, err);
}

/* These two, which no edit changes, say where the edits are. */
static bool read_daemon_and_http(struct settings *settings, struct error *err)
{
    settings->daemon.section = config_find(settings->files, &daemon_config_kind);
    return config_bind(settings->daemon.section, &settings->daemon, err) &&
           http_settings_read(config_find(settings->files, &http_config_kind), &settings->http,
                              err);
}

static bool apply_edits(struct settings *settings, struct error *err)
{
    bool has_edits = !edits_are_empty(settings->edits);
    bool is_replay = settings->input.replay_path != NULL;
    settings->config =
        has_edits || is_replay ? config_clone(settings->files, NULL, err) : settings->files;
    return settings->config &&
           (!has_edits || edits_apply(settings->edits, settings->misfits, settings->edits_path,
                                      settings->config, err)) &&
           (!is_replay || (apply_options(&settings->input, true, settings->config, err) &&
                           replay_drop_clips(settings->config, err)));
}

static bool add_edits(struct settings *settings, struct buffer *text, struct error *err)
{
    return (settings->edits = edits_read(settings->edits_path, text, err)) &&
           apply_edits(settings, err);
}

static void find_state(const struct settings_input *input, struct settings *settings)
{
    if (settings->daemon.state_dir)
        snprintf(settings->state_dir, sizeof settings->state_dir, "%s", settings->daemon.state_dir);
    else
        state_default_folder(input->config_path, settings->state_dir);
    /* A run on -s options alone must not take the edits of another in the same folder. */
    if (input->config_path || settings->daemon.state_dir || settings->http.is_enabled)
        snprintf(settings->edits_path, sizeof settings->edits_path, "%s/edits.ini",
                 settings->state_dir);
}

static void keep_state(const struct settings *from, struct settings *settings)
{
    memcpy(settings->state_dir, from->state_dir, sizeof settings->state_dir);
    memcpy(settings->edits_path, from->edits_path, sizeof settings->edits_path);
}

bool settings_load(const struct settings_input *input, const struct settings *first,
                   struct settings *settings, struct error *err)
{
    *settings = (struct settings){
        .references = 1, .input = *input, .files = config_create(&settings_schema, err)};
    if (!settings->files || !read_text(input, settings->files, err) ||
        !name_after_file(settings->files, input->config_path, err) ||
        !read_daemon_and_http(settings, err))
        return false;
    if (first) {
        keep_state(first, settings);
    } else {
        log_set_level((enum log_level)settings->daemon.log_level);
        find_state(input, settings);
    }
    return add_edits(settings, NULL, err) && read_sections(settings, NULL, err);
}

bool settings_revise(const struct settings *from, const char *edits, struct settings *settings,
                     struct error *err)
{
    *settings = (struct settings){
        .references = 1, .input = from->input, .files = config_clone(from->files, NULL, err)};
    keep_state(from, settings);
    struct buffer text = {0};
    buffer_printf(&text, "%s", edits);
    bool is_read = settings->files &&
                   (!text.has_failed || error_set(err, "there is no memory left for the edits")) &&
                   read_daemon_and_http(settings, err) && add_edits(settings, &text, err) &&
                   read_sections(settings, from, err);
    buffer_free(&text);
    return is_read;
}

bool settings_set_aside(const struct settings *from, char **misfits, struct settings *settings,
                        struct error *err)
{
    *settings = (struct settings){
        .references = 1, .input = from->input, .edits = config_clone(from->edits, NULL, err)};
    if (!settings->edits) {
        settings_free_misfits(from->edits, misfits);
        return false;
    }
    settings->misfits = misfits;
    keep_state(from, settings);
    return (settings->files = config_clone(from->files, NULL, err)) &&
           read_daemon_and_http(settings, err) && apply_edits(settings, err) &&
           read_sections(settings, from, err);
}

void settings_free_misfits(const struct config *edits, char **misfits)
{
    for (size_t i = 0; misfits && i < edits->section_count; i++)
        free(misfits[i]);
    free(misfits);
}

void settings_free(struct settings *settings)
{
    settings_free_misfits(settings->edits, settings->misfits);
    source_settings_free(&settings->source);
    for (size_t i = 0; i < settings->roi_count; i++)
        roi_settings_free(&settings->rois[i]);
    free(settings->rois);
    free(settings->plugins);
    for (size_t i = 0; i < settings->output_count; i++)
        output_settings_free(&settings->outputs[i]);
    free(settings->outputs);
    for (size_t i = 0; i < settings->rule_count; i++)
        rule_settings_free(&settings->rules[i]);
    free(settings->rules);
    for (size_t i = 0; i < settings->calcs.count; i++)
        calc_settings_free(&settings->calcs.sections[i]);
    free(settings->calcs.sections);
    if (settings->config != settings->files)
        config_destroy(settings->config);
    config_destroy(settings->edits);
    config_destroy(settings->files);
}

const struct settings *settings_hold(const struct settings *settings)
{
    ((struct settings *)settings)->references++;
    return settings;
}

void settings_release(const struct settings *settings)
{
    struct settings *own = (struct settings *)settings;
    if (!own || --own->references > 0)
        return;
    settings_free(own);
    free(own);
}

struct settings settings_in_force(const struct settings *first, const struct settings *latest)
{
    struct settings running = *first;
    running.rois = latest->rois;
    running.roi_count = latest->roi_count;
    running.plugin_list = latest->plugin_list;
    running.calcs = latest->calcs;
    running.rules = latest->rules;
    running.rule_count = latest->rule_count;
    running.correction = latest->correction;
    running.calibration = latest->calibration;
    running.reference = latest->reference;
    return running;
}
