/* A message encoded once and shared by all the readers of an output.
 *
 * Threads: the event loop's. Another thread may read `bytes` while the loop holds a reference. */
#pragma once

#include "wire/message.h"

struct packet {
    size_t references;
    enum message_type type;
    struct gap span;        /* The sequence numbers that a frame or a gap stands for. */
    int64_t held_since_ns;  /* When it entered a delay line. */
    int64_t due_ns;         /* In a delay line: when a frame is to leave. 0 for other messages. */
    struct packet *next;    /* In the delay line. */
    bool is_late;           /* It was already overdue when it entered the delay line. */
    bool is_new_layout;     /* A hello whose fields are not those of the one before. */
    size_t cell_count;      /* Of a CSV row. */
    struct packet *shorter; /* Owned: a hello's short form, if its output wants one. */
    struct encoder *encoder;
    size_t size, capacity;
    uint8_t bytes[];
};

struct encoder {
    enum encoding encoding;
    uint32_t run;
    size_t cell_count;    /* CSV: of the rows that it makes now. */
    size_t *memory_bytes; /* Each packet's size is in this sum for as long as it exists. */
    struct buffer scratch;
    struct packet *spare; /* A released frame, so that frames that leave at once need no malloc. */
};

/* Release its packets first. */
void encoder_free(struct encoder *encoder);

/* One reference; NULL when memory has run out. */
MUST_USE struct packet *packet_encode(struct encoder *encoder, const struct message *message);

struct packet *packet_hold(struct packet *packet);
void packet_release(struct packet *packet); /* Accepts NULL. */

/* Makes `*place` hold `packet` instead of what it held. */
void packet_replace(struct packet **place, struct packet *packet);
