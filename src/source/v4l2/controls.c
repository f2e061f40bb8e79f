#include "source/v4l2/controls.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"

enum { MOST_MENU_ITEMS = 256, MOST_CONTROLS = 256, LONGEST_LIST = 400 };

/* "Exposure Time, Absolute" becomes exposure_time_absolute. */
static void make_name(const char *title, char name[CONTROL_NAME_BYTES + 1])
{
    size_t length = 0;
    for (size_t i = 0; i < CONTROL_NAME_BYTES && title[i]; i++) {
        if (!isalnum((unsigned char)title[i]))
            continue;
        if (length > 0 && !isalnum((unsigned char)title[i - 1]))
            name[length++] = '_';
        name[length++] = (char)tolower((unsigned char)title[i]);
    }
    name[length] = '\0';
}

bool control_next(const struct node *node, struct control *control)
{
    struct v4l2_query_ext_ctrl *query = &control->query;
    do {
        uint32_t last = query->id;
        *query = (struct v4l2_query_ext_ctrl){.id = last | V4L2_CTRL_FLAG_NEXT_CTRL};
        if (node_ioctl(node, VIDIOC_QUERY_EXT_CTRL, query) || query->id <= last)
            return false;
    } while (query->type == V4L2_CTRL_TYPE_CTRL_CLASS || query->flags & V4L2_CTRL_FLAG_DISABLED ||
             query->type >= V4L2_CTRL_COMPOUND_TYPES || query->nr_of_dims > 0);
    make_name(query->name, control->name);
    return true;
}

bool control_find(const struct node *node, const char *name, struct control *control)
{
    *control = (struct control){0};
    while (control_next(node, control)) {
        if (strcasecmp(control->name, name) == 0)
            return true;
    }
    return false;
}

/* Uses the extended calls, because tegra-video's controls have 64 bits. */
static int control_ioctl(const struct node *node, unsigned long request,
                         const struct control *control, int64_t *value)
{
    uint32_t type = control->query.type;
    struct v4l2_ext_control one = {.id = control->query.id};
    if (type == V4L2_CTRL_TYPE_INTEGER64)
        one.value64 = *value;
    else
        one.value = (int32_t)*value;

    int failure =
        node_ioctl(node, request, &(struct v4l2_ext_controls){.count = 1, .controls = &one});
    if (type == V4L2_CTRL_TYPE_INTEGER64)
        *value = one.value64;
    else if (type == V4L2_CTRL_TYPE_BITMASK)
        *value = (uint32_t)one.value;
    else
        *value = one.value;
    return failure;
}

int control_get(const struct node *node, const struct control *control, int64_t *value)
{
    *value = 0;
    return control->query.type == V4L2_CTRL_TYPE_STRING
               ? EINVAL
               : control_ioctl(node, VIDIOC_G_EXT_CTRLS, control, value);
}

int control_set(const struct node *node, const struct control *control, int64_t *value)
{
    return control_ioctl(node, VIDIOC_S_EXT_CTRLS, control, value);
}

static int control_set_text(const struct node *node, const struct control *control,
                            const char *text)
{
    char *copy = strdup(text); /* The kernel writes the value back. */
    if (!copy)
        return ENOMEM;
    struct v4l2_ext_control one = {
        .id = control->query.id, .size = (uint32_t)strlen(copy) + 1, .string = copy};
    int failure = node_ioctl(node, VIDIOC_S_EXT_CTRLS,
                             &(struct v4l2_ext_controls){.count = 1, .controls = &one});
    free(copy);
    return failure;
}

bool control_name_item(const struct node *node, const struct control *control, int64_t index,
                       char name[CONTROL_NAME_BYTES + 1])
{
    struct v4l2_querymenu item = {.id = control->query.id, .index = (uint32_t)index};
    if (node_ioctl(node, VIDIOC_QUERYMENU, &item))
        return false;
    if (control->query.type == V4L2_CTRL_TYPE_MENU)
        make_name((const char *)item.name, name);
    else
        snprintf(name, CONTROL_NAME_BYTES + 1, "%" PRId64, (int64_t)item.value);
    return true;
}

int64_t control_last_item(const struct control *control)
{
    return MIN(control->query.maximum, control->query.minimum + MOST_MENU_ITEMS);
}

static bool parse_number(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return errno == 0 && end != text && *end == '\0';
}

static bool parse_item(const struct node *node, const struct control *control, const char *text,
                       int64_t *value)
{
    char wanted[CONTROL_NAME_BYTES + 1], name[CONTROL_NAME_BYTES + 1];
    if (parse_number(text, value))
        return *value >= control->query.minimum && *value <= control->query.maximum &&
               control_name_item(node, control, *value, name);

    make_name(text, wanted);
    for (*value = control->query.minimum; *value <= control_last_item(control); ++*value) {
        if (control->query.type == V4L2_CTRL_TYPE_MENU &&
            control_name_item(node, control, *value, name) && strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

bool control_parse(const struct node *node, const struct control *control, const char *text,
                   int64_t *value)
{
    const struct v4l2_query_ext_ctrl *query = &control->query;
    switch (query->type) {
    case V4L2_CTRL_TYPE_BOOLEAN: {
        bool is_on = false;
        struct error unused;
        bool is_valid = config_parse_bool(NULL, text, &is_on, &unused);
        *value = is_on;
        return is_valid;
    }
    case V4L2_CTRL_TYPE_MENU:
    case V4L2_CTRL_TYPE_INTEGER_MENU:
        return parse_item(node, control, text, value);
    case V4L2_CTRL_TYPE_BUTTON:
        return parse_number(text, value) && *value == 1;
    case V4L2_CTRL_TYPE_BITMASK:
        return parse_number(text, value) && (*value & ~(int64_t)(uint32_t)query->maximum) == 0;
    case V4L2_CTRL_TYPE_STRING:
        *value = (int64_t)strlen(text);
        break;
    default:
        if (!parse_number(text, value))
            return false;
    }
    return *value >= query->minimum && *value <= query->maximum &&
           ((uint64_t)*value - (uint64_t)query->minimum) % MAX(query->step, 1) == 0;
}

static void describe_menu(const struct node *node, const struct control *control,
                          struct buffer *out)
{
    const char *separator = control->query.type == V4L2_CTRL_TYPE_MENU ? "" : "an index: ";
    char name[CONTROL_NAME_BYTES + 1];
    for (int64_t index = control->query.minimum; index <= control_last_item(control); index++) {
        if (control_name_item(node, control, index, name)) {
            buffer_printf(out, "%s%" PRId64 " for %s", separator, index, name);
            separator = ", ";
        }
    }
}

void control_describe(const struct node *node, const struct control *control, struct buffer *out)
{
    const struct v4l2_query_ext_ctrl *query = &control->query;
    switch (query->type) {
    case V4L2_CTRL_TYPE_BOOLEAN:
        buffer_printf(out, "0 or 1");
        break;
    case V4L2_CTRL_TYPE_MENU:
    case V4L2_CTRL_TYPE_INTEGER_MENU:
        describe_menu(node, control, out);
        break;
    case V4L2_CTRL_TYPE_BUTTON:
        buffer_printf(out, "1, which presses it");
        break;
    case V4L2_CTRL_TYPE_BITMASK:
        buffer_printf(out, "the bits of 0x%x", (uint32_t)query->maximum);
        break;
    default:
        buffer_printf(out, "%" PRId64 " to %" PRId64 "%s", (int64_t)query->minimum,
                      (int64_t)query->maximum,
                      query->type == V4L2_CTRL_TYPE_STRING ? " characters" : "");
        if (query->step > 1)
            buffer_printf(out, " in steps of %" PRIu64, (uint64_t)query->step);
    }
}

static enum source_result refuse_name(const struct node *node, const char *name, struct error *err)
{
    /* A camera that has just gone seems to have no controls. */
    int failure = node_ioctl(node, VIDIOC_QUERYCAP, &(struct v4l2_capability){0});
    if (failure)
        return node_unavailable(node, failure, "query the camera", err);

    char names[MOST_CONTROLS][CONTROL_NAME_BYTES + 1];
    const char *list[MOST_CONTROLS + 1] = {0};
    struct control control = {0};
    for (size_t i = 0; i < MOST_CONTROLS && control_next(node, &control); i++)
        list[i] = memcpy(names[i], control.name, sizeof control.name);

    uint32_t index;
    if (!list[0])
        error_set_config(err, "%s has no controls; remove the key", node->path);
    else if (words_choose(&(struct config_words){.list = list}, slice_of(name), "control", &index,
                          err))
        return node_unavailable(node, EIO, "list the controls",
                                err); /* It was not there a moment ago. */

    char *cut = strlen(err->text) > LONGEST_LIST ? strchr(err->text + LONGEST_LIST, ',') : NULL;
    if (cut)
        snprintf(cut, sizeof err->text - (size_t)(cut - err->text),
                 ", and more; see roicastd --list-cameras");
    return SOURCE_FAILED;
}

static enum source_result refuse_value(const struct node *node, const struct control *control,
                                       const char *text, const char *outcome, struct error *err)
{
    struct buffer offered = {0};
    control_describe(node, control, &offered);
    error_set_config(err, "%s does not grant '%.60s'%s; it offers: %s", node->path, text, outcome,
                     buffer_text(&offered));
    buffer_free(&offered);
    return SOURCE_FAILED;
}

static enum source_result apply(const struct node *node, const char *name, const char *text,
                                struct error *err)
{
    /* Looked up anew each time, since one control changes the range and the flags of another. */
    struct control control;
    if (!control_find(node, name, &control))
        return refuse_name(node, name, err);
    uint32_t type = control.query.type, flags = control.query.flags;
    if (flags & V4L2_CTRL_FLAG_READ_ONLY)
        return failed_unless(
            error_set_config(err, "%s lets this be read only; remove the key", node->path));
    int64_t wanted;
    if (!control_parse(node, &control, text, &wanted))
        return refuse_value(node, &control, text, "", err);

    int64_t granted = wanted;
    int failure = EACCES;
    if (!(flags & V4L2_CTRL_FLAG_INACTIVE))
        failure = type == V4L2_CTRL_TYPE_STRING ? control_set_text(node, &control, text)
                                                : control_set(node, &control, &granted);
    if (failure == EACCES)
        return failed_unless(error_set_config(
            err, "%s ignores this while an automatic mode is on; turn that off on a line above",
            node->path));

    char outcome[96];
    if (node_is_unavailable(failure)) {
        snprintf(outcome, sizeof outcome, "set %s", control.name);
        return node_unavailable(node, failure, outcome, err);
    }
    if (failure)
        snprintf(outcome, sizeof outcome, " (%s)", strerror(failure));
    else if (granted != wanted && type != V4L2_CTRL_TYPE_BUTTON)
        snprintf(outcome, sizeof outcome, " and makes it %" PRId64, granted);
    else
        return SOURCE_OK;
    return refuse_value(node, &control, text, outcome, err);
}

enum source_result controls_apply_one(const struct node *node, const char *name, const char *text,
                                      struct error *err)
{
    uint32_t mark = node_transient_error_mark();
    enum source_result result = apply(node, name, text, err);
    if (result != SOURCE_FAILED || !node_transient_error_since(mark))
        return result;
    char action[96];
    snprintf(action, sizeof action, "set %.60s", name);
    return node_unavailable(node, node_transient_error_since(mark), action, err);
}

/* An edit made on the page must not keep the daemon from starting, because the page could then not
 * undo it. So a saved edit may be skipped, and so may a control that an edit made inactive. */
static bool may_be_left_out(const struct node *node, const struct config_section *section,
                            const struct config_pair *pair)
{
    bool has_edits = false;
    for (size_t i = 0; i < section->pair_count; i++)
        has_edits = has_edits || section->pairs[i].entry.origin.is_saved;
    struct control control;
    return pair->entry.origin.is_saved || (has_edits && control_find(node, pair->key, &control) &&
                                           control.query.flags & V4L2_CTRL_FLAG_INACTIVE);
}

enum source_result controls_apply(const struct node *node, const struct config_section *section,
                                  const char *only, struct error *err)
{
    for (size_t i = 0; section && i < section->pair_count; i++) {
        const struct config_pair *pair = &section->pairs[i];
        if (!pair->entry.value || (only && strcmp(pair->key, only) != 0))
            continue;
        enum source_result result = controls_apply_one(node, pair->key, pair->entry.value, err);
        if (result == SOURCE_OK)
            continue;
        if (err->code == ERROR_CONFIG)
            config_place_error(err, section, pair->key);
        if (result != SOURCE_FAILED || !may_be_left_out(node, section, pair))
            return result;
        log_once(LOG_LEVEL_WARNING, "%s; going on without it", err->text);
    }
    return SOURCE_OK;
}
