#include "client/epics/results.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "client/ctl/text.h"

#define SILENCE_NS (3 * NS_PER_S) /* A daemon sends its status each second. */
#define LONGEST_WAIT_NS (200 * NS_PER_MS)

/* A PV and what fills it: a rule, or one field of an ROI or of a grid's ROIs. */
struct binding {
    struct pv *pv;
    char rule[48]; /* Empty for a field. */
    const struct cell *cells;
    size_t cell_count, stride;
    enum pv_type type;
    size_t length;
};

bool results_open(struct results *results, struct error *err)
{
    struct pv_description seq = {NULL, "seq", "counter", PV_INT64},
                          lost = {NULL, "lost", "counter", PV_INT64, .is_state = true},
                          source = {NULL, "source", "state", PV_TEXT, .is_state = true};
    results->heard_ns = clock_now_ns();
    return pv_declare(&results->seq_pv, &seq, err) && pv_declare(&results->lost_pv, &lost, err) &&
           pv_declare(&results->source_pv, &source, err);
}

static bool add(struct results *results, struct binding binding,
                const struct pv_description *description, struct error *err)
{
    struct binding *bindings = memory_grow(results->bindings, &results->binding_capacity,
                                           results->binding_count + 1, sizeof binding, "PVs", err);
    if (!bindings)
        return false;
    results->bindings = bindings;
    bindings[results->binding_count] = binding;
    return pv_declare(&bindings[results->binding_count++].pv, description, err);
}

static bool add_field(struct results *results, struct binding binding, const char *roi,
                      bool is_grid, struct error *err)
{
    struct roicast_field *field = binding.cells->field;
    for (size_t i = 0; (is_grid || binding.cells->is_array) && i < binding.cell_count; i++)
        binding.length += roicast_field_length(binding.cells[i * binding.stride].field);
    /* A waveform of wide integers is one of doubles, which can hold a null. */
    int type = roicast_field_type(field);
    binding.type = !binding.length          ? (selection_is_integer(field) ? PV_INT64 : PV_DOUBLE)
                   : type == ROICAST_UINT8  ? PV_UINT8
                   : type == ROICAST_UINT16 ? PV_UINT16
                                            : PV_DOUBLE;
    double *elements = memory_grow(results->elements, &results->element_capacity,
                                   binding.length + 1, sizeof *elements, "a waveform", err);
    if (!elements)
        return false;
    results->elements = elements;
    struct pv_description description = {
        roi, binding.cells->name, "field", binding.type, binding.length, roicast_field_unit(field)};
    return add(results, binding, &description, err);
}

/* A grid's ROIs are SECTION.ROW.COLUMN, follow each other, and have the same fields. */
static bool add_fields(struct results *results, struct error *err)
{
    const struct selection *selection = &results->selection;
    for (size_t i = 0, count; i < selection->row_count; i += count) {
        const struct row *row = &selection->rows[i];
        bool is_grid = strchr(row->name, '.') != strrchr(row->name, '.');
        size_t length = is_grid ? strcspn(row->name, ".") : strlen(row->name);
        for (count = 1; is_grid && i + count < selection->row_count &&
                        row[count].count == row->count &&
                        selection_word_chooses(row->name, length, row[count].name);)
            count++;
        char roi[64];
        snprintf(roi, sizeof roi, "%.*s", (int)length, row->name);
        for (size_t j = 0; j < row->count; j++) {
            struct binding binding = {.cells = &selection->cells[row->first + j],
                                      .cell_count = count,
                                      .stride = row->count};
            if (!add_field(results, binding, roi, is_grid, err))
                return false;
        }
    }
    return true;
}

static bool add_rules(struct results *results, struct error *err)
{
    json_t *hello = json_loads(roicast_json(results->client), 0, NULL);
    const json_t *rules = json_object_get(hello, "rules");
    bool is_added = hello || error_set(err, "cannot read the daemon's hello");
    for (size_t i = 0; is_added && i < json_array_size(rules); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(rules, i), "name"));
        struct binding binding = {0};
        snprintf(binding.rule, sizeof binding.rule, "%s", name ? name : "");
        struct pv_description description = {"rule", name, "rule", PV_INT64, .is_state = true};
        is_added = !binding.rule[0] || add(results, binding, &description, err);
    }
    json_decref(hello);
    return is_added;
}

static bool is_bound(const struct results *results, const struct pv *pv, size_t likely_index)
{
    for (size_t i = 0; i < results->binding_count; i++) {
        if (results->bindings[(likely_index + i) % results->binding_count].pv == pv)
            return true;
    }
    return false;
}

bool results_take_hello(struct results *results, struct error *err)
{
    struct binding *old = results->bindings;
    size_t old_count = results->binding_count;
    results->bindings = NULL;
    results->binding_count = results->binding_capacity = 0;

    bool is_taken = selection_make(&results->selection, results->client, results->options, err);
    if (is_taken && !results->has_checked_names && roicast_roi_name(results->client, 0)) {
        results->has_checked_names = true;
        is_taken = selection_check(&results->selection, results->client, results->options, err);
    }
    is_taken = is_taken && add_fields(results, err) && add_rules(results, err);
    for (size_t i = 0; i < old_count; i++) {
        if (!is_bound(results, old[i].pv, i))
            pv_set_alarm(old[i].pv, PV_REMOVED);
    }
    free(old);
    results->has_unsent_frame = false;
    return is_taken;
}

/* A waveform is null only if all its elements are. */
static void send_field(const struct results *results, const struct binding *binding)
{
    struct roicast_field *first = binding->cells->field;
    struct pv_value value = {binding->type, .count = MAX(binding->length, 1),
                             .time_us = results->time_us};
    int64_t whole = 0;
    if (binding->type == PV_INT64) {
        whole = roicast_field_integer(first, 0);
        value.data = &whole;
        value.alarm = whole == -1 ? PV_NULL : PV_GOOD;
    } else if (binding->type != PV_DOUBLE && binding->cell_count == 1) {
        value.data = roicast_field_data(first);
    } else {
        value.type = PV_DOUBLE;
        value.data = results->elements;
        value.alarm = PV_NULL;
        double *element = results->elements;
        for (size_t i = 0; i < binding->cell_count; i++) {
            struct roicast_field *field = binding->cells[i * binding->stride].field;
            for (size_t j = 0, length = roicast_field_length(field); j < length; j++) {
                double number = roicast_field_real(field, j);
                *element++ = isnan(number) ? NAN : number; /* Clients print the sign of a NaN. */
                value.alarm = isnan(number) ? value.alarm : PV_GOOD;
            }
        }
    }
    pv_set(binding->pv, value);
}

/* seq comes last, so that a client which has it has the whole frame. */
static void send_frame(struct results *results)
{
    for (size_t i = 0; i < results->binding_count; i++) {
        if (results->bindings[i].cells)
            send_field(results, &results->bindings[i]);
    }
    pv_set(results->seq_pv,
           (struct pv_value){PV_INT64, &results->seq, 1, PV_GOOD, results->time_us});
    results->has_unsent_frame = false;
}

static void set_source(struct results *results, const char *state, enum pv_alarm alarm)
{
    char text[PV_TEXT_BYTES] = "";
    snprintf(text, sizeof text, "%s", state);
    pv_set(results->source_pv, (struct pv_value){PV_TEXT, text, 1, alarm});
}

static void invalidate(struct results *results, enum pv_alarm alarm)
{
    results->has_unsent_frame = false;
    for (size_t i = 0; i < results->binding_count; i++)
        pv_set_alarm(results->bindings[i].pv, alarm);
    pv_set_alarm(results->seq_pv, alarm);
}

static void set_rule(const struct binding *binding, const char *state, int64_t time_us)
{
    int64_t is_raised = state && strcmp(state, "raised") == 0;
    if (state)
        pv_set(binding->pv, (struct pv_value){PV_INT64, &is_raised, 1,
                                              is_raised ? PV_RAISED : PV_GOOD, time_us});
}

static void take_event(struct results *results)
{
    const char *rule = roicast_text(results->client, "rule");
    for (size_t i = 0; rule && i < results->binding_count; i++) {
        if (!results->bindings[i].cells && strcmp(results->bindings[i].rule, rule) == 0)
            set_rule(&results->bindings[i], roicast_text(results->client, "state"),
                     roicast_integer(results->client, "time_us"));
    }
}

static void take_status(struct results *results)
{
    json_t *status = json_loads(roicast_json(results->client), 0, NULL);
    const char *source = json_string_value(json_object_get(status, "source"));
    bool is_streaming = source && strcmp(source, "streaming") == 0;
    if (!is_streaming)
        invalidate(results, PV_STALLED);
    const json_t *rules = json_object_get(status, "rules");
    for (size_t i = 0; is_streaming && i < results->binding_count; i++) {
        const struct binding *binding = &results->bindings[i];
        if (!binding->cells)
            set_rule(binding, json_string_value(json_object_get(rules, binding->rule)), 0);
    }
    set_source(results, source ? source : "unknown", is_streaming ? PV_GOOD : PV_RAISED);
    json_decref(status);
}

static void take_absence(struct results *results, const char *reason)
{
    if (results->heard_ns != 0)
        text_warn("the daemon is away: %s", reason);
    results->heard_ns = 0;
    invalidate(results, PV_AWAY);
    set_source(results, "disconnected", PV_AWAY);
}

bool results_take(struct results *results, int kind, struct error *err)
{
    int64_t now_ns = clock_now_ns();
    if (kind == ROICAST_HELLO || kind == ROICAST_FRAME || kind == ROICAST_STATUS) {
        if (results->heard_ns == 0)
            text_warn("the daemon is back");
        results->heard_ns = now_ns;
    }
    if (kind == ROICAST_HELLO && !results_take_hello(results, err))
        return false;
    if (kind == ROICAST_FRAME) {
        results->has_unsent_frame = true;
        results->seq = roicast_integer(results->client, "seq");
        results->time_us = roicast_integer(results->client, "time_us");
        set_source(results, "streaming", PV_GOOD);
    } else if (kind == ROICAST_GAP) {
        int64_t count = roicast_integer(results->client, "count");
        results->lost += count > 0 ? MIN(count, INT64_MAX - results->lost) : 0;
    } else if (kind == ROICAST_EVENT) {
        take_event(results);
    } else if (kind == ROICAST_STATUS) {
        take_status(results);
    } else if (kind == ROICAST_END) {
        take_absence(results, "it has stopped");
    } else if (kind == ROICAST_DISCONNECTED) {
        take_absence(results, roicast_error(results->client));
    } else if (results->heard_ns != 0 && now_ns - results->heard_ns > SILENCE_NS) {
        take_absence(results, "it has sent no frame and no status for 3 s");
    }
    pv_set(results->lost_pv, (struct pv_value){PV_INT64, &results->lost, 1});

    /* A frame that came too early is sent when it is due, unless a later one has replaced it. */
    if (results->has_unsent_frame && now_ns >= results->due_ns) {
        send_frame(results);
        results->due_ns = now_ns + results->period_ns;
    }
    return true;
}

int results_timeout_ms(const struct results *results)
{
    int64_t left_ns = results->has_unsent_frame ? results->due_ns - clock_now_ns() : INT64_MAX;
    return (int)((MAX(MIN(left_ns, LONGEST_WAIT_NS), 0) + NS_PER_MS - 1) / NS_PER_MS);
}
