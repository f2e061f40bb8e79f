/* The members of the latest message, and of the hello in force. */
#include <math.h>
#include <string.h>

#include "client/lib/client.h"

#define HELLO_PREFIX "hello."

/* NULL for a frame's member. Takes the prefix off `member`. */
static const struct note *note_of(const struct decoder *decoder, const char **member)
{
    if (strncmp(*member, HELLO_PREFIX, strlen(HELLO_PREFIX)) != 0 || !decoder->layout)
        return decoder->note;
    *member += strlen(HELLO_PREFIX);
    return &decoder->hello;
}

static struct scan find(const struct note *note, const char *member)
{
    return scan_find(scan_start(note->json.data, note->json.size), member);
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
    const struct note *note = note_of(&client->decoder, &member);
    if (!note)
        return frame_member(&client->decoder, member);
    int64_t value;
    struct scan scan = find(note, member);
    return scan_integer(&scan, &value) ? value : WIRE_NULL_INTEGER;
}

double roicast_real(const struct roicast *client, const char *member)
{
    const struct note *note = note_of(&client->decoder, &member);
    if (!note) {
        int64_t whole = frame_member(&client->decoder, member);
        return whole == WIRE_NULL_INTEGER ? NAN : (double)whole;
    }
    double value;
    struct scan scan = find(note, member);
    return scan_real(&scan, &value) ? value : NAN;
}

const char *roicast_text(struct roicast *client, const char *member)
{
    const struct note *note = note_of(&client->decoder, &member);
    if (!note)
        return client->decoder.kind == ROICAST_FRAME && strcmp(member, "type") == 0 ? "frame"
                                                                                    : NULL;
    struct scan scan = find(note, member);
    char *text = note->strings.data + (scan.at - note->json.data);
    return scan_string(&scan, text, (size_t)(scan.end - scan.at)) ? text : NULL;
}

const char *roicast_json(const struct roicast *client)
{
    return client->decoder.note ? client->decoder.note->json.data : NULL;
}
