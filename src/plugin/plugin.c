#include "plugin/plugin.h"

#include <stdarg.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "measure/reading.h"
#include "measure/table.h"
#include "plugin/fields.h"
#include "plugin/python/python.h"
#include "roi/layout.h"

static const struct config_key keys[] = {
    {
        .name = "path",
        KEY_TEXT(struct plugin, path),
        .is_input_path = true,
        .help = "The plugin's shared library, or its Python file, whose name ends in .py.",
    },
    {
        .name = "python",
        KEY_TEXT(struct plugin, python),
        .fallback = "python3",
        .is_input_path = true,
        .is_program = true,
        .help = "Python: the interpreter, such as a virtual environment's. It needs only NumPy.",
    },
    {
        .name = "timeout_ms",
        KEY_WHOLE(struct plugin, timeout_ms),
        .fallback = "1000",
        .min = 1,
        .max = 3600000,
        .help = "Python: the longest that a call may take.",
    },
};

const struct config_kind plugin_config_kind = {
    .name = "plugin",
    .is_named = true,
    .keys = keys,
    .key_count = COUNT_OF(keys),
    .free_keys_help = "Any other key is the plugin's own.",
};

struct plugin_instance {
    const struct plugin *plugin;
    void *state; /* The plugin's own. */
    struct plugin_fields fields;
    struct python_worker *worker; /* For Python. The plan's first instance owns it. */
    bool owns_worker;
};

/* What a plan keeps for a section, in the place of a measurement's own settings. */
struct section_state {
    struct plugin_instance *first; /* Its fields describe those of all the section's ROIs. */
};

/* One call of a plugin's `create`. */
struct creation {
    struct roicast_setup setup;
    struct plugin_instance *instance;
    bool is_read[CONFIG_MAX_PAIRS]; /* For each of the plugin's own keys. */
    bool has_failed;
    struct error *error;
};

static const char *get_setting(struct roicast_setup *setup, const char *key)
{
    struct creation *creation = (struct creation *)setup;
    const struct config_section *section = creation->instance->plugin->section;
    for (size_t i = 0; i < section->pair_count; i++) {
        if (slice_is(slice_of(key), section->pairs[i].key)) {
            creation->is_read[i] = true;
            return section->pairs[i].entry.value;
        }
    }
    return NULL;
}

static size_t add_field(struct roicast_setup *setup, const struct roicast_field_spec *spec)
{
    struct creation *creation = (struct creation *)setup;
    struct plugin_fields *fields = &creation->instance->fields;
    size_t offset = fields->result_bytes;
    creation->has_failed =
        creation->has_failed || !plugin_fields_add(fields, spec, creation->error);
    return offset;
}

PRINTF_LIKE(2, 3) static int refuse(struct roicast_setup *setup, const char *format, ...)
{
    struct creation *creation = (struct creation *)setup;
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    reason[strcspn(reason, "\n")] = '\0';
    if (!creation->has_failed)
        error_set_config(creation->error, "%s", reason);
    creation->has_failed = true;
    return -1;
}

/* Once for each section. */
static void log_creation(const struct creation *creation, const struct instance_request *request)
{
    const struct plugin *plugin = creation->instance->plugin;
    const struct config_section *section = plugin->section;
    for (size_t i = 0; i < section->pair_count; i++) {
        if (!creation->is_read[i] && section->pairs[i].entry.value)
            config_warn(section, section->pairs[i].key, "the plugin does not read this key");
    }
    if (request->plan->target.cuda_stream)
        log_once(LOG_LEVEL_INFO, "plugin %s runs on the %s", section->name,
                 creation->setup.cuda_stream ? "GPU"
                 : plugin->entry->enqueue    ? "host, by its own choice"
                                             : "host, since it has no CUDA part");
}

static bool call_create(const struct instance_request *request, struct instance *instance,
                        const char *roi_name, struct error *err)
{
    struct plugin_instance *own = instance->state;
    const struct roicast_plugin *entry = own->plugin->entry;
    const struct plan *plan = request->plan;
    const struct plan_roi *roi = request->roi;
    void *stream = entry->enqueue ? plan->target.cuda_stream : NULL;
    struct creation creation = {
        .setup = {.size = sizeof creation.setup,
                  .roi_name = roi_name,
                  .x = roi->box.x,
                  .y = roi->box.y,
                  .width = roi->box.width,
                  .height = roi->box.height,
                  .mask = instance->mask,
                  .pixel_count = roi->pixel_count,
                  .sample_bytes = plan_plane_for(plan, NULL)->sample_bytes,
                  .full_scale = roi->section->settings->full_scale,
                  .max_batch = plan->target.max_batch,
                  .cuda_stream = stream,
                  .setting = get_setting,
                  .add_field = add_field,
                  .refuse = refuse},
        .instance = own,
        .error = err,
    };
    int status = entry->create(&creation.setup);
    own->state = creation.setup.state;
    if (creation.has_failed)
        return false;
    if (status != 0)
        return error_set_config(err, "its create returned %d, and gave no reason", status);
    if (own->fields.count == 0)
        return error_set_config(err, "its create added no field");
    instance->is_on_gpu = stream && creation.setup.cuda_stream;
    if (!((struct section_state *)request->measurement->settings)->first)
        log_creation(&creation, request);
    return true;
}

static bool join_worker(const struct instance_request *request, struct instance *instance,
                        const char *roi_name, struct error *err)
{
    struct plugin_instance *own = instance->state;
    const struct task_list *earlier = &request->plan->host_tasks;
    for (size_t i = earlier->count; !own->worker && i-- > 0;) {
        if (earlier->tasks[i].type == &own->plugin->measure)
            own->worker = ((struct plugin_instance *)earlier->tasks[i].instance->state)->worker;
    }
    own->owns_worker = !own->worker;
    return (own->worker || (own->worker = python_create(own->plugin, request->plan, err))) &&
           python_add_roi(own->worker, roi_name, request->roi->box, instance->mask, &own->fields,
                          err);
}

static bool join_section(struct section_state *section, struct instance *instance,
                         struct error *err)
{
    struct plugin_instance *own = instance->state;
    instance->result_bytes = (uint32_t)own->fields.result_bytes;
    if (section->first)
        return plugin_fields_merge(&section->first->fields, &own->fields, err);
    section->first = own;
    return true;
}

static bool create(const struct instance_request *request, struct instance *instance,
                   struct error *err)
{
    struct plugin_instance *own = instance->state = memory_new(1, sizeof *own, "a plugin", err);
    if (!own)
        return false;
    own->plugin = (const struct plugin *)request->measurement->type;

    const struct roi_settings *settings = request->roi->section->settings;
    char suffix[WIRE_SUFFIX_BYTES], name[CONFIG_NAME_BYTES + WIRE_SUFFIX_BYTES];
    layout_name_roi(&settings->shape, request->roi->label, suffix);
    snprintf(name, sizeof name, "%s%s", settings->name, suffix);
    return ((own->plugin->script ? join_worker : call_create)(request, instance, name, err) &&
            join_section(request->measurement->settings, instance, err)) ||
           error_add_context(err, "plugin %s cannot measure %s", own->plugin->section->name, name);
}

static void destroy(void *state)
{
    struct plugin_instance *own = state;
    if (own->state && own->plugin->entry->destroy)
        own->plugin->entry->destroy(own->state);
    if (own->owns_worker)
        python_destroy(own->worker);
    free(own->fields.list);
    free(own);
}

static size_t list_fields(struct wire_field *fields, const struct roi_settings *roi,
                          const void *own)
{
    (void)roi;
    const struct plugin_instance *first = ((const struct section_state *)own)->first;
    size_t count = first ? first->fields.count : 0;
    for (size_t i = 0; i < count; i++)
        fields[i] = first->fields.list[i].wire;
    return count;
}

static bool run(void *state, const struct roicast_batch *batch, struct error *err)
{
    const struct plugin_instance *own = state;
    const struct plugin *plugin = own->plugin;
    if (batch->cuda_stream) {
        int status = plugin->entry->enqueue(own->state, batch);
        return status == 0 ||
               error_set(err, "plugin %s cannot queue its work on the GPU (error %d)",
                         plugin->section->name, status);
    }
    for (uint32_t frame = 0; frame < batch->frame_count; frame++)
        plugin_fields_clear(&own->fields, roicast_result(batch, frame, 0));
    if (plugin->entry)
        plugin->entry->measure(own->state, batch);
    return true;
}

static bool prepare_python(void *state, struct error *err)
{
    return python_prepare(((struct plugin_instance *)state)->worker, err);
}

static void start_python(void *state, const struct task_group *group)
{
    python_start(((struct plugin_instance *)state)->worker, group);
}

static void finish_python(void *state, const struct task_group *group)
{
    python_finish(((struct plugin_instance *)state)->worker, group);
}

static void derive(const struct reading *reading, void *out)
{
    const struct instance *instance = reading->instance;
    const struct plugin_instance *own = instance->state;
    const struct section_state *section = reading->measurement->settings;
    const uint8_t *results = instance->is_on_gpu ? reading->sums : reading->host_results;
    plugin_fields_write(&own->fields, &section->first->fields, results + instance->result_offset,
                        out);
}

static bool load_code(const struct plugin *loaded, struct plugin *plugin, struct error *err)
{
    const char *extension = strrchr(plugin->path, '.');
    if (extension && strcmp(extension, ".py") == 0)
        plugin->script = loaded ? loaded->script : plugin_script_load(plugin->path, err);
    else
        plugin->entry = loaded ? loaded->entry : plugin_library_load(plugin->path, err);
    return plugin->script || plugin->entry;
}

bool plugin_read(const struct config_section *section, uint32_t number, const struct plugin *loaded,
                 struct plugin *plugin, struct error *err)
{
    *plugin = (struct plugin){.section = section};
    if (!config_bind(section, plugin, err))
        return false;
    if (measure_named(section->name))
        return config_fail(err, section, NULL,
                           "a built-in measurement has this name; give the plugin another");
    if (!plugin->path)
        return config_fail(err, section, NULL, "has no path; add path = FILE.py or FILE.so");
    if (!load_code(loaded, plugin, err))
        return config_blame(err, section, "path");

    plugin->measure = (struct measure){.name = section->name,
                                       .keys = {.settings_bytes = sizeof(struct section_state)},
                                       .adapt_fields = list_fields,
                                       .derive = derive,
                                       .create = create,
                                       .destroy = destroy,
                                       .run = run,
                                       .timer = number,
                                       .code = plugin->entry};
    if (plugin->script) {
        plugin->measure.code = plugin->script;
        plugin->measure.prepare = prepare_python;
        plugin->measure.start = start_python;
        plugin->measure.finish = finish_python;
    }
    return true;
}

bool plugin_compare(const struct instance *on_gpu, const uint8_t *sums,
                    const struct instance *on_host, const uint8_t *host_results, struct error *err)
{
    const struct plugin_instance *own = on_host->state;
    if (on_gpu->result_bytes != on_host->result_bytes)
        return error_set(err, "it adds other fields on the GPU than on the host");
    return plugin_fields_compare(&own->fields, sums + on_gpu->result_offset,
                                 host_results + on_host->result_offset, err);
}
