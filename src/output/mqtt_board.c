#include "output/mqtt_board.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void mqtt_board_free(struct mqtt_board *board)
{
    free(board->notices);
}

static struct mqtt_notice *find(const struct mqtt_board *board, const char *rule)
{
    for (size_t i = 0; i < board->count; i++) {
        if (strcmp(board->notices[i].rule, rule) == 0)
            return &board->notices[i];
    }
    return NULL;
}

static void set_state(struct mqtt_notice *notice, const char *state)
{
    notice->is_due = notice->is_due || strcmp(notice->state, state) != 0;
    notice->state = state;
}

bool mqtt_board_take_rules(struct mqtt_board *board, struct rule_list rules, struct error *err)
{
    struct mqtt_notice *notices =
        memory_grow(board->notices, &board->capacity, board->count + rules.count, sizeof *notices,
                    "the rules' states", err);
    if (!notices)
        return false;
    board->notices = notices;
    for (size_t i = 0; i < board->count; i++)
        notices[i].is_listed = false;

    for (const struct rule_state *rule = rules.states; rule < rules.states + rules.count; rule++) {
        struct mqtt_notice *notice = find(board, rule->name);
        if (!notice) {
            *(notice = &notices[board->count++]) = (struct mqtt_notice){.state = ""};
            snprintf(notice->rule, sizeof notice->rule, "%s", rule->name);
        }
        set_state(notice, rule_state_name(rule->is_raised));
        notice->is_listed = true;
    }
    for (size_t i = 0; i < board->count; i++) {
        if (!notices[i].is_listed)
            set_state(&notices[i], "");
    }
    return true;
}

void mqtt_board_take_event(struct mqtt_board *board, const struct rule_event *event)
{
    struct mqtt_notice *notice = find(board, event->rule);
    if (notice)
        set_state(notice, rule_state_name(event->is_raised));
}

void mqtt_board_repeat(struct mqtt_board *board)
{
    for (size_t i = 0; i < board->count; i++)
        board->notices[i].is_due = true;
}

bool mqtt_board_next(struct mqtt_board *board, struct mqtt_post *post)
{
    for (size_t i = 0; i < board->count; i++) {
        struct mqtt_notice *notice = &board->notices[board->next++ % board->count];
        if (!notice->is_due)
            continue;
        notice->is_due = false;
        snprintf(post->subtopic, sizeof post->subtopic, "rule/%s", notice->rule);
        post->payload = notice->state;
        post->size = strlen(notice->state);
        return true;
    }
    return false;
}

void mqtt_board_forget_gone(struct mqtt_board *board)
{
    size_t kept = 0;
    for (size_t i = 0; i < board->count; i++) {
        if (board->notices[i].is_listed || board->notices[i].is_due)
            board->notices[kept++] = board->notices[i];
    }
    board->count = kept;
}
