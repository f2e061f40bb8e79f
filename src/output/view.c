#include "output/view.h"

#include <ctype.h>
#include <string.h>

#include "base/registry.h"

void view_free(struct view *view)
{
    projection_destroy(view->projection);
    view->projection = NULL;
}

/* An output's settings, with its `rois` ready to be looked up. */
struct choice {
    const struct output_settings *settings;
    struct registry rois;
};

/* One byte longer than any name, so that a word that is cut short matches none. */
struct name {
    char text[CONFIG_NAME_BYTES + 2];
};

static struct name name_of(struct slice word)
{
    struct name name = {""};
    memcpy(name.text, word.start, MIN(word.length, sizeof name.text - 1));
    return name;
}

static bool list_rois(struct choice *choice, struct error *err)
{
    const char *rest = choice->settings->rois;
    for (struct slice word; rest && (word = list_next(&rest)).length > 0;) {
        if (!registry_add(&choice->rois, name_of(word).text, choice, err))
            return false;
    }
    return true;
}

static bool keeps_section(const void *context, const char *name)
{
    const struct choice *choice = context;
    return !choice->settings->rois || registry_find(&choice->rois, name);
}

static bool keeps_field(const void *context, const char *name)
{
    const char *fields = ((const struct choice *)context)->settings->fields;
    return !fields || words_contain(fields, slice_of(name));
}

static bool check_rois(const struct choice *choice, const struct roi_settings *rois,
                       size_t roi_count, struct error *err)
{
    struct registry found = {0};
    bool are_known = true;
    for (size_t i = 0; are_known && i < roi_count; i++)
        are_known = !keeps_section(choice, rois[i].name) ||
                    registry_add(&found, rois[i].name, &rois[i], err);

    const char *rest = choice->settings->rois;
    struct slice word = list_next(&rest);
    do {
        if (are_known && !registry_find(&found, name_of(word).text))
            are_known =
                config_fail(err, choice->settings->section, "rois",
                            "there is no enabled [roi %.*s]; name whole sections, such as %s",
                            SHOW_SLICE(word), rois[0].name);
    } while ((word = list_next(&rest)).length > 0);
    registry_clear(&found);
    return are_known;
}

/* The distinct fields of an output's ROIs. */
struct field_names {
    struct registry all;
    struct name first[WIRE_MAX_FIELDS]; /* For a suggestion. */
    size_t first_count;
    bool is_complete;
};

static bool gather_fields(struct field_names *names, const struct roi_settings *roi,
                          struct error *err)
{
    struct wire_field fields[WIRE_MAX_FIELDS];
    bool is_complete;
    size_t count = roi_settings_list_all_fields(roi, fields, &is_complete);
    names->is_complete = names->is_complete && is_complete;
    for (size_t i = 0; i < count; i++) {
        if (registry_find(&names->all, fields[i].name))
            continue;
        if (!registry_add(&names->all, fields[i].name, names, err))
            return false;
        if (names->first_count < COUNT_OF(names->first))
            names->first[names->first_count++] = name_of(slice_of(fields[i].name));
    }
    return true;
}

static bool check_field(const struct field_names *names, struct slice word, struct error *err)
{
    struct name name = name_of(word);
    for (char *letter = name.text; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!names->is_complete || registry_find(&names->all, name.text))
        return true;

    const char *list[COUNT_OF(names->first) + 1] = {0};
    for (size_t i = 0; i < names->first_count; i++)
        list[i] = names->first[i].text;
    uint32_t index;
    return words_choose(&(struct config_words){.list = list}, word, "field", &index, err) ||
           error_add_context(err, "none of this output's ROIs measures that");
}

static bool check_fields(const struct choice *choice, const struct roi_settings *rois,
                         size_t roi_count, struct error *err)
{
    struct field_names names = {.is_complete = true};
    bool are_known = true;
    for (size_t i = 0; are_known && i < roi_count; i++)
        are_known = !keeps_section(choice, rois[i].name) || gather_fields(&names, &rois[i], err);

    const char *rest = choice->settings->fields;
    struct slice word = list_next(&rest);
    do {
        are_known = are_known && (check_field(&names, word, err) ||
                                  config_blame(err, choice->settings->section, "fields"));
    } while ((word = list_next(&rest)).length > 0);
    registry_clear(&names.all);
    return are_known;
}

static bool check_columns(const struct choice *choice, const struct roi_settings *roi,
                          struct error *err)
{
    const struct output_settings *settings = choice->settings;
    struct wire_field fields[WIRE_MAX_FIELDS];
    bool is_complete;
    for (size_t i = 0, count = roi_settings_list_all_fields(roi, fields, &is_complete); i < count;
         i++) {
        if (wire_is_array(&fields[i]) && keeps_field(choice, fields[i].name))
            return config_fail(err, settings->section, settings->fields ? "fields" : "encoding",
                               "%s.%s is an array, and a cell of CSV holds one number; set "
                               "fields to the names of the others, or use json or binary",
                               roi->name, fields[i].name);
    }
    return true;
}

bool view_check_names(const struct output_settings *settings, const struct roi_settings *rois,
                      size_t roi_count, struct error *err)
{
    struct choice choice = {settings};
    bool is_right = list_rois(&choice, err) &&
                    (!settings->rois || check_rois(&choice, rois, roi_count, err)) &&
                    (!settings->fields || check_fields(&choice, rois, roi_count, err));
    for (size_t i = 0; is_right && settings->encoding == ENCODING_CSV && i < roi_count; i++)
        is_right = !keeps_section(&choice, rois[i].name) || check_columns(&choice, &rois[i], err);
    registry_clear(&choice.rois);
    return is_right;
}

bool view_greet(struct view *view, struct hello *hello, struct error *err)
{
    const struct output_settings *settings = view->settings;
    struct choice choice = {settings};
    struct projection_choice kept = {keeps_section, keeps_field, &choice,
                                     .has_short_floats = settings->encoding == ENCODING_BINARY &&
                                                         settings->float_bits == FLOAT_32};
    view_free(view);
    hello->every = settings->every;
    if (!settings->rois && !settings->fields && !kept.has_short_floats)
        return true;

    if (list_rois(&choice, err))
        view->projection = projection_create(hello->layout, &kept, err);
    registry_clear(&choice.rois);
    if (view->projection)
        hello->layout = projection_layout(view->projection);
    return view->projection != NULL;
}

bool view_mark_fields(const struct output_settings *settings, const struct wire_layout *layout,
                      bool *is_read, struct error *err)
{
    struct view view = {settings};
    if (!view_shows(settings, MESSAGE_FRAME))
        return true;
    if (!view_greet(&view, &(struct hello){.layout = layout}, err))
        return false;
    if (view.projection)
        projection_mark_fields(view.projection, is_read);
    else
        memset(is_read, true, layout->record_bytes / FIELD_ALIGNMENT);
    view_free(&view);
    return true;
}

/* To reach from its first multiple to its last. False if it has none. */
static bool narrow_gap(struct gap *gap, uint64_t every)
{
    uint64_t first = (gap->seq + every - 1) / every * every;
    uint64_t last = (gap->seq + gap->count - 1) / every * every;
    *gap = (struct gap){first, last + 1 - first, gap->cause};
    return first <= last;
}

bool view_shows(const struct output_settings *settings, enum message_type type)
{
    return type == MESSAGE_HELLO || settings->messages >> type & 1;
}

bool view_apply(struct view *view, struct message *message)
{
    const struct output_settings *settings = view->settings;
    if (!view_shows(settings, message->type))
        return false;
    if (message->type == MESSAGE_GAP)
        return narrow_gap(&message->gap, settings->every);
    if (message->type != MESSAGE_FRAME)
        return true;

    if (message->frame.header->seq % settings->every != 0)
        return false;
    if (view->projection)
        message->frame = (struct frame_record){
            projection_layout(view->projection),
            projection_apply(view->projection, message->frame.header), message->frame.ahead_ns};
    return true;
}
