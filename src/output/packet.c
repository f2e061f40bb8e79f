#include "output/packet.h"

#include <stdlib.h>
#include <string.h>

#include "wire/csv.h"

static void encode_row(struct encoder *encoder, const struct message *message)
{
    if (message->type == MESSAGE_HELLO) {
        encoder->cell_count = csv_count_cells(message->hello.layout);
        csv_append_header(message->hello.layout, &encoder->scratch);
    } else if (message->type == MESSAGE_FRAME) {
        csv_append_frame(message->frame, &encoder->scratch);
    } else {
        csv_append_gap(message->gap, encoder->cell_count, &encoder->scratch);
    }
}

struct packet *packet_encode(struct encoder *encoder, const struct message *message)
{
    struct buffer *encoded = &encoder->scratch;
    buffer_clear(encoded);
    if (encoder->encoding == ENCODING_CSV)
        encode_row(encoder, message);
    else
        message_encode(message, encoder->encoding, encoder->run, encoded);
    struct packet *packet = encoded->has_failed ? NULL : malloc(sizeof *packet + encoded->size);
    if (!packet)
        return NULL;

    *packet = (struct packet){.references = 1,
                              .type = message->type,
                              .cell_count = encoder->cell_count,
                              .memory_bytes = encoder->memory_bytes,
                              .size = encoded->size};
    *packet->memory_bytes += packet->size;
    if (message->type == MESSAGE_GAP)
        packet->span = message->gap;
    else if (message->type == MESSAGE_FRAME)
        packet->span = (struct gap){.seq = message->frame.header->seq, .count = 1};
    memcpy(packet->bytes, encoded->data, encoded->size);
    return packet;
}

struct packet *packet_hold(struct packet *packet)
{
    packet->references++;
    return packet;
}

void packet_release(struct packet *packet)
{
    while (packet && --packet->references == 0) {
        struct packet *shorter = packet->shorter;
        *packet->memory_bytes -= packet->size;
        free(packet);
        packet = shorter;
    }
}

void packet_replace(struct packet **place, struct packet *packet)
{
    struct packet *before = *place;
    *place = packet_hold(packet);
    packet_release(before);
}
