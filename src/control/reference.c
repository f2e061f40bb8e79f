#include "control/reference.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "cpu/backend.h"
#include "imageio/picture.h"
#include "measure/fields.h"
#include "roi/layout.h"

static const struct config_key keys[] = {
    {
        .name = "image",
        KEY_TEXT(struct reference_settings, image),
        .is_input_path = true,
        .help = "A picture of the frame's size, for reference(). One that is taken live wins.",
    },
};

const struct config_kind reference_config_kind = {
    .name = "reference",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

bool reference_settings_read(const struct config_section *section, const char *state_dir,
                             struct sample_range value_range, struct reference_settings *settings,
                             struct error *err)
{
    *settings = (struct reference_settings){.section = section, .value_range = value_range};
    if (state_dir)
        snprintf(settings->saved_path, sizeof settings->saved_path, "%s/reference.pgm", state_dir);
    return config_bind(section, settings, err) &&
           (!settings->image || picture_check(IMAGE_FOR_VALUES, settings->image, err) ||
            config_blame(err, section, "image"));
}

static bool check_saved(const struct reference_settings *settings, int failure, struct error *err)
{
    return !failure ||
           error_set_errno(err, failure, "cannot change the reference %s", settings->saved_path);
}

bool reference_stage(const struct reference_settings *settings, const struct buffer *pgm,
                     struct error *err)
{
    return check_saved(settings, file_stage(settings->saved_path, pgm->data, pgm->size, 0644), err);
}

bool reference_commit(const struct reference_settings *settings, enum reference_change change,
                      struct error *err)
{
    const char *path = settings->saved_path;
    return check_saved(settings,
                       change == REFERENCE_REPLACE ? file_commit(path) : file_remove(path), err);
}

void reference_abandon(const struct reference_settings *settings)
{
    unlink(file_staged_path(settings->saved_path).text);
}

static bool store_pixels(const char *path, const struct picture *picture,
                         struct reference *reference, struct error *err)
{
    const struct plane *plane = &reference->plane;
    const uint16_t *value = picture->values;
    for (size_t y = 0; y < plane->height; y++) {
        uint8_t *row = reference->pixels + y * plane->stride;
        for (size_t x = 0; x < plane->width; x++, value++) {
            if (plane->sample_bytes == 2)
                memcpy(row + 2 * x, value, sizeof *value);
            else if (*value <= UINT8_MAX)
                row[x] = (uint8_t)*value;
            else
                return error_set_config(err, "%s has the value %u, but the frames have 8 bits",
                                        path, *value);
        }
    }
    return true;
}

static bool load(const struct reference_settings *settings, const char *path,
                 enum reference_source source, struct reference *reference, struct error *err)
{
    struct picture picture;
    bool is_loaded =
        picture_load(IMAGE_FOR_VALUES, path, &reference->plane, settings->value_range, &picture,
                     err) &&
        (reference->pixels ||
         (reference->pixels = memory_new(1, reference->plane.bytes, "the reference", err))) &&
        store_pixels(path, &picture, reference, err);
    picture_free(&picture);
    reference->source = is_loaded ? source : REFERENCE_NONE;
    return is_loaded;
}

/* A live picture of another camera mode must not keep the daemon from starting. */
static bool choose_and_load(const struct reference_settings *settings, enum reference_change change,
                            struct reference *reference, struct error *err)
{
    const char *saved = settings->saved_path;
    if (change == REFERENCE_REPLACE)
        return load(settings, file_staged_path(saved).text, REFERENCE_LIVE, reference, err);
    if (change == REFERENCE_KEEP && saved[0] && access(saved, F_OK) == 0) {
        if (load(settings, saved, REFERENCE_LIVE, reference, err))
            return true;
        if (err->code != ERROR_CONFIG)
            return false;
        log_warning("the saved reference is not used: %s. Take a new one with roicastctl reference",
                    err->text);
    }
    return !settings->image || load(settings, settings->image, REFERENCE_FILE, reference, err) ||
           config_blame(err, settings->section, "image");
}

/* Writes the fields that `is_read` marks. The first call also keeps the sums. */
static bool run_plan(const struct plan *plan, const bool *is_read, struct reference *reference,
                     struct error *err)
{
    struct backend_listener listener = backend_null_listener(NULL);
    struct backend *backend = cpu_backend_create(true, err);
    if (!backend)
        return false;
    struct derivation *derivation = NULL;
    struct batch_result result;
    uint8_t *slot = backend->ops->allocate_frames(backend, &plan->plane, 1, err);
    if (slot)
        memcpy(slot, reference->pixels, plan->plane.bytes);
    bool is_run = slot && backend_load(backend, plan, 1, &listener, err) &&
                  backend->ops->submit(backend, (struct batch){.frame_count = 1}, err) &&
                  backend_await(backend, NULL, &result, err) &&
                  (derivation = derivation_compile(plan, is_read, result.sums, err));
    if (is_run) {
        struct summed_frame frame =
            summed_frame_at(plan, &result, 0, false, (struct record_header *)reference->record);
        measure_frames(derivation, &frame, 1, NULL);
    }
    if (is_run && !reference->sums) {
        is_run = (reference->sums = memory_new(1, plan->sums_bytes, "the reference", err)) != NULL;
        if (is_run)
            memcpy(reference->sums, result.sums, plan->sums_bytes);
    }
    derivation_destroy(derivation);
    backend->ops->destroy(backend);
    return is_run;
}

/* Marks the built-in measurements' fields, and makes the others null. */
static void leave_out_plugins(const struct plan *plan, bool *is_read, uint8_t *record)
{
    for (const struct plan_roi *roi = plan->rois; roi < plan->rois + plan->roi_count; roi++) {
        const struct wire_section *section = &plan->layout.sections[roi->section - plan->sections];
        for (const struct wire_field *field = section->fields;
             field < section->fields + section->field_count; field++) {
            uint32_t offset = roi->record_offset + field->offset;
            is_read[offset / FIELD_ALIGNMENT] = !layout_measure_at(plan, offset)->run;
            wire_fill_nulls(field->type, record + offset, 0, field->length);
        }
    }
}

bool reference_measure(const struct reference_settings *settings, enum reference_change change,
                       const struct plan *plan, struct reference *reference, struct error *err)
{
    *reference = (struct reference){.plane = plan->plane};
    if (!choose_and_load(settings, change, reference, err))
        return false;
    if (reference->source == REFERENCE_NONE)
        return true;

    struct plan built_in = *plan;
    built_in.host_tasks = built_in.gpu_tasks = (struct task_list){0};
    size_t bytes = plan->layout.record_bytes;
    bool *is_read = memory_new(bytes / FIELD_ALIGNMENT, sizeof *is_read, "the reference", err);
    bool is_made = is_read && (reference->record = memory_new(1, bytes, "the reference", err));
    if (is_made)
        leave_out_plugins(plan, is_read, reference->record);
    is_made = is_made && run_plan(&built_in, is_read, reference, err);
    free(is_read);
    return is_made;
}

bool reference_add_plugins(struct reference *reference, const struct plan *plan,
                           const struct plan *second, struct error *err)
{
    if (second->layout.record_bytes != plan->layout.record_bytes)
        return error_set_config(err, "the reference gets other fields than the frames do, since a "
                                     "plugin or a file has changed; reload the configuration");
    return run_plan(second, NULL, reference, err);
}

bool reference_is_same(const struct reference *first, const struct reference *second)
{
    return first->source == second->source &&
           (first->source == REFERENCE_NONE ||
            memcmp(first->pixels, second->pixels, first->plane.bytes) == 0);
}

void reference_free(struct reference *reference)
{
    free(reference->pixels);
    free(reference->sums);
    free(reference->record);
}
