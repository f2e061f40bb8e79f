/* The state of each rule, which is published as a retained message. States are kept here and not in
 * the backlog, so they are never dropped, and after a reconnect the broker gets the current ones.
 *
 * Threads: the event loop's. */
#pragma once

#include "output/mqtt/session.h"
#include "wire/message.h"

struct retained_rule {
    char name[CONFIG_NAME_BYTES + 1];
    const char *state; /* Empty for a removed rule, which deletes its retained message. */
    bool is_listed;    /* It was in the last hello. */
    bool is_unsent;
};

/* All zeros is empty. */
struct retained_state {
    struct retained_rule *rules;
    size_t count, capacity;
    size_t next; /* Rules are sent in turn, so that one that keeps changing delays no other. */
};

void retained_state_free(struct retained_state *retained);

MUST_USE bool retained_state_set_rules(struct retained_state *retained, struct rule_list list,
                                       struct error *err);
void retained_state_apply_event(struct retained_state *retained, const struct rule_event *event);

void retained_state_mark_all_unsent(struct retained_state *retained);

/* Fills in the subtopic and payload of the next unsent state, and marks it as sent. False if there
 * is none. */
MUST_USE bool retained_state_next(struct retained_state *retained, struct mqtt_message *message);

/* Call it when the broker has taken every state that retained_state_next gave. */
void retained_state_forget_removed(struct retained_state *retained);
