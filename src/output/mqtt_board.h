/* The rules' states, and which of them the broker has yet to be told. They wait in no backlog, so
 * they are never dropped, and a broker that returns gets those of the moment.
 *
 * Threads: the event loop's. */
#pragma once

#include "output/mqtt_session.h"
#include "wire/message.h"

struct mqtt_notice {
    char rule[CONFIG_NAME_BYTES + 1];
    const char *state;      /* Empty for a rule that is gone, which deletes its retained message. */
    bool is_listed, is_due; /* In the last hello; not yet given out. */
};

/* All zeros is empty. */
struct mqtt_board {
    struct mqtt_notice *notices;
    size_t count, capacity;
    size_t next; /* They take turns, so that one that keeps changing holds up no other. */
};

void mqtt_board_free(struct mqtt_board *board);

MUST_USE bool mqtt_board_take_rules(struct mqtt_board *board, struct rule_list rules,
                                    struct error *err);
void mqtt_board_take_event(struct mqtt_board *board, const struct rule_event *event);

void mqtt_board_repeat(struct mqtt_board *board); /* Makes all of them due. */

/* Fills the subtopic and the payload of one that is due, which it then no longer is. */
MUST_USE bool mqtt_board_next(struct mqtt_board *board, struct mqtt_post *post);

/* Call it when the broker has taken all that mqtt_board_next gave. */
void mqtt_board_forget_gone(struct mqtt_board *board);
