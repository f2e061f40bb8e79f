#include "test/client/rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void rig_free(struct rig *rig)
{
    decoder_free(&rig->client.decoder);
    buffer_free(&rig->story);
}

/* So that the sanitizers see a field that reaches outside its record. */
static void read_every_value(const struct roicast *client)
{
    const char *roi, *name;
    for (size_t i = 0; (roi = roicast_roi_name(client, i)); i++) {
        for (size_t j = 0; (name = roicast_field_name(client, roi, j)); j++) {
            struct roicast_field *field = roicast_field_create(client, roi, name);
            REQUIRE(field && roicast_field_data(field));
            for (size_t k = 0; k <= roicast_field_length(field); k++)
                roicast_field_real(field, k);
            roicast_field_destroy(field);
        }
    }
}

static void drain(struct rig *rig)
{
    struct roicast *client = &rig->client;
    for (int kind; (kind = decoder_next(&client->decoder, &client->error)) != ROICAST_NOTHING;) {
        const char *type = kind == ROICAST_DAMAGED ? "damaged" : roicast_text(client, "type");
        const char *cause = roicast_text(client, "cause");
        REQUIRE(type);
        buffer_printf(&rig->story, "%s%s", rig->story.size > 0 ? " " : "", type);
        if (kind == ROICAST_FRAME || kind == ROICAST_GAP)
            buffer_printf(&rig->story, ":%" PRId64, roicast_integer(client, "seq"));
        if (kind == ROICAST_GAP)
            buffer_printf(&rig->story, "+%" PRId64 ":%s", roicast_integer(client, "count"),
                          cause ? cause : "");
        if (kind == ROICAST_FRAME)
            read_every_value(client);
    }
}

void rig_feed(struct rig *rig, const void *bytes, size_t size)
{
    for (size_t done = 0, count; done < size; done += count) {
        char *room = decoder_room(&rig->client.decoder);
        REQUIRE(room);
        count = MIN(size - done, DECODER_ROOM_BYTES);
        memcpy(room, (const char *)bytes + done, count);
        decoder_add(&rig->client.decoder, count);
        drain(rig);
    }
}

void rig_say(struct rig *rig, const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    REQUIRE(length < sizeof line);
    for (char *quote = line; (quote = strchr(quote, '\''));)
        *quote = '"';
    line[length] = '\n';
    rig_feed(rig, line, length + 1);
}

void rig_end(struct rig *rig)
{
    decoder_end(&rig->client.decoder);
    drain(rig);
}

struct buffer rig_load_golden(const char *name)
{
    char chunk[4096];
    snprintf(chunk, sizeof chunk, "test/golden/v1/%s", name);
    FILE *file = fopen(chunk, "re");
    REQUIRE(file);
    struct buffer bytes = {0};
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, file)) > 0;)
        buffer_append(&bytes, chunk, count);
    fclose(file);
    REQUIRE(bytes.size > 0);
    return bytes;
}
