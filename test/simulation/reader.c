#include "test/simulation/reader.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 16, KIND_RECORD = 2, SUM_AT = 8, CHANGE_AT = 56 };

static int64_t word_at(const char *bytes)
{
    int64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static uint64_t number_in(const json_t *object, const char *key)
{
    CHECK(json_is_integer(json_object_get(object, key)));
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static bool says(const json_t *object, const char *key, const char *text)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value && strcmp(value, text) == 0;
}

/* An ROI's name is its rectangle, so the numbers are held against what the file asked for. */
static void take_hello(struct reader *reader, const json_t *hello)
{
    CHECK(number_in(hello, "layout") >= reader->layout);
    sights->layouts += reader->layout > 0 && number_in(hello, "layout") > reader->layout;
    reader->has_hello = true;
    reader->layout = (uint32_t)number_in(hello, "layout");
    reader->record_bytes = (uint32_t)number_in(hello, "record_bytes");
    const json_t *sections = json_object_get(hello, "rois");
    reader->roi_count = json_array_size(sections);
    CHECK(reader->roi_count <= MOST_ROIS);
    for (size_t i = 0; i < reader->roi_count; i++) {
        const json_t *section = json_array_get(sections, i);
        char *name = (char *)json_string_value(json_object_get(section, "name"));
        uint32_t numbers[4];
        for (size_t j = 0; j < COUNT_OF(numbers); j++)
            numbers[j] = (uint32_t)strtoul(name + 1, &name, 10);
        reader->rois[i] = (struct read_roi){numbers[0],
                                            numbers[1],
                                            numbers[2],
                                            numbers[3],
                                            (uint32_t)number_in(section, "offset"),
                                            name[0] == 'm'};
    }
}

static void cover(struct reader *reader, uint64_t seq, uint64_t count)
{
    CHECK(count > 0 && seq % reader->every == 0 && (seq + count - 1) % reader->every == 0);
    if ((reader->has_seq || reader->is_from_start) && seq != reader->next_seq)
        world_fail("seq %ju came where %ju was due", (uintmax_t)seq, (uintmax_t)reader->next_seq);
    CHECK(seq + count <= facts.produced);
    reader->has_seq = true;
    reader->next_seq = seq + count - 1 + reader->every;
}

static void check_numbers(const struct reader *reader, const char *record, uint64_t seq)
{
    for (const struct read_roi *roi = reader->rois; roi < reader->rois + reader->roi_count; roi++) {
        int64_t sum = 0, change = 0;
        for (uint32_t y = roi->y; y < roi->y + roi->height; y++) {
            for (uint32_t x = roi->x; x < roi->x + roi->width; x++) {
                sum += pixel_of(seq, x, y);
                change += abs(pixel_of(seq, x, y) - pixel_of(seq - 1, x, y));
            }
        }
        CHECK(word_at(record + roi->offset + SUM_AT) == sum);
        if (!roi->has_motion)
            continue;
        double sent, mean = (double)change / (roi->width * roi->height);
        memcpy(&sent, record + roi->offset + CHANGE_AT, sizeof sent);
        if (seq == 0 || facts.frames[seq - 1].fate != FATE_TAKEN)
            CHECK(isnan(sent));
        else if (reader->last_layout > 0 && reader->every == 1)
            CHECK(reader->last_layout == reader->layout ? sent == mean : isnan(sent));
        else
            CHECK(sent == mean || isnan(sent));
    }
}

/* The event that the frame before this one called for has come. */
static void check_state(const struct reader *reader)
{
    if (reader->knows_state && reader->last_layout > 0 && reader->every == 1)
        CHECK(reader->is_raised == (pixel_of(reader->next_seq - 1, 0, 0) > RULE_LIMIT));
}

static void take_frame(struct reader *reader, const char *record, size_t size)
{
    uint64_t seq = (uint64_t)word_at(record);
    CHECK(size == reader->record_bytes && word_at(record + 24) == reader->layout);
    check_state(reader);
    cover(reader, seq, 1);
    CHECK(facts.frames[seq].fate == FATE_TAKEN);
    check_numbers(reader, record, seq);
    reader->last_layout = reader->layout;
    reader->frames++;
    sights->frames++;
    if (story.source != SOURCE_CAMERA)
        return;

    CHECK(word_at(record + 16) == facts.frames[seq].mono_ns / NS_PER_US);
    if (!reader->is_prompt)
        return;
    int64_t delay_ns = story.delay_ms * NS_PER_MS;
    CHECK(clock_now_ns() >= facts.frames[seq].mono_ns + delay_ns - NS_PER_US);
    CHECK(is_soon_after(seq, delay_ns));
}

static void take_gap(struct reader *reader, const json_t *gap)
{
    uint64_t seq = number_in(gap, "seq"), count = number_in(gap, "count");
    cover(reader, seq, count);
    reader->last_layout = 0;
    bool is_camera = says(gap, "cause", "camera"), is_ring = says(gap, "cause", "ring_full");
    for (uint64_t i = seq; (is_camera || is_ring) && i < seq + count; i += reader->every)
        CHECK(facts.frames[i].fate != FATE_TAKEN);
    CHECK(story.source != SOURCE_LOSSLESS || !(is_camera || is_ring));
    CHECK(is_camera || is_ring || says(gap, "cause", "slow_client") ||
          (says(gap, "cause", "output_error") && reader->may_fail));
    reader->camera_losses += is_camera ? count : 0;
    reader->was_behind = reader->was_behind || !(is_camera || is_ring);
    sights->camera_gaps += is_camera;
    sights->ring_gaps += is_ring;
    sights->slow_gaps += says(gap, "cause", "slow_client");
    sights->disk_gaps += says(gap, "cause", "output_error");
}

static void take_event(struct reader *reader, const json_t *event)
{
    uint64_t seq = number_in(event, "seq"), value = number_in(event, "value");
    bool is_raised = says(event, "state", "raised");
    CHECK(facts.frames[seq].fate == FATE_TAKEN && value == pixel_of(seq, 0, 0));
    CHECK(is_raised == (value > RULE_LIMIT));
    CHECK(!(reader->knows_state || reader->is_from_start) || is_raised != reader->is_raised);
    CHECK(!reader->has_seq || reader->next_seq == (seq / reader->every + 1) * reader->every);
    reader->knows_state = true;
    reader->is_raised = is_raised;
    reader->raises += is_raised;
    sights->events++;
}

static void take_end(struct reader *reader, const json_t *end)
{
    reader->has_ended = true;
    check_state(reader);
    if (json_object_get(end, "error")) {
        CHECK(facts.has_device_failed || facts.has_disk_failed || facts.has_hung);
        return;
    }
    reader->measured = number_in(end, "frames");
    uint64_t taken = 0, lost = 0, produced = facts.produced;
    for (uint64_t seq = 0; seq < produced; seq++) {
        taken += facts.frames[seq].fate == FATE_TAKEN;
        lost += facts.frames[seq].fate == FATE_LOST;
    }
    /* A file's frame is read just ahead of its time, and is none if a stop comes in between. */
    uint64_t unborn = story.source == SOURCE_PACED && facts.was_stopped;
    CHECK(number_in(end, "frames") <= taken && number_in(end, "frames") + unborn >= taken);
    CHECK(!(reader->has_seq || reader->is_from_start) || reader->next_seq + unborn >= produced);
    if (reader->is_from_start && reader->every == 1 && !reader->was_behind)
        CHECK(reader->frames == number_in(end, "frames") &&
              (story.source != SOURCE_CAMERA || reader->camera_losses == lost));
}

static void take_status(const struct reader *reader, const json_t *status)
{
    CHECK(says(status, "type", "status"));
    check_state(reader);
}

static void take_text(struct reader *reader, const char *text, size_t size)
{
    json_t *message = json_loadb(text, size, 0, NULL);
    CHECK(message && (reader->has_hello || says(message, "type", "hello")));
    if (says(message, "type", "hello"))
        take_hello(reader, message);
    else if (says(message, "type", "gap"))
        take_gap(reader, message);
    else if (says(message, "type", "event"))
        take_event(reader, message);
    else if (says(message, "type", "end"))
        take_end(reader, message);
    else
        take_status(reader, message);
    json_decref(message);
}

void reader_feed(struct reader *reader, const void *bytes, size_t count)
{
    struct buffer *unread = &reader->unread;
    buffer_append(unread, bytes, count);
    size_t at = 0;
    while (unread->size - at >= HEADER_BYTES) {
        const char *header = unread->data + at;
        size_t size = (uint32_t)word_at(header + 8);
        CHECK(memcmp(header, "ROIC\1", 5) == 0 && !reader->has_ended);
        if (unread->size - at - HEADER_BYTES < size)
            break;
        if (header[5] == KIND_RECORD)
            take_frame(reader, header + HEADER_BYTES, size);
        else
            take_text(reader, header + HEADER_BYTES, size);
        at += HEADER_BYTES + size;
    }
    memmove(unread->data, unread->data + at, unread->size -= at);
}
