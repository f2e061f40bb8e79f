/* hello and status in words, for status and watch. Each appends whole lines. A member that is
 * missing or of the wrong sort is shown as unknown, and a message may be NULL. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* `fallback` if the object has no such string. */
const char *report_text(const json_t *object, const char *key, const char *fallback);

void report_source(struct buffer *out, const json_t *hello, const char *state);

/* `counts` has a number for each cause. `before` begins the line. */
void report_losses(struct buffer *out, const char *before, json_t *counts);

/* Those that are raised come first. No line if there are none. */
void report_rules(struct buffer *out, json_t *rules);

/* A table with a row for each stage, or one line for the total. */
void report_latency(struct buffer *out, json_t *stages);
void report_total_latency(struct buffer *out, const json_t *stages);
