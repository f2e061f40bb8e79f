/* The retained messages but hello: each rule's state, `source` and `online`. They are kept here and
 * not in the backlog, so they are never dropped, and after a reconnect the broker gets the current
 * ones. `source` and `online` tell a subscriber that the rules' states are current, so they wait
 * until the broker holds no rule's state from an earlier run or connection.
 *
 * Threads: the event loop's. */
#pragma once

#include "output/mqtt/session.h"
#include "wire/message.h"

struct retained_value {
    const char *text; /* Empty deletes the retained message. */
    bool is_unsent;
};

struct retained_rule {
    char name[CONFIG_NAME_BYTES + 1];
    struct retained_value state; /* Empty for a removed rule. */
    bool is_listed;              /* It was in the last hello. */
    bool is_stale;               /* It has not been sent on this connection. */
};

struct retained_state {
    struct retained_rule *rules;
    size_t count, capacity;
    size_t next; /* Rules are sent in turn, so that one that keeps changing delays no other. */
    struct retained_value source, online;
    bool knows_rules; /* There are none until a camera has been seen. */
};

struct retained_state retained_state_make(void);
void retained_state_free(struct retained_state *retained);

/* Takes what a hello, an event or a status says. */
MUST_USE bool retained_state_observe(struct retained_state *retained, const struct message *message,
                                     struct error *err);

void retained_state_go_offline(struct retained_state *retained);

/* For a new connection, since the broker may have restarted and lost them. */
void retained_state_mark_all_unsent(struct retained_state *retained);

/* Fills in the subtopic and payload of the next unsent state, and marks it as sent. False if there
 * is none. */
MUST_USE bool retained_state_next(struct retained_state *retained, struct mqtt_message *message);

/* Call it when the broker has taken every state that retained_state_next gave. */
void retained_state_forget_removed(struct retained_state *retained);
