/* Carries timed spans from the real-time threads to a thread that writes the trace file.
 *
 * Threads:   the capture thread adds the spans of TRACK_CAPTURE, the event loop those of
 *            TRACK_LOOP and TRACK_RELEASE, and the process thread all others. Adding takes no lock,
 *            allocates nothing and makes no system call.
 * When full: the span is dropped, and the number dropped is logged at the end. */
#pragma once

#include "telemetry/trace_file.h"

enum { TRACE_QUEUED_SPANS = 16384 }; /* For each of the three threads. */

struct trace;

/* Takes over the file, whatever the result. */
MUST_USE struct trace *trace_start(struct trace_file *file, struct error *err);

/* Writes what has been added so far and then no more. False if the disk takes more than a second.
 * Accepts NULL. */
bool trace_finish(struct trace *trace);

/* Finishes it first. No thread may add to it any more. Accepts NULL. */
void trace_destroy(struct trace *trace);

/* Does nothing with NULL. */
void trace_add(struct trace *trace, struct trace_span span);
