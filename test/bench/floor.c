/* floor PORT FPS [read]: the least that any sender must do. It sleeps until each frame is due, and
 * sends a record of 1 KB to its one client, until that leaves. It ends on a signal. With `read` it
 * first loads one byte of each cache line of W5's ROIs, from one of 32 buffers in turn. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "wire/message.h"

static int await_client(uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, 1) != 0)
        err(1, "cannot listen");
    fprintf(stderr, "listening on 127.0.0.1:%u\n", port);
    int client = accept(listener, NULL, NULL);
    if (client < 0 || setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        err(1, "cannot accept");
    return client;
}

enum { BUFFERS = 32, STRIDE = 1280, ROWS = 480 };
static volatile char buffers[BUFFERS][ROWS][STRIDE] __attribute__((aligned(64)));

static void read_rois(uint64_t seq)
{
    for (size_t y = 0; y < 96; y++) {
        for (size_t roi = 0; roi < 16; roi++) {
            size_t start = 2 * (13 + roi % 4 * 157);
            for (size_t x = start / 64 * 64; x < start + 256; x += 64)
                (void)buffers[seq % BUFFERS][7 + roi / 4 * 118 + y][x];
        }
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4)
        errx(1, "usage: floor PORT FPS [read]");
    memset((void *)buffers, 1, sizeof buffers);
    int client = await_client((uint16_t)strtoul(argv[1], NULL, 10));
    int64_t period_ns = NS_PER_S / strtol(argv[2], NULL, 10);
    prctl(PR_SET_TIMERSLACK, 1UL);

    struct {
        char start[8];
        uint32_t payload_bytes, run;
        struct record_header record;
        char fields[KIB - WIRE_HEADER_BYTES - sizeof(struct record_header)];
    } message = {"ROIC\1\2", KIB - WIRE_HEADER_BYTES};
    for (int64_t due_ns = clock_now_ns() + period_ns;; due_ns += period_ns, message.record.seq++) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due_ns / NS_PER_S, due_ns % NS_PER_S}, NULL);
        if (argc == 4)
            read_rois(message.record.seq);
        message.record.mono_us = due_ns / NS_PER_US;
        if (send(client, &message, sizeof message, MSG_NOSIGNAL) != sizeof message)
            break;
    }
    pause(); /* So that its CPU time can still be read. */
    return 0;
}
