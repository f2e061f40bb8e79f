/* receiver PORT ENCODING CLIENTS FRAMES: that many TCP clients on loopback, each reading until it
 * has been told of FRAMES sequence numbers. Prints the age in nanoseconds at which each frame
 * reached the first client, and last the frames that all of them missed. */
#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "wire/message.h"

enum { PATIENCE_MS = 10000 };

struct client {
    int fd;
    uint64_t first_seq, frames;
    size_t size;
    char bytes[256 * KIB];
};

/* The length of the whole message at `bytes`, or 0. Fills `record` if it is a frame. */
static size_t read_binary(const char *bytes, size_t size, struct record_header *record)
{
    uint32_t payload;
    if (size < WIRE_HEADER_BYTES)
        return 0;
    memcpy(&payload, bytes + 8, sizeof payload);
    if (size < WIRE_HEADER_BYTES + payload)
        return 0;
    if (bytes[5] == 2)
        memcpy(record, bytes + WIRE_HEADER_BYTES, sizeof *record);
    return WIRE_HEADER_BYTES + payload;
}

static int64_t number_after(const char *line, size_t size, const char *key)
{
    const char *found = memmem(line, size, key, strlen(key));
    return found ? strtoll(found + strlen(key), NULL, 10) : 0;
}

static size_t read_json(const char *bytes, size_t size, struct record_header *record)
{
    const char *end = memchr(bytes, '\n', size);
    if (!end)
        return 0;
    size = (size_t)(end + 1 - bytes);
    record->seq = (uint64_t)number_after(bytes, size, "\"seq\":");
    record->mono_us = number_after(bytes, size, "\"mono_us\":");
    return size;
}

/* `ages` is NULL for all clients but the first. False once it has heard enough. */
static bool receive(struct client *client, bool is_json, uint64_t wanted, int64_t *ages)
{
    ssize_t count =
        recv(client->fd, client->bytes + client->size, sizeof client->bytes - client->size, 0);
    int64_t now_ns = clock_now_ns();
    if (count <= 0)
        errx(1, "a connection has ended");
    client->size += (size_t)count;

    for (size_t at = 0;;) {
        struct record_header record = {0};
        size_t length =
            (is_json ? read_json : read_binary)(client->bytes + at, client->size - at, &record);
        if (length == 0) {
            memmove(client->bytes, client->bytes + at, client->size -= at);
            return true;
        }
        at += length;
        if (record.mono_us == 0)
            continue;
        if (client->frames == 0)
            client->first_seq = record.seq;
        if (record.seq - client->first_seq >= wanted)
            return false;
        if (ages)
            ages[client->frames] = now_ns - record.mono_us * NS_PER_US;
        client->frames++;
    }
}

static void connect_client(struct client *client, uint16_t port, int epoll)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    client->fd = socket(AF_INET, SOCK_STREAM, 0);
    if (client->fd < 0 || connect(client->fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        epoll_ctl(epoll, EPOLL_CTL_ADD, client->fd, &(struct epoll_event){EPOLLIN, {client}}) != 0)
        err(1, "cannot connect");
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(1, "usage: receiver PORT ENCODING CLIENTS FRAMES");
    bool is_json = strcmp(argv[2], "json") == 0;
    size_t client_count = strtoul(argv[3], NULL, 10), wanted = strtoul(argv[4], NULL, 10);
    struct client *clients = calloc(client_count, sizeof *clients);
    int64_t *ages = calloc(wanted, sizeof *ages);
    int epoll = epoll_create1(0);
    if (!clients || !ages || epoll < 0)
        err(1, "cannot start");
    for (size_t i = 0; i < client_count; i++)
        connect_client(&clients[i], (uint16_t)strtoul(argv[1], NULL, 10), epoll);

    uint64_t missed = 0;
    for (size_t left = client_count; left > 0;) {
        struct epoll_event events[256];
        int count = epoll_wait(epoll, events, COUNT_OF(events), PATIENCE_MS);
        if (count <= 0)
            errx(1, "nothing arrives");
        for (int i = 0; i < count; i++) {
            struct client *client = events[i].data.ptr;
            if (receive(client, is_json, wanted, client == clients ? ages : NULL))
                continue;
            missed += wanted - client->frames;
            close(client->fd);
            left--;
        }
    }

    for (size_t i = 0; i < clients[0].frames; i++)
        printf("%" PRId64 "\n", ages[i]);
    printf("%" PRIu64 "\n", missed);
    free(ages);
    free(clients);
    return 0;
}
