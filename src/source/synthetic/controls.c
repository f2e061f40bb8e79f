#include "source/synthetic/controls.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"

enum { EXPOSURE, GAIN, CONTROL_COUNT };
enum { DEFAULT_EXPOSURE_US = 1000, DEFAULT_GAIN_PERCENT = 100 };

static const struct control_info controls[CONTROL_COUNT] = {
    {"exposure", CONTROL_INTEGER, 1, 20000, DEFAULT_EXPOSURE_US, 1, .id = EXPOSURE},
    {"gain", CONTROL_INTEGER, 1, 1600, DEFAULT_GAIN_PERCENT, 1, .id = GAIN},
};

static _Atomic int32_t values[CONTROL_COUNT] = {DEFAULT_EXPOSURE_US, DEFAULT_GAIN_PERCENT};

struct synthetic_handle {
    struct control_handle base;
    int32_t old_values[CONTROL_COUNT];
};

struct synthetic_factors synthetic_controls_read(void)
{
    return (struct synthetic_factors){(double)values[EXPOSURE] / DEFAULT_EXPOSURE_US,
                                      (double)values[GAIN] / DEFAULT_GAIN_PERCENT};
}

static const char *name_at(size_t index)
{
    return index < CONTROL_COUNT ? controls[index].name : NULL;
}

static bool choose(const char *name, uint32_t *index, struct error *err)
{
    return words_choose(&(struct config_words){.at = name_at}, slice_of(name), "control", index,
                        err);
}

/* `text` is NULL for the default. */
static bool parse(const struct control_info *control, const char *text, int32_t *value,
                  struct error *err)
{
    char *end = NULL;
    int64_t number = text ? strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10)
                          : control->default_value;
    if (text && (*end || number < control->min || number > control->max))
        return error_set_config(
            err, "the synthetic source does not grant '%.60s'; it offers: %" PRId64 " to %" PRId64,
            text, control->min, control->max);
    *value = (int32_t)number;
    return true;
}

/* A saved edit may have been made for a camera, and must not keep the daemon from starting. */
static bool read_section(const struct config_section *section, int32_t given[CONTROL_COUNT],
                         struct error *err)
{
    for (size_t i = 0; section && i < section->pair_count; i++) {
        const struct config_pair *pair = &section->pairs[i];
        uint32_t index;
        if (!pair->entry.value || (choose(pair->key, &index, err) &&
                                   parse(&controls[index], pair->entry.value, &given[index], err)))
            continue;
        if (!pair->entry.origin.is_saved)
            return config_blame(err, section, pair->key);
        config_place_error(err, section, pair->key);
        log_once(LOG_LEVEL_WARNING, "%s; going on without it", err->text);
    }
    return true;
}

bool synthetic_controls_check(const struct config_section *section, struct error *err)
{
    int32_t unused[CONTROL_COUNT];
    return read_section(section, unused, err);
}

void synthetic_controls_apply(const struct config_section *section)
{
    int32_t given[CONTROL_COUNT] = {DEFAULT_EXPOSURE_US, DEFAULT_GAIN_PERCENT};
    struct error unused;
    read_section(section, given, &unused);
    for (size_t i = 0; i < CONTROL_COUNT; i++)
        values[i] = given[i];
}

static enum source_result open_handle(const struct source_settings *settings,
                                      struct control_handle **opened, struct error *err)
{
    (void)settings;
    struct synthetic_handle *handle = memory_new(1, sizeof *handle, "the source's controls", err);
    if (!handle)
        return SOURCE_FAILED;
    *handle = (struct synthetic_handle){{&synthetic_control_ops}, {values[EXPOSURE], values[GAIN]}};
    *opened = &handle->base;
    return SOURCE_OK;
}

static void close_handle(struct control_handle *handle)
{
    free(handle);
}

static bool next(struct control_handle *handle, struct control_info *control)
{
    (void)handle;
    size_t index = control->name[0] ? control->id + 1 : 0;
    if (index < CONTROL_COUNT)
        *control = controls[index];
    return index < CONTROL_COUNT;
}

static enum source_result find(struct control_handle *handle, const char *name,
                               struct control_info *control, struct error *err)
{
    (void)handle;
    (void)err;
    uint32_t index;
    struct error unused;
    if (!choose(name, &index, &unused))
        return SOURCE_FAILED;
    *control = controls[index];
    return SOURCE_OK;
}

static bool get(struct control_handle *handle, const struct control_info *control, int64_t *value)
{
    (void)handle;
    *value = values[control->id];
    return true;
}

static enum source_result set(struct control_handle *handle, const char *name, const char *text,
                              struct error *err)
{
    (void)handle;
    uint32_t index;
    int32_t value;
    if (!choose(name, &index, err) || !parse(&controls[index], text, &value, err))
        return SOURCE_FAILED;
    values[index] = value;
    return SOURCE_OK;
}

static void undo(struct control_handle *handle)
{
    for (size_t i = 0; i < CONTROL_COUNT; i++)
        values[i] = ((struct synthetic_handle *)handle)->old_values[i];
}

const struct control_ops synthetic_control_ops = {
    .open = open_handle,
    .close = close_handle,
    .next = next,
    .find = find,
    .get = get,
    .set = set,
    .undo = undo,
};
