#include "output/view.h"

#include <string.h>

#include "base/registry.h"
#include "roi/measure.h"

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

static bool check_fields(const struct choice *choice, const struct roi_settings *rois,
                         size_t roi_count, struct error *err)
{
    const struct output_settings *settings = choice->settings;
    size_t field_counts[PLAN_MAX_MEASURES] = {0};
    for (size_t roi = 0; roi < roi_count; roi++) {
        bool is_kept = keeps_section(choice, rois[roi].name);
        for (size_t i = 0; is_kept && measure_at(i); i++)
            field_counts[i] = MAX(field_counts[i], measure_field_count(measure_at(i), &rois[roi]));
    }
    const char *names[MEASURE_MOST_FIELDS + 1] = {0};
    for (size_t i = 0, count = 0; measure_at(i); i++) {
        for (size_t j = 0; j < field_counts[i] && count < MEASURE_MOST_FIELDS; j++)
            names[count++] = measure_at(i)->fields[j].name;
    }

    const char *rest = settings->fields;
    struct slice word = list_next(&rest);
    do {
        uint32_t index;
        if (!words_choose(&(struct config_words){.list = names}, word, "field", &index, err)) {
            error_prepend(err, "none of this output's ROIs measures that");
            return config_blame(err, settings->section, "fields");
        }
    } while ((word = list_next(&rest)).length > 0);
    return true;
}

static bool check_columns(const struct choice *choice, const struct roi_settings *roi,
                          struct error *err)
{
    const struct output_settings *settings = choice->settings;
    for (size_t i = 0; measure_at(i); i++) {
        for (size_t j = 0; j < measure_field_count(measure_at(i), roi); j++) {
            const struct wire_field *field = &measure_at(i)->fields[j];
            if (wire_is_array(field) && keeps_field(choice, field->name))
                return config_fail(err, settings->section, settings->fields ? "fields" : "encoding",
                                   "%s.%s is an array, and a cell of CSV holds one number; set "
                                   "fields to the names of the others, or use json or binary",
                                   roi->name, field->name);
        }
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
        message->frame =
            (struct frame_record){projection_layout(view->projection),
                                  projection_apply(view->projection, message->frame.header)};
    return true;
}
