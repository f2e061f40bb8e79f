#include "source/v4l2/controls.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "source/v4l2/control.h"

enum { MOST_CONTROLS = 256, LONGEST_LIST = 400 };

static enum source_result refuse_name(const struct node *node, const char *name, struct error *err)
{
    /* A camera that has just gone seems to have no controls. */
    int failure = node_ioctl(node, VIDIOC_QUERYCAP, &(struct v4l2_capability){0});
    if (failure)
        return node_away(node, failure, "query the camera", err);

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
        return node_away(node, EIO, "list the controls", err); /* It was not there a moment ago. */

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
        return node_away(node, failure, outcome, err);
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
    uint32_t mark = node_stumble_mark();
    enum source_result result = apply(node, name, text, err);
    if (result != SOURCE_FAILED || !node_stumble_since(mark))
        return result;
    char action[96];
    snprintf(action, sizeof action, "set %.60s", name);
    return node_away(node, node_stumble_since(mark), action, err);
}

/* What was done on the page must not keep the daemon from starting, since the page could then not
 * undo it. That is an edit itself, or a control that an edit may have made inactive. */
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
