/* What a person is told of the settings: --print-config, and the saved edits. */
#include <string.h>

#include "base/log.h"
#include "config/difference.h"
#include "control/edits.h"
#include "control/settings.h"
#include "source/source.h"

/* A file's name may hold anything, and must not end the comment. */
static void print_plainly(const char *text, FILE *out)
{
    for (; *text; text++)
        fputc((unsigned char)*text < ' ' ? '?' : *text, out);
}

static void print_edit(void *context, const struct config_difference *edit)
{
    FILE *out = context;
    const struct config_section *section = edit->section;
    fprintf(out, "; Saved edit: %s.%s%s%s ", section->kind->name, section->name,
            section->name[0] ? "." : "", edit->key);
    if (edit->after)
        fprintf(out, "= %s", edit->after->value);
    else
        fputs("is not set", out);
    if (edit->before) {
        fprintf(out, ", which overrides %s from ", edit->before->value);
        print_plainly(edit->before->origin.file ? edit->before->origin.file : "-s", out);
        if (edit->before->origin.file)
            fprintf(out, ":%u", edit->before->origin.line);
    }
    fputc('\n', out);
}

static void log_edit(void *context, const struct config_difference *edit)
{
    (void)context;
    if (!edit->before)
        return;
    struct error err;
    error_set(&err, "a saved edit overrides this");
    config_locate(&err, edit->before->origin, edit->section, edit->key);
    log_line(edit->before->origin.file ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING, "%s", err.text);
}

void settings_log_misfits(const struct settings *settings)
{
    for (size_t i = 0; settings->misfits && i < settings->edits->section_count; i++) {
        if (settings->misfits[i])
            log_warning("a saved edit is set aside until it fits again: %s", settings->misfits[i]);
    }
}

void settings_log_edits(const struct settings *settings)
{
    if (edits_are_empty(settings->edits))
        return;
    log_info("the edits that are saved in %s are in force", settings->edits_path);
    if (!settings->source.is_replay) /* There the differences include -s options. */
        config_compare(settings->files, settings->config, log_edit, NULL);
    settings_log_misfits(settings);
}

void settings_advise(const struct settings *settings, struct error *err)
{
    const char *path = settings->edits_path;
    size_t length = strlen(err->text);
    if (err->code == ERROR_CONFIG && path[0] && strncmp(err->text, path, strlen(path)) == 0)
        snprintf(err->text + length, sizeof err->text - length,
                 ". That file holds the edits made on the page; remove it to discard them");
}

static bool is_shown(const struct settings *settings, const struct config_section *section)
{
    if (section->kind == &controls_config_kind)
        return source_type_at(settings->source.type)->controls != NULL;
    return section->kind != &http_config_kind || section->origin.layer > 0;
}

void settings_print(const struct settings *settings, bool hides_secrets, FILE *out)
{
    if (!edits_are_empty(settings->edits)) {
        fputs("; This includes the edits that are saved in ", out);
        print_plainly(settings->edits_path, out);
        fputs(".\n; To discard them, use the page, or remove that file and reload.\n\n", out);
    }
    for (size_t i = 0; i < settings->config->section_count; i++) {
        const struct config_section *section = settings->config->sections[i];
        if (!is_shown(settings, section))
            continue;
        if (!settings->source.is_replay)
            config_compare_sections(
                config_find_named(settings->files, section->kind, section->name), section,
                print_edit, out);
        config_print_section(section, hides_secrets, out);
    }
    if (!settings->rois[0].section)
        fputs("; With no [roi NAME], the whole frame is measured as 'frame', with stats.\n", out);
    if (settings->output_count > 0 && !settings->outputs[0].section)
        fputs("; With no [output NAME] and no [http], JSON goes to standard output.\n", out);
}
