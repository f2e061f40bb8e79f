/* Opens a client, and moves bytes from its link to its decoder. */
#include "client/lib/client.h"

#include <stdio.h>
#include <stdlib.h>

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
        enum transport transport = client->link.address.transport;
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
            return link->state == LINK_RESTING ? ROICAST_DISCONNECTED : ROICAST_DAMAGED;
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
