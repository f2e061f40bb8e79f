/* The public functions of roicast.h: the client, the members of its messages, and its fields. */
#include "client/lib/client.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

/* Past its deadline a call still reads this often, so that a long message takes few calls, and a
 * flood of useless ones cannot keep it from returning. */
enum { READS_PAST_DEADLINE = 64 };

const char *roicast_version(void)
{
    return ROICAST_VERSION;
}

struct roicast *roicast_open(const char *address, char *error, size_t error_size)
{
    struct error err;
    struct roicast *client = memory_new(1, sizeof *client, "a client", &err);
    if (client && link_open(&client->link, address ? address : "", &err)) {
        enum transport transport = client->link.url.transport;
        client->decoder.has_datagrams = transport == TRANSPORT_UDP;
        client->decoder.framing.is_recording = transport == TRANSPORT_FILE;
        client->decoder.framing.looks_ahead = link_is_regular_file(&client->link);
        return client;
    }
    if (error)
        snprintf(error, error_size, "%s", err.text);
    roicast_close(client);
    return NULL;
}

void roicast_close(struct roicast *client)
{
    if (!client)
        return;
    link_close(&client->link);
    decoder_free(&client->decoder);
    free(client);
}

static enum link_outcome fetch(struct roicast *client)
{
    size_t size = DECODER_ROOM_BYTES;
    char *room = decoder_room(&client->decoder);
    if (!room) {
        error_set(&client->error, "there is no memory for a message");
        return LINK_LOST;
    }
    enum link_outcome outcome = link_read(&client->link, room, &size, &client->error);
    if (outcome == LINK_DATA)
        decoder_add(&client->decoder, size);
    else if (outcome == LINK_ENDED)
        decoder_end(&client->decoder);
    return outcome;
}

static enum roicast_kind await(struct roicast *client, int64_t deadline_ns)
{
    struct link *link = &client->link;
    enum link_outcome outcome = LINK_DATA;
    for (unsigned late_reads = 0;; outcome = fetch(client)) {
        if (outcome == LINK_LOST) {
            decoder_interrupt(&client->decoder);
            return link->state == LINK_RETRY_WAIT ? ROICAST_DISCONNECTED : ROICAST_DAMAGED;
        }
        enum roicast_kind kind = decoder_next(&client->decoder, &client->error);
        if (kind != ROICAST_NOTHING)
            return kind;
        if (outcome == LINK_ENDED)
            return ROICAST_FINISHED;

        bool is_late = clock_now_ns() >= deadline_ns;
        if (is_late && (outcome == LINK_IDLE || late_reads++ == READS_PAST_DEADLINE))
            return ROICAST_NOTHING;
        if (outcome == LINK_IDLE) {
            link_set_ready(link, false);
            if (!link_wait(link, deadline_ns))
                return ROICAST_NOTHING;
        }
    }
}

int roicast_next(struct roicast *client, int timeout_ms)
{
    enum roicast_kind kind =
        await(client, timeout_ms < 0 ? NO_DEADLINE : clock_now_ns() + timeout_ms * NS_PER_MS);
    if (kind == ROICAST_HELLO)
        link_confirm(&client->link);
    /* More messages may have been read with this one, and the socket no longer shows those. */
    link_set_ready(&client->link, kind != ROICAST_NOTHING);
    return kind;
}

const char *roicast_error(const struct roicast *client)
{
    return client->error.text;
}

int roicast_fd(const struct roicast *client)
{
    return client->link.poll_fd;
}

#define HELLO_PREFIX "hello."

/* NULL for a frame's member. Takes the prefix off `member`. */
static const struct text_message *text_message_of(const struct decoder *decoder,
                                                  const char **member)
{
    if (strncmp(*member, HELLO_PREFIX, strlen(HELLO_PREFIX)) != 0 || !decoder->layout)
        return decoder->message;
    *member += strlen(HELLO_PREFIX);
    return &decoder->hello;
}

static struct scan find(const struct text_message *message, const char *member)
{
    return scan_find(scan_start(message->json.data, message->json.size), member);
}

static int64_t frame_member(const struct decoder *decoder, const char *member)
{
    const struct record_header *header = (const struct record_header *)decoder->record;
    return decoder->kind != ROICAST_FRAME   ? WIRE_NULL_INTEGER
           : strcmp(member, "seq") == 0     ? (int64_t)header->seq
           : strcmp(member, "time_us") == 0 ? header->time_us
           : strcmp(member, "mono_us") == 0 ? header->mono_us
           : strcmp(member, "layout") == 0  ? (int64_t)header->layout
           : strcmp(member, "run") == 0     ? (int64_t)decoder->run
                                            : WIRE_NULL_INTEGER;
}

int64_t roicast_integer(const struct roicast *client, const char *member)
{
    const struct text_message *message = text_message_of(&client->decoder, &member);
    if (!message)
        return frame_member(&client->decoder, member);
    int64_t value;
    struct scan scan = find(message, member);
    return scan_integer(&scan, &value) ? value : WIRE_NULL_INTEGER;
}

double roicast_real(const struct roicast *client, const char *member)
{
    const struct text_message *message = text_message_of(&client->decoder, &member);
    if (!message) {
        int64_t whole = frame_member(&client->decoder, member);
        return whole == WIRE_NULL_INTEGER ? NAN : (double)whole;
    }
    double value;
    struct scan scan = find(message, member);
    return scan_real(&scan, &value) ? value : NAN;
}

const char *roicast_text(struct roicast *client, const char *member)
{
    const struct text_message *message = text_message_of(&client->decoder, &member);
    if (!message)
        return client->decoder.kind == ROICAST_FRAME && strcmp(member, "type") == 0 ? "frame"
                                                                                    : NULL;
    struct scan scan = find(message, member);
    char *text = message->strings.data + (scan.at - message->json.data);
    return scan_string(&scan, text, (size_t)(scan.end - scan.at)) ? text : NULL;
}

const char *roicast_json(const struct roicast *client)
{
    return client->decoder.message ? client->decoder.message->json.data : NULL;
}

struct roicast_field {
    const struct decoder *decoder;
    const char *roi, *name;

    /* What the names mean in the layout of this generation. */
    uint64_t generation;
    enum roicast_type type;
    uint32_t offset, length;
    uint32_t shape[WIRE_MAX_AXES]; /* Zeros after the last axis. */
    const char *unit;
};

static void look_up(struct roicast_field *field)
{
    const struct layout *layout = field->decoder->layout;
    const struct layout_roi *roi = layout_find_roi(layout, field->roi);
    const struct layout_field *found = layout_find_field(layout, roi, field->name);
    field->generation = field->decoder->generation;
    field->type = found ? found->type : ROICAST_ABSENT;
    field->offset = found ? roi->offset + found->offset : 0;
    field->length = found ? layout_length(roi, found) : 0;
    field->unit = found && found->unit[0] ? found->unit : NULL;
    for (size_t i = 0; i < WIRE_MAX_AXES; i++)
        field->shape[i] = found ? layout_axis(roi, found, i) : 0;
}

static const struct roicast_field *current(struct roicast_field *field)
{
    if (field->generation != field->decoder->generation)
        look_up(field);
    return field;
}

const char *roicast_roi_name(const struct roicast *client, size_t index)
{
    const struct layout *layout = client->decoder.layout;
    return layout && index < layout->roi_count ? layout->rois[index].name : NULL;
}

const char *roicast_field_name(const struct roicast *client, const char *roi, size_t index)
{
    const struct layout *layout = client->decoder.layout;
    const struct layout_roi *found = layout_find_roi(layout, roi);
    return found && index < found->field_count ? layout->fields[found->first_field + index].name
                                               : NULL;
}

double roicast_value(const struct roicast *client, const char *roi, const char *field)
{
    return roicast_field_real(&(struct roicast_field){&client->decoder, roi, field}, 0);
}

struct roicast_field *roicast_field_create(const struct roicast *client, const char *roi,
                                           const char *name)
{
    size_t roi_size = strlen(roi) + 1, name_size = strlen(name) + 1;
    struct roicast_field *field = malloc(sizeof *field + roi_size + name_size);
    if (!field)
        return NULL;
    char *names = (char *)(field + 1);
    *field = (struct roicast_field){&client->decoder, memcpy(names, roi, roi_size),
                                    memcpy(names + roi_size, name, name_size)};
    return field;
}

void roicast_field_destroy(struct roicast_field *field)
{
    free(field);
}

int roicast_field_type(struct roicast_field *field)
{
    return (int)current(field)->type;
}

int roicast_field_is_array(struct roicast_field *field)
{
    return roicast_field_rank(field) > 0;
}

size_t roicast_field_rank(struct roicast_field *field)
{
    size_t rank = 0;
    while (roicast_field_shape(field, rank) > 0)
        rank++;
    return rank;
}

size_t roicast_field_shape(struct roicast_field *field, size_t axis)
{
    return axis < WIRE_MAX_AXES ? current(field)->shape[axis] : 0;
}

const char *roicast_field_unit(struct roicast_field *field)
{
    return current(field)->unit;
}

size_t roicast_field_length(struct roicast_field *field)
{
    return current(field)->length;
}

const void *roicast_field_data(struct roicast_field *field)
{
    const struct decoder *decoder = field->decoder;
    return current(field)->length > 0 && decoder->has_frame ? decoder->record + field->offset
                                                            : NULL;
}

int64_t roicast_field_integer(struct roicast_field *field, size_t index)
{
    const void *data = roicast_field_data(field);
    return !data || index >= field->length ? WIRE_NULL_INTEGER
           : field->type == ROICAST_INT64  ? ((const int64_t *)data)[index]
           : field->type == ROICAST_UINT8  ? ((const uint8_t *)data)[index]
           : field->type == ROICAST_UINT16 ? ((const uint16_t *)data)[index]
                                           : WIRE_NULL_INTEGER;
}

double roicast_field_real(struct roicast_field *field, size_t index)
{
    const void *data = roicast_field_data(field);
    if (!data || index >= field->length)
        return NAN;
    if (field->type == ROICAST_DOUBLE)
        return ((const double *)data)[index];
    if (field->type == ROICAST_FLOAT)
        return ((const float *)data)[index];
    int64_t whole = roicast_field_integer(field, index);
    return whole == WIRE_NULL_INTEGER ? NAN : (double)whole;
}
