/* The capture thread: opens the source, and takes its frames into the ring.
 *
 * It opens the source first, since the frame's size decides the ring and the plan. It then waits
 * for the ring. A camera that is missing, then or later, is tried again until it is back.
 *
 * While frames come one by one, it lends its turn to the process thread, which then waits for each
 * frame itself and saves a wake-up. The capture thread stands by. It takes the turn back as soon as
 * a frame has had to wait, or none has been taken for a few periods.
 *
 * Threads:   the members below are for other threads to read, and `observer` is woken when the
 *            state changes. `info` is valid from `has_info` on, and `error` from CAPTURE_FAILED.
 * When full: the newest frame is dropped and counted. A source without a rate waits instead. */
#pragma once

#include "base/thread.h"
#include "frame/ring.h"
#include "source/source.h"
#include "telemetry/timing.h"

enum capture_state { CAPTURE_OPENING, CAPTURE_AWAY, CAPTURE_OPEN, CAPTURE_ENDED, CAPTURE_FAILED };

enum capture_outage { OUTAGE_NONE, OUTAGE_STALL, OUTAGE_AWAY };

enum capture_turn { TURN_CAPTURE, TURN_LENT, TURN_BORROWED };

struct capture {
    const struct source_settings *settings;
    struct timing *timing;
    const struct wake *observer, *consumer;
    struct thread thread;
    struct wake wake;
    atomic_bool should_stop;
    struct ring *_Atomic ring;
    struct config *_Atomic new_controls;

    _Atomic enum capture_state state;
    atomic_bool has_info;
    struct source_info info; /* As first opened. The next two are as last opened. */
    _Atomic double fps;
    const char *_Atomic timestamp_source;
    atomic_bool awaits_hello; /* Set when those change; the reader clears it and signals `wake`. */
    struct error error;
    _Atomic uint64_t first_seq; /* Not 0 in a replay. Set before any frame is lost or taken. */
    _Atomic uint64_t lost[CAPTURE_CAUSE_COUNT];
    _Atomic int64_t last_frame_ns;
    atomic_bool awaits_trigger;         /* The waiter's, for other threads. */
    _Atomic enum capture_outage outage; /* Set when one begins; the reader clears it. */

    /* Between this thread and the process thread. */
    struct intake *intake; /* For the one whose turn it is. */
    _Atomic enum capture_turn turn;
    int64_t patience_ns;
    atomic_bool is_wanted;      /* The process thread is idle, and would take the turn. */
    atomic_bool recalls_frames; /* The source is to close: detach its frames, and signal `wake`. */
    atomic_bool is_consumer_gone; /* The process thread has ended, and has signalled `wake`. */
};

/* Set the first four members, and zero the rest. Call capture_finish whatever the result. */
MUST_USE bool capture_start(struct capture *capture, struct error *err);
void capture_give_ring(struct capture *capture, struct ring *ring);

/* Takes over a document whose [controls] are to be used from the camera's next opening on. */
void capture_give_controls(struct capture *capture, struct config *controls);

/* For the process thread, in place of a wait on `consumer`: if the turn is lent, waits for a frame
 * too, and takes it into the ring. Returns false at once otherwise. */
MUST_USE bool capture_borrow(struct capture *capture, int64_t deadline_ns);

/* For the process thread, while it waits for something else. Gives a lent turn back once the next
 * frame is due. Returns when to call again. */
int64_t capture_return_turn(struct capture *capture, int64_t now_ns);

void capture_request_stop(struct capture *capture);
void capture_finish(struct capture *capture); /* Stops the thread and waits for it. */

/* From `has_info` on: whether no frame has come for stall_timeout_ms. */
bool capture_is_stalled(const struct capture *capture, int64_t now_ns);

/* The same, but a source that never stalls, such as a triggered camera, is idle after 2 s. */
bool capture_is_idle(const struct capture *capture, int64_t now_ns);

/* True once no more frames will enter the ring. */
bool capture_is_over(const struct capture *capture);

/* Whether the source runs as fast as it is read, so that nothing may be dropped. */
bool capture_is_lossless(const struct source_settings *settings, const struct source_info *info);
