#include "client/ctl/tally.h"

#include <inttypes.h>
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

void tally_free(struct tally *tally)
{
    json_decref(tally->hello);
    json_decref(tally->status);
    json_decref(tally->rules);
    json_decref(tally->losses);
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
    if (strlen(key) < TALLY_LINE_BYTES &&
        (json_object_size(*object) < most || json_object_get(*object, key)))
        json_object_set(*object, key, value);
    json_decref(value);
}

/* Without its ROIs, which can be many. */
static void take_hello(struct tally *tally, struct roicast *client)
{
    static const char *const texts[] = {"name", "format", "backend"};
    static const char *const numbers[] = {"run", "width", "height", "fps"};
    if (roicast_real(client, "run") != json_number_value(json_object_get(tally->hello, "run"))) {
        replace(&tally->status, NULL);
        replace(&tally->rules, NULL);
        tally->frame_ns = 0;
    }
    replace(&tally->hello, json_object());
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        json_object_set_new(tally->hello, texts[i], json_string(roicast_text(client, texts[i])));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(tally->hello, numbers[i], json_real(roicast_real(client, numbers[i])));
    tally->state = NULL;
    tally->trouble[0] = '\0';
}

static void take_frame(struct tally *tally, const struct roicast *client)
{
    int64_t mono_us = roicast_integer(client, "mono_us");
    double elapsed_s = ((double)mono_us - (double)tally->counted_mono_us) / US_PER_S;
    bool is_first = tally->frame_ns == 0;
    tally->frame_count++;
    tally->seq = roicast_integer(client, "seq");
    tally->frame_ns = clock_now_ns();
    if (!is_first && elapsed_s > 0 && (elapsed_s >= 1 || !tally->has_full_second))
        tally->rate_hz = (double)(tally->frame_count - tally->counted_frames) / elapsed_s;
    if (is_first || elapsed_s >= 1 || elapsed_s < 0) {
        tally->has_full_second = !is_first;
        tally->counted_frames = tally->frame_count;
        tally->counted_mono_us = mono_us;
    }
}

/* With `every`, a gap reaches over frames that the output would not have sent. */
static void take_gap(struct tally *tally, struct roicast *client)
{
    const char *cause = text_of(client, "cause");
    int64_t every = roicast_integer(client, "hello.every");
    int64_t count = (roicast_integer(client, "count") - 1) / MAX(every, 1) + 1;
    json_int_t before = json_integer_value(json_object_get(tally->losses, cause));
    set_member(&tally->losses, MOST_CAUSES, cause,
               json_integer(MIN(before, INT64_MAX - count) + count));
}

static void take_event(struct tally *tally, struct roicast *client)
{
    const char *rule = text_of(client, "rule"), *state = text_of(client, "state");
    set_member(&tally->rules, MOST_RULES, rule, json_string(state));

    char when[16] = "--:--:--";
    struct tm parts;
    time_t seconds = (time_t)(roicast_integer(client, "time_us") / US_PER_S);
    if (seconds > 0 && localtime_r(&seconds, &parts))
        strftime(when, sizeof when, "%T", &parts);
    memmove(tally->events + 1, tally->events, sizeof tally->events - sizeof tally->events[0]);
    snprintf(tally->events[0], sizeof tally->events[0], "%s %s %s at seq %" PRId64 ", value %.9g",
             when, rule, state, roicast_integer(client, "seq"), roicast_real(client, "value"));
}

/* A tree takes far more memory than its text. */
static void take_status(struct tally *tally, const char *json)
{
    replace(&tally->status, strlen(json) <= MOST_STATUS_BYTES ? json_loads(json, 0, NULL) : NULL);
    replace(&tally->rules, json_incref(json_object_get(tally->status, "rules")));
}

void tally_take(struct tally *tally, struct roicast *client, int kind)
{
    if (kind >= ROICAST_HELLO && kind <= ROICAST_END)
        tally->heard_ns = clock_now_ns();
    tally->is_silent = tally->status && clock_now_ns() - tally->heard_ns > SILENCE_NS;

    if (kind == ROICAST_HELLO)
        take_hello(tally, client);
    else if (kind == ROICAST_FRAME)
        take_frame(tally, client);
    else if (kind == ROICAST_GAP)
        take_gap(tally, client);
    else if (kind == ROICAST_EVENT)
        take_event(tally, client);
    else if (kind == ROICAST_STATUS)
        take_status(tally, roicast_json(client));

    bool has_failed = kind == ROICAST_END && roicast_text(client, "error");
    if (has_failed)
        snprintf(tally->trouble, sizeof tally->trouble, "the daemon has failed: %s",
                 text_of(client, "error"));
    else if (kind == ROICAST_DAMAGED)
        snprintf(tally->trouble, sizeof tally->trouble, "passed over: %s", roicast_error(client));
    else if (kind == ROICAST_DISCONNECTED && !(tally->state && strcmp(tally->state, "failed") == 0))
        snprintf(tally->trouble, sizeof tally->trouble, "%s; trying again", roicast_error(client));

    if (kind == ROICAST_END)
        tally->state = has_failed ? "failed" : "ended";
    else if (kind == ROICAST_DISCONNECTED && !tally->state)
        tally->state = "disconnected";
}

const char *tally_state(const struct tally *tally)
{
    if (tally->state)
        return tally->state;
    if (tally->is_silent)
        return "silent";
    return report_text(tally->status, "source", tally->hello ? "connected" : "waiting");
}

double tally_rate_hz(const struct tally *tally)
{
    double silent_s = (double)(clock_now_ns() - tally->frame_ns) / NS_PER_S;
    return silent_s > 1 && silent_s * tally->rate_hz > 3 ? 0 : tally->rate_hz;
}
