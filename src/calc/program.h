/* All the expressions of a job, bound to its record as one list of steps without jumps. Whatever
 * several expressions have in common is calculated once.
 *
 * Order:     program_create; program_add for each further expression; program_set_reference. Then
 *            program_run for each frame.
 * Threads:   one at a time makes and destroys programs. program_run and program_value are
 *            real-time, and the process thread's.
 * Ownership: the plan and the settings must outlive it. */
#pragma once

#include "calc/settings.h"
#include "roi/plan.h"

enum { PROGRAM_MOST_WINDOW_FRAMES = 10000000 }; /* In all its windows together. */

struct program;

/* With the keys of `calcs`, which have passed scope_check. It shares the window of any expression
 * that `previous` has too. That may be NULL, and must last until the last program_add. */
MUST_USE struct program *program_create(const struct plan *plan, const struct calc_list *calcs,
                                        const struct program *previous, struct error *err);
void program_destroy(struct program *program); /* Accepts NULL. */

/* The plan's, with a section for each [calc] after the ROIs. */
struct wire_layout program_layout(const struct program *program);

/* Where the value of an expression, or of a part of one, will be. */
struct term {
    uint32_t index;
    bool is_integer;      /* It is a field of that type. */
    uint64_t fingerprint; /* The same for the same calculation, in any program. */
};

/* `left` is optional. It gets the left side of a comparison, and for anything else a null. */
MUST_USE bool program_add(struct program *program, const struct expression *expression,
                          struct term *whole, struct term *left, struct error *err);

/* Sets a flag for each field that it reads in a frame, as derivation_compile takes them. */
void program_mark_fields(const struct program *program, bool *is_read);

/* Whether reference() is taken of a plugin's field. */
bool program_refers_to_plugin(const struct program *program);

/* A section that reference() takes and that reads a colour channel, or NULL. */
const struct plan_section *program_refers_to_colour(const struct program *program);

/* Takes the values of reference() from that picture's record. Without this call they are null. */
void program_set_reference(struct program *program, uint8_t *record);

/* Call it once for each measured frame, in order. It writes the [calc] sections of the record. */
void program_run(struct program *program, struct record_header *record);

/* In the frame that was last run. NaN is null. */
double program_value(const struct program *program, struct term term);
