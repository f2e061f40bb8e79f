#include "client/ctl/summary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "client/ctl/report.h"

/* Three times the period of status. */
#define SILENCE_NS (3 * NS_PER_S)

enum { MOST_CAUSES = 16, MOST_RULES = 4096, MOST_STATUS_BYTES = 1 << 20, US_PER_S = 1000000 };

static void replace(json_t **place, json_t *value)
{
    json_decref(*place);
    *place = value;
}

void summary_free(struct summary *summary)
{
    json_decref(summary->hello);
    json_decref(summary->status);
    json_decref(summary->rules);
    json_decref(summary->losses);
}

static const char *text_of(struct roicast *client, const char *member)
{
    const char *text = roicast_text(client, member);
    return text ? text : "?";
}

/* Takes over `value`. A sender could make up names without end. */
static void set_member(json_t **object, size_t most, const char *key, json_t *value)
{
    if (!*object)
        *object = json_object();
    if (strlen(key) < SUMMARY_LINE_BYTES &&
        (json_object_size(*object) < most || json_object_get(*object, key)))
        json_object_set(*object, key, value);
    json_decref(value);
}

/* Keeps only a few members, because the list of ROIs can be large. */
static void take_hello(struct summary *summary, struct roicast *client)
{
    static const char *const texts[] = {"name", "format", "backend"};
    static const char *const numbers[] = {"run", "width", "height", "fps"};
    if (roicast_real(client, "run") != json_number_value(json_object_get(summary->hello, "run"))) {
        replace(&summary->status, NULL);
        replace(&summary->rules, NULL);
        summary->frame_ns = 0;
    }
    replace(&summary->hello, json_object());
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_object_set_new(summary->hello, texts[i], json_string(roicast_text(client, texts[i])));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(summary->hello, numbers[i],
                            json_real(roicast_real(client, numbers[i])));
    summary->state = NULL;
    summary->warning[0] = '\0';
}

static void take_frame(struct summary *summary, const struct roicast *client)
{
    int64_t mono_us = roicast_integer(client, "mono_us");
    double elapsed_s = ((double)mono_us - (double)summary->counted_mono_us) / US_PER_S;
    bool is_first = summary->frame_ns == 0;
    summary->frame_count++;
    summary->seq = roicast_integer(client, "seq");
    summary->frame_ns = clock_now_ns();
    if (!is_first && elapsed_s > 0 && (elapsed_s >= 1 || !summary->has_full_second))
        summary->rate_hz = (double)(summary->frame_count - summary->counted_frames) / elapsed_s;
    if (is_first || elapsed_s >= 1 || elapsed_s < 0) {
        summary->has_full_second = !is_first;
        summary->counted_frames = summary->frame_count;
        summary->counted_mono_us = mono_us;
    }
}

/* With `every`, a gap reaches over frames that the output would not have sent. */
static void take_gap(struct summary *summary, struct roicast *client)
{
    const char *cause = text_of(client, "cause");
    int64_t every = roicast_integer(client, "hello.every");
    int64_t count = (roicast_integer(client, "count") - 1) / MAX(every, 1) + 1;
    json_int_t before = json_integer_value(json_object_get(summary->losses, cause));
    set_member(&summary->losses, MOST_CAUSES, cause,
               json_integer(MIN(before, INT64_MAX - count) + count));
}

static void take_event(struct summary *summary, struct roicast *client)
{
    const char *rule = text_of(client, "rule"), *state = text_of(client, "state");
    set_member(&summary->rules, MOST_RULES, rule, json_string(state));

    char when[16] = "--:--:--";
    struct tm parts;
    time_t seconds = (time_t)(roicast_integer(client, "time_us") / US_PER_S);
    if (seconds > 0 && localtime_r(&seconds, &parts))
        strftime(when, sizeof when, "%T", &parts);
    memmove(summary->events + 1, summary->events,
            sizeof summary->events - sizeof summary->events[0]);
    char value[40] = "";
    if (!isnan(roicast_real(client, "value")))
        snprintf(value, sizeof value, ", value %.9g", roicast_real(client, "value"));
    snprintf(summary->events[0], sizeof summary->events[0], "%s %s %s at seq %" PRId64 "%s", when,
             rule, state, roicast_integer(client, "seq"), value);
}

/* The size is limited, because a parsed tree takes far more memory than its text. */
static void take_status(struct summary *summary, const char *json)
{
    replace(&summary->status, strlen(json) <= MOST_STATUS_BYTES ? json_loads(json, 0, NULL) : NULL);
    replace(&summary->rules, json_incref(json_object_get(summary->status, "rules")));
}

void summary_take(struct summary *summary, struct roicast *client, int kind)
{
    if (kind >= ROICAST_HELLO && kind <= ROICAST_END)
        summary->received_ns = clock_now_ns();
    summary->is_silent = summary->status && clock_now_ns() - summary->received_ns > SILENCE_NS;

    if (kind == ROICAST_HELLO)
        take_hello(summary, client);
    else if (kind == ROICAST_FRAME)
        take_frame(summary, client);
    else if (kind == ROICAST_GAP)
        take_gap(summary, client);
    else if (kind == ROICAST_EVENT)
        take_event(summary, client);
    else if (kind == ROICAST_STATUS)
        take_status(summary, roicast_json(client));

    bool has_failed = kind == ROICAST_END && roicast_text(client, "error");
    if (has_failed)
        snprintf(summary->warning, sizeof summary->warning, "the daemon has failed: %s",
                 text_of(client, "error"));
    else if (kind == ROICAST_DAMAGED)
        snprintf(summary->warning, sizeof summary->warning, "passed over: %s",
                 roicast_error(client));
    else if (kind == ROICAST_DISCONNECTED &&
             !(summary->state && strcmp(summary->state, "failed") == 0))
        snprintf(summary->warning, sizeof summary->warning, "%s; trying again",
                 roicast_error(client));

    if (kind == ROICAST_END)
        summary->state = has_failed ? "failed" : "ended";
    else if (kind == ROICAST_DISCONNECTED && !summary->state)
        summary->state = "disconnected";
}

const char *summary_state(const struct summary *summary)
{
    if (summary->state)
        return summary->state;
    if (summary->is_silent)
        return "silent";
    return report_text(summary->status, "source", summary->hello ? "connected" : "waiting");
}

double summary_rate_hz(const struct summary *summary)
{
    double silent_s = (double)(clock_now_ns() - summary->frame_ns) / NS_PER_S;
    return silent_s > 1 && silent_s * summary->rate_hz > 3 ? 0 : summary->rate_hz;
}
