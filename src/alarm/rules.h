/* The rules of one job, bound to its program. The process thread evaluates each frame, and notes in
 * the frame's result which rules changed; the event loop makes events of that. Each keeps the
 * states as of the frame that it has reached.
 *
 * Threads:   compile on any. Then `counter` is the process thread's, and `states` are the loop's.
 * Ownership: the settings and the program must outlive the rules. */
#pragma once

#include "alarm/clip_buffer.h"
#include "alarm/rule_settings.h"
#include "calc/program.h"
#include "wire/message.h"

struct rule_counter {
    bool is_raised;
    uint32_t count; /* Frames in a row that speak for the other state. */
};

struct rule {
    const struct rule_settings *settings;
    struct term when, clear_when;
    struct term value;              /* For its events. */
    const struct rule *predecessor; /* The one of this name in the rules that these replace. */
    struct clip_buffer *buffer;     /* NULL without clips. */
    struct rule_counter counter;
};

/* What one frame has done to one rule. */
struct rule_change {
    bool has_changed;
    double value; /* Only set if it has. */
};

/* All zeros is no rules. */
struct rules {
    size_t count;
    struct rule *list;
    struct rule_state *states;
    uint32_t extra_slots; /* What the ring has, or is to have, beyond its ring_frames. */
    uint32_t history;     /* So many measured frames stay in the ring for clip_before. */
    uint32_t most_held;   /* And up to so many while a clip is being copied out of it. */
};

struct rules_request {
    const struct rule_settings *settings;
    size_t count;
    struct program *program;   /* It gets the conditions. */
    struct clip_format format; /* What clips hold. */
    uint32_t ring_frames;
    const struct rules *previous; /* Those in force; NULL before the ring is made. */
    bool only_checks;             /* They will never run, so clips need no memory. */
};

MUST_USE struct rules *rules_compile(const struct rules_request *request, struct error *err);
void rules_destroy(struct rules *rules); /* Accepts NULL. */

/* The process thread's, and real-time. rules_evaluate is for the frame that the program has just
 * run on. It fills one change for each rule, and returns whether any has changed its state. */
void rules_inherit_counters(struct rules *rules);
bool rules_evaluate(struct rules *rules, const struct program *program, bool follows_outage,
                    struct rule_change *changes);

/* The loop's. rules_take_event is for a rule that this record has changed. */
void rules_inherit_states(struct rules *rules, const struct rules *previous);
struct rule_event rules_take_event(struct rules *rules, size_t index, double value,
                                   const struct record_header *record);
