#include "source/genicam/features.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A change to one of these would alter the frames, or the rate, that hello describes. */
static const char stream_features[] =
    "Width Height OffsetX OffsetY PixelFormat BinningHorizontal BinningVertical "
    "DecimationHorizontal DecimationVertical AcquisitionMode AcquisitionStart AcquisitionStop "
    "AcquisitionAbort AcquisitionFrameRate AcquisitionFrameRateAbs AcquisitionFrameRateEnable "
    "ChunkModeActive GevSCPSPacketSize UserSetLoad";

/* Each feature's value before it was first set, by name. It outlives a connection, since the
 * camera may keep what was set. No entry is ever replaced. */
static GData *defaults;

static const char *name_of(const void *feature)
{
    return arv_gc_feature_node_get_name((ArvGcFeatureNode *)feature);
}

/* Names come from the camera, and go into JSON as they are. */
static bool has_usable_name(const void *feature)
{
    const char *name = name_of(feature);
    size_t length = name ? strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-") : 0;
    return length > 0 && length < CONTROL_NAME_SIZE && !name[length];
}

static bool is_control(void *node)
{
    return (ARV_IS_GC_INTEGER(node) || ARV_IS_GC_FLOAT(node) || ARV_IS_GC_STRING(node) ||
            ARV_IS_GC_BOOLEAN(node) || ARV_IS_GC_COMMAND(node)) &&
           has_usable_name(node);
}

static void list_category(struct device *device, ArvGc *description, ArvGcCategory *category)
{
    for (const GSList *name = arv_gc_category_get_features(category); name; name = name->next) {
        void *node = arv_gc_get_node(description, name->data);
        if (node && is_control(node) && !g_ptr_array_find(device->listed, node, NULL) &&
            arv_gc_feature_node_get_visibility(node) != ARV_GC_VISIBILITY_INVISIBLE)
            g_ptr_array_add(device->listed, node);
    }
}

/* The node after this one in the document, or NULL. */
static ArvDomNode *following(ArvDomNode *node)
{
    ArvDomNode *next = arv_dom_node_get_first_child(node);
    for (; !next && node; node = arv_dom_node_get_parent_node(node))
        next = arv_dom_node_get_next_sibling(node);
    return next;
}

void features_index(struct device *device)
{
    device->features = g_ptr_array_new();
    device->listed = g_ptr_array_new();
    ArvGc *description = arv_device_get_genicam(arv_camera_get_device(device->camera));
    for (ArvDomNode *node = ARV_DOM_NODE(description); node; node = following(node)) {
        if (ARV_IS_GC_CATEGORY(node))
            list_category(device, description, ARV_GC_CATEGORY(node));
        else if (is_control(node))
            g_ptr_array_add(device->features, node);
    }
}

static ArvGcFeatureNode *find_with_suffix(const GPtrArray *features, const char *name,
                                          const char *suffix)
{
    g_autofree char *whole = g_strconcat(name, suffix, NULL);
    for (guint i = 0; i < features->len; i++) {
        if (g_ascii_strcasecmp(name_of(features->pdata[i]), whole) == 0)
            return features->pdata[i];
    }
    return NULL;
}

ArvGcFeatureNode *feature_find(const struct device *device, const char *name, struct error *err)
{
    /* Listed features come first, since an inner node may have the newer name. */
    const GPtrArray *places[] = {device->listed, device->features};
    for (size_t i = 0; i < 2 * COUNT_OF(places); i++) {
        ArvGcFeatureNode *feature = find_with_suffix(places[i / 2], name, i % 2 ? "Abs" : "");
        if (feature)
            return feature;
    }

    g_autofree const char **names = g_new0(const char *, device->listed->len + 1);
    for (guint i = 0; i < device->listed->len; i++)
        names[i] = name_of(device->listed->pdata[i]);
    ArvGcFeatureNode *raw = find_with_suffix(device->listed, name, "Raw");
    const char *closest =
        raw ? name_of(raw) : words_closest(&(struct config_words){names}, slice_of(name));
    error_set_config(err, "%s has no feature '%.60s'; %s%s%s", device->name, name,
                     closest ? "did you mean " : "roicastd --list-cameras shows its features",
                     closest ? closest : "", closest ? "?" : "");
    return NULL;
}

enum control_type feature_type(ArvGcFeatureNode *feature)
{
    return ARV_IS_GC_ENUMERATION(feature) ? CONTROL_MENU
           : ARV_IS_GC_COMMAND(feature)   ? CONTROL_BUTTON
           : ARV_IS_GC_BOOLEAN(feature)   ? CONTROL_BOOLEAN
           : ARV_IS_GC_INTEGER(feature)   ? CONTROL_INTEGER
           : ARV_IS_GC_FLOAT(feature)     ? CONTROL_FLOAT
                                          : CONTROL_STRING;
}

char *feature_read(ArvGcFeatureNode *feature, GError **error)
{
    if (*error || arv_gc_feature_node_get_actual_access_mode(feature) == ARV_GC_ACCESS_MODE_WO)
        return NULL;
    void *node = feature;
    char *text = NULL;
    switch (feature_type(feature)) {
    case CONTROL_BUTTON:
        break;
    case CONTROL_BOOLEAN:
        text = g_strdup(arv_gc_boolean_get_value(node, error) ? "1" : "0");
        break;
    case CONTROL_FLOAT:
        text = g_strdup_printf("%.17g", arv_gc_float_get_value(node, error));
        break;
    case CONTROL_STRING:
        text = g_strdup(arv_gc_string_get_value(node, error));
        break;
    default:
        text = g_strdup_printf("%" PRId64, (int64_t)arv_gc_integer_get_value(node, error));
    }
    if (*error)
        g_clear_pointer(&text, g_free);
    return text;
}

bool feature_next_item(ArvGcFeatureNode *menu, struct control_menu_item *item, GError **error)
{
    ArvDomNode *child = arv_dom_node_get_first_child(ARV_DOM_NODE(menu));
    for (uint32_t i = 0; child && !*error; child = arv_dom_node_get_next_sibling(child)) {
        void *entry = child;
        if (++i > item->position && ARV_IS_GC_ENUM_ENTRY(entry) && has_usable_name(entry) &&
            arv_gc_feature_node_is_implemented(entry, error) &&
            arv_gc_feature_node_is_available(entry, error)) {
            item->position = i;
            item->value = arv_gc_enum_entry_get_value(entry, error);
            g_strlcpy(item->name, name_of(entry), sizeof item->name);
            return item->is_valid = !*error;
        }
    }
    return false;
}

static void describe_range(void *feature, struct control_info *info, GError **error)
{
    if (info->type == CONTROL_INTEGER) {
        info->min = arv_gc_integer_get_min(feature, error);
        info->max = *error ? 0 : arv_gc_integer_get_max(feature, error);
        gint64 step = *error ? 1 : arv_gc_integer_get_inc(feature, error);
        info->step = (uint64_t)MAX(step, 1);
    } else if (info->type == CONTROL_FLOAT) {
        info->real.min = fmax(arv_gc_float_get_min(feature, error), -DBL_MAX);
        info->real.max = *error ? 0 : fmin(arv_gc_float_get_max(feature, error), DBL_MAX);
    } else if (info->type == CONTROL_MENU) {
        struct control_menu_item item = {0};
        for (bool is_first = true; feature_next_item(feature, &item, error); is_first = false) {
            info->min = is_first ? item.value : MIN(info->min, item.value);
            info->max = is_first ? item.value : MAX(info->max, item.value);
        }
    } else if (info->type == CONTROL_BOOLEAN) {
        info->max = 1;
    }
}

bool feature_describe(ArvGcFeatureNode *feature, struct control_info *info, GError **error)
{
    *info = (struct control_info){
        .type = feature_type(feature),
        .step = 1,
        .is_read_only =
            arv_gc_feature_node_get_actual_access_mode(feature) == ARV_GC_ACCESS_MODE_RO,
        .needs_restart = words_contain(stream_features, slice_of(name_of(feature))),
    };
    g_strlcpy(info->name, name_of(feature), sizeof info->name);
    if (!arv_gc_feature_node_is_implemented(feature, error))
        return false;
    if (!arv_gc_feature_node_is_available(feature, error)) {
        info->is_inactive = true;
        return !*error;
    }
    info->is_inactive = arv_gc_feature_node_is_locked(feature, error);
    if (!*error)
        describe_range(feature, info, error);

    const char *first_value = g_datalist_get_data(&defaults, info->name);
    g_autofree char *value = first_value ? g_strdup(first_value) : feature_read(feature, error);
    if (value && info->type != CONTROL_STRING) {
        info->default_value = g_ascii_strtoll(value, NULL, 10);
        info->real.default_value = g_ascii_strtod(value, NULL);
    }
    return !*error;
}

void feature_print_offer(ArvGcFeatureNode *feature, const struct control_info *info,
                         struct buffer *out)
{
    g_autoptr(GError) error = NULL;
    struct control_menu_item item = {0};
    const char *unit = NULL;
    switch (info->type) {
    case CONTROL_MENU:
        for (const char *comma = ""; feature_next_item(feature, &item, &error); comma = ", ")
            buffer_printf(out, "%s%s", comma, item.name);
        break;
    case CONTROL_INTEGER:
        buffer_printf(out, "%" PRId64 " to %" PRId64, info->min, info->max);
        if (info->step > 1)
            buffer_printf(out, " in steps of %" PRIu64, info->step);
        break;
    case CONTROL_FLOAT:
        unit = arv_gc_float_get_unit(ARV_GC_FLOAT(feature));
        buffer_printf(out, "%.10g to %.10g%s%.20s", info->real.min, info->real.max, unit ? " " : "",
                      unit ? unit : "");
        break;
    default:
        buffer_printf(out, "%s",
                      info->type == CONTROL_BOOLEAN  ? "yes, no"
                      : info->type == CONTROL_BUTTON ? "1, to run the command"
                                                     : "text");
    }
}

static bool parse_integer(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = g_ascii_strtoll(text, &end, g_ascii_strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return end != text && !*end && errno == 0;
}

static bool write_item(void *menu, const char *text, GError **error)
{
    int64_t number;
    bool is_number = parse_integer(text, &number);
    for (struct control_menu_item item = {0}; feature_next_item(menu, &item, error);) {
        if (is_number ? item.value == number : g_ascii_strcasecmp(item.name, text) == 0) {
            arv_gc_enumeration_set_int_value(menu, item.value, error);
            return true;
        }
    }
    return false;
}

/* False if `text` is not among the values that the feature offers. */
static bool write_value(void *feature, const struct control_info *info, const char *text,
                        GError **error)
{
    int64_t number;
    bool is_on;
    struct error unused;
    char *end;
    double real = g_ascii_strtod(text, &end);
    switch (info->type) {
    case CONTROL_MENU:
        return write_item(feature, text, error);
    case CONTROL_INTEGER:
        if (!parse_integer(text, &number) || number < info->min || number > info->max ||
            ((uint64_t)number - (uint64_t)info->min) % info->step != 0)
            return false;
        arv_gc_integer_set_value(feature, number, error);
        return true;
    case CONTROL_FLOAT:
        if (end == text || *end || !(real >= info->real.min && real <= info->real.max))
            return false;
        arv_gc_float_set_value(feature, real, error);
        return true;
    case CONTROL_STRING:
        arv_gc_string_set_value(feature, text, error);
        return true;
    default:
        if (!config_parse_bool(NULL, text, &is_on, &unused))
            return false;
        if (info->type == CONTROL_BOOLEAN)
            arv_gc_boolean_set_value(feature, is_on, error);
        else if (is_on)
            arv_gc_command_execute(feature, error);
        return true;
    }
}

static enum source_result refuse_value(const struct device *device, ArvGcFeatureNode *feature,
                                       const struct control_info *info, const char *text,
                                       struct error *err)
{
    struct buffer offer = {0};
    feature_print_offer(feature, info, &offer);
    error_set_config(err, "%s does not grant %s = '%.60s'; it offers: %s", device->name, info->name,
                     text, buffer_text(&offer));
    buffer_free(&offer);
    return SOURCE_FAILED;
}

enum source_result feature_set(struct device *device, ArvGcFeatureNode *feature, const char *text,
                               struct error *err)
{
    GError *error = NULL;
    struct control_info info;
    bool is_there = feature_describe(feature, &info, &error);
    g_autofree char *value = is_there && !info.is_inactive ? feature_read(feature, &error) : NULL;
    if (error)
        return device_result(device, &error, err);
    if (!is_there || info.is_read_only || info.is_inactive) {
        error_set_config(err, "%s %s", info.name,
                         !is_there           ? "is not implemented in this camera"
                         : info.is_read_only ? "is read only"
                                             : "cannot be set now: another feature, such as an "
                                               "automatic mode, or the running stream locks it");
        return SOURCE_FAILED;
    }

    const char *first_value = g_datalist_get_data(&defaults, info.name);
    if (!text && !(text = first_value))
        return SOURCE_OK;
    if (!first_value && value)
        g_datalist_set_data_full(&defaults, info.name, g_steal_pointer(&value), g_free);
    if (!write_value(feature, &info, text, &error) && !error)
        return refuse_value(device, feature, &info, text, err);
    return device_result(device, &error, err);
}

enum source_result feature_set_named(struct device *device, const char *name, const char *text,
                                     struct error *err)
{
    ArvGcFeatureNode *feature = feature_find(device, name, err);
    return feature ? feature_set(device, feature, text, err) : SOURCE_FAILED;
}

void features_note_trigger(struct device *device)
{
    /* TriggerMode shows only the selected trigger, and any of them can hold frames back. */
    ArvCamera *camera = device->camera;
    guint count = 0;
    g_autofree const char **triggers =
        arv_camera_dup_available_enumerations_as_strings(camera, "TriggerSelector", &count, NULL);
    const char *selected =
        count > 1 ? arv_camera_get_string(camera, "TriggerSelector", NULL) : NULL;

    g_autoptr(GError) error = NULL;
    bool is_on = g_strcmp0(arv_camera_get_string(camera, "TriggerMode", &error), "On") == 0;
    if (selected && !is_on) {
        for (guint i = 0; i < count && !is_on && !error; i++) {
            arv_camera_set_string(camera, "TriggerSelector", triggers[i], &error);
            is_on = !error &&
                    g_strcmp0(arv_camera_get_string(camera, "TriggerMode", &error), "On") == 0;
        }
        arv_camera_set_string(camera, "TriggerSelector", selected, NULL);
    }
    if (atomic_exchange(&device->is_triggered, is_on) != is_on)
        device_signal(device);
}
