/* libroicast: reads the results of roicastd, in JSON or binary, over TCP or UDP or from a file.
 * Compile with `pkg-config --cflags --libs roicast`. clients.md in roicast's manual has examples.
 *
 * Threads:   a client and its fields belong to one thread at a time. Clients share nothing.
 * Ownership: a pointer that a function returns is the client's, and lasts until the next
 *            roicast_next. No pointer of the caller's is kept.
 * Null:      a value that is null or absent reads as NaN, -1 or NULL, never as 0 or an old value.
 * Growth:    later releases add functions, kinds and types, and change none. */
#ifndef ROICAST_H
#define ROICAST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct roicast;
struct roicast_field;

/* What roicast_next found. Pass over the kinds that you do not know. */
enum roicast_kind {
    ROICAST_FINISHED = -1,    /* The file has ended. A network address never does. */
    ROICAST_NOTHING = 0,      /* The time is up, or a signal came. */
    ROICAST_HELLO = 1,        /* A connection, a run or a layout begins. Before any message. */
    ROICAST_FRAME = 2,        /* The fields have new values. */
    ROICAST_GAP = 3,          /* Frames were lost, in the daemon or on the way. */
    ROICAST_EVENT = 4,        /* A rule was raised or cleared. */
    ROICAST_STATUS = 5,       /* Each second. */
    ROICAST_END = 6,          /* The daemon stops. */
    ROICAST_DISCONNECTED = 7, /* TCP was closed or could not be opened. It is tried again. */
    ROICAST_DAMAGED = 8       /* Something was passed over. Reading goes on after it. */
};

enum roicast_type {
    ROICAST_ABSENT = 0, /* The layout has no such field. */
    ROICAST_INT64 = 1,
    ROICAST_DOUBLE = 2,
    ROICAST_FLOAT = 3, /* With float_bits = 32. */
    ROICAST_UINT8 = 4,
    ROICAST_UINT16 = 5
};

const char *roicast_version(void);

/* `address` is one of
 *     HOST:PORT, [IPV6]:PORT or tcp://HOST:PORT   to connect to
 *     udp://HOST:PORT or udp://[IPV6]:PORT        to listen on; no HOST is 0.0.0.0
 *     udp://GROUP:PORT[?interface=NAME]           a multicast group to join
 *     PATH or file://PATH                         a recording or a pipe; - is standard input
 * It does not wait for the daemon, which need not be running. On failure, returns NULL and puts the
 * reason in `error`, which may be NULL. */
struct roicast *roicast_open(const char *address, char *error, size_t error_size);
void roicast_close(struct roicast *client); /* Accepts NULL. */

/* Returns the next roicast_kind. Waits up to `timeout_ms`: not at all for 0, without end for -1. */
int roicast_next(struct roicast *client, int timeout_ms);

/* Why the latest ROICAST_DISCONNECTED or ROICAST_DAMAGED came. It quotes nothing received. */
const char *roicast_error(const struct roicast *client);

/* For your own event loop: readable while roicast_next(client, 0) has work to do. It is the same
 * for the client's whole life. Do not read or close it. */
int roicast_fd(const struct roicast *client);

/* A member of the message that roicast_next has just returned, such as "seq", "cause" or
 * "latency_us.total.p99". A frame has "run", "seq", "layout", "time_us" and "mono_us". At any time,
 * "hello.width" and the like are of the hello in force. Text is as the sender wrote it. */
int64_t roicast_integer(const struct roicast *client, const char *member);
double roicast_real(const struct roicast *client, const char *member);
const char *roicast_text(struct roicast *client, const char *member);

/* That whole message, unless it is a frame. */
const char *roicast_json(const struct roicast *client);

/* The names in the layout in force, counted from 0, and NULL after the last. These last until the
 * next ROICAST_HELLO. */
const char *roicast_roi_name(const struct roicast *client, size_t index);
const char *roicast_field_name(const struct roicast *client, const char *roi, size_t index);

/* A field of the layout's latest frame, as in roicast_value(client, "spots.3.4", "x"). */
double roicast_value(const struct roicast *client, const char *roi, const char *field);

/* For arrays, exact integers and speed: a field that is looked up once for each layout. It can be
 * made before the first hello, and follows its names through reloads and restarts. Use it only
 * while the client is open. NULL without memory. */
struct roicast_field *roicast_field_create(const struct roicast *client, const char *roi,
                                           const char *name);
void roicast_field_destroy(struct roicast_field *field); /* Accepts NULL. */

int roicast_field_type(struct roicast_field *field); /* A roicast_type. */
int roicast_field_is_array(struct roicast_field *field);

/* The elements that this ROI has: 1 unless it is an array, and 0 if it is absent. */
size_t roicast_field_length(struct roicast_field *field);

/* The number of axes, which is 0 for a single number, and the length of each axis in this ROI. The
 * last axis varies fastest. The length of an axis that does not exist is 0. */
size_t roicast_field_rank(struct roicast_field *field);
size_t roicast_field_shape(struct roicast_field *field, size_t axis);

/* Such as "px", as the sender wrote it; or NULL. It lasts until the next ROICAST_HELLO. */
const char *roicast_field_unit(struct roicast_field *field);

/* One element. The first takes any type; the second gives -1 for a floating-point one. */
double roicast_field_real(struct roicast_field *field, size_t index);
int64_t roicast_field_integer(struct roicast_field *field, size_t index);

/* All the elements, aligned for their type. NULL before the layout's first frame. */
const void *roicast_field_data(struct roicast_field *field);

#ifdef __cplusplus
}
#endif

#endif
