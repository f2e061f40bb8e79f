#include "source/genicam/controls.h"

#include <math.h>

#include "source/genicam/features.h"

struct change {
    ArvGcFeatureNode *feature;
    char *old_value;
};

struct handle {
    struct control_handle base;
    struct device *device;
    GArray *changes;
};

/* Locks the device if the camera can still be reached. Call `leave` only if it can. After one call
 * that got no answer, the others do not wait for theirs. */
static struct device *enter(struct control_handle *base, struct error *err)
{
    struct device *device = ((struct handle *)base)->device;
    if (!base->is_away && !device->is_lost) {
        g_mutex_lock(&device->lock);
        if (!device->is_lost)
            return device;
        g_mutex_unlock(&device->lock);
    }
    base->is_away = true;
    error_set(err, "%s does not answer", device->name);
    return NULL;
}

static enum source_result leave(struct control_handle *base, enum source_result result)
{
    struct handle *handle = (struct handle *)base;
    base->is_away = result == SOURCE_AWAY;
    g_mutex_unlock(&handle->device->lock);
    return result;
}

static enum source_result open_handle(const struct source_settings *settings,
                                      struct control_handle **opened, struct error *err)
{
    (void)settings;
    struct device *device = device_find();
    if (!device) {
        error_set(err, "the camera is not connected");
        return SOURCE_AWAY;
    }
    struct handle *handle = g_new(struct handle, 1);
    *handle = (struct handle){
        {&genicam_control_ops}, device, g_array_new(false, false, sizeof(struct change))};
    *opened = &handle->base;
    return SOURCE_OK;
}

static void close_handle(struct control_handle *base)
{
    struct handle *handle = (struct handle *)base;
    for (guint i = 0; i < handle->changes->len; i++)
        g_free(g_array_index(handle->changes, struct change, i).old_value);
    g_array_unref(handle->changes);
    device_unref(handle->device);
    g_free(handle);
}

/* `id` is the position in `listed` of the feature after this one. */
static bool next(struct control_handle *handle, struct control_info *info)
{
    struct error unused;
    for (uint32_t i = info->id; i < ((struct handle *)handle)->device->listed->len; i++) {
        struct device *device = enter(handle, &unused);
        if (!device)
            return false;
        GError *error = NULL;
        bool is_there = feature_describe(device->listed->pdata[i], info, &error);
        leave(handle, device_result(device, &error, &unused));
        info->id = i + 1;
        if (is_there)
            return true;
    }
    return false;
}

static bool next_menu_item(struct control_handle *handle, const struct control_info *info,
                           struct control_menu_item *item)
{
    struct error unused;
    struct device *device = enter(handle, &unused);
    if (!device)
        return false;
    GError *error = NULL;
    bool is_there = feature_next_item(feature_find(device, info->name, &unused), item, &error);
    leave(handle, device_result(device, &error, &unused));
    return is_there;
}

static enum source_result find(struct control_handle *handle, const char *name,
                               struct control_info *info, struct error *err)
{
    struct device *device = enter(handle, err);
    if (!device)
        return SOURCE_AWAY;
    struct error cause;
    GError *error = NULL;
    ArvGcFeatureNode *feature = feature_find(device, name, &cause);
    bool is_there = feature && feature_describe(feature, info, &error);
    if (leave(handle, device_result(device, &error, &cause)) != SOURCE_AWAY)
        return is_there ? SOURCE_OK : SOURCE_FAILED;
    *err = cause;
    return SOURCE_AWAY;
}

static char *read_number(struct control_handle *handle, const struct control_info *info)
{
    struct error unused;
    struct device *device = info->type == CONTROL_STRING ? NULL : enter(handle, &unused);
    if (!device)
        return NULL;
    GError *error = NULL;
    ArvGcFeatureNode *feature = feature_find(device, info->name, &unused);
    char *text =
        arv_gc_feature_node_is_available(feature, &error) ? feature_read(feature, &error) : NULL;
    leave(handle, device_result(device, &error, &unused));
    return text;
}

static bool get(struct control_handle *handle, const struct control_info *info, int64_t *value)
{
    g_autofree char *text = read_number(handle, info);
    *value = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return text != NULL;
}

static bool get_real(struct control_handle *handle, const struct control_info *info, double *value)
{
    g_autofree char *text = read_number(handle, info);
    *value = text ? g_ascii_strtod(text, NULL) : NAN;
    return isfinite(*value);
}

static enum source_result write_feature(struct device *device, ArvGcFeatureNode *feature,
                                        const char *text, struct error *err)
{
    enum source_result result = feature_set(device, feature, text, err);
    if (result == SOURCE_OK && g_str_equal(arv_gc_feature_node_get_name(feature), "TriggerMode"))
        features_note_trigger(device);
    return result;
}

static enum source_result set(struct control_handle *handle, const char *name, const char *text,
                              struct error *err)
{
    struct device *device = enter(handle, err);
    if (!device)
        return SOURCE_AWAY;
    struct change change = {feature_find(device, name, err)};
    if (!change.feature)
        return leave(handle, SOURCE_FAILED);

    GError *error = NULL;
    change.old_value = feature_read(change.feature, &error);
    if (device_result(device, &error, err) == SOURCE_AWAY)
        return leave(handle, SOURCE_AWAY);
    if (change.old_value)
        g_array_append_val(((struct handle *)handle)->changes, change);
    return leave(handle, write_feature(device, change.feature, text, err));
}

static void undo(struct control_handle *handle)
{
    GArray *changes = ((struct handle *)handle)->changes;
    struct error unused;
    for (guint i = changes->len; i-- > 0;) {
        struct change *change = &g_array_index(changes, struct change, i);
        struct device *device = enter(handle, &unused);
        if (device)
            leave(handle, write_feature(device, change->feature, change->old_value, &unused));
        g_free(change->old_value);
    }
    g_array_set_size(changes, 0);
}

const struct control_ops genicam_control_ops = {
    .open = open_handle,
    .close = close_handle,
    .next = next,
    .next_menu_item = next_menu_item,
    .find = find,
    .get = get,
    .get_real = get_real,
    .set = set,
    .undo = undo,
};
