#include "output/mqtt/retained_state.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

void retained_state_free(struct retained_state *retained)
{
    free(retained->rules);
}

static struct retained_rule *find(const struct retained_state *retained, const char *name)
{
    for (size_t i = 0; i < retained->count; i++) {
        if (strcmp(retained->rules[i].name, name) == 0)
            return &retained->rules[i];
    }
    return NULL;
}

static void set_state(struct retained_rule *rule, const char *state)
{
    rule->is_unsent = rule->is_unsent || strcmp(rule->state, state) != 0;
    rule->state = state;
}

bool retained_state_set_rules(struct retained_state *retained, struct rule_list list,
                              struct error *err)
{
    struct retained_rule *rules =
        memory_grow(retained->rules, &retained->capacity, retained->count + list.count,
                    sizeof *rules, "the rules' states", err);
    if (!rules)
        return false;
    retained->rules = rules;
    for (size_t i = 0; i < retained->count; i++)
        rules[i].is_listed = false;

    for (const struct rule_state *given = list.states; given < list.states + list.count; given++) {
        struct retained_rule *rule = find(retained, given->name);
        if (!rule) {
            *(rule = &rules[retained->count++]) = (struct retained_rule){.state = ""};
            snprintf(rule->name, sizeof rule->name, "%s", given->name);
        }
        set_state(rule, rule_state_name(given->is_raised));
        rule->is_listed = true;
    }
    for (size_t i = 0; i < retained->count; i++) {
        if (!rules[i].is_listed)
            set_state(&rules[i], "");
    }
    return true;
}

void retained_state_apply_event(struct retained_state *retained, const struct rule_event *event)
{
    struct retained_rule *rule = find(retained, event->rule);
    if (rule)
        set_state(rule, rule_state_name(event->is_raised));
}

void retained_state_mark_all_unsent(struct retained_state *retained)
{
    for (size_t i = 0; i < retained->count; i++)
        retained->rules[i].is_unsent = true;
}

bool retained_state_next(struct retained_state *retained, struct mqtt_message *message)
{
    for (size_t i = 0; i < retained->count; i++) {
        struct retained_rule *rule = &retained->rules[retained->next++ % retained->count];
        if (!rule->is_unsent)
            continue;
        rule->is_unsent = false;
        snprintf(message->subtopic, sizeof message->subtopic, "rule/%s", rule->name);
        message->payload = rule->state;
        message->size = strlen(rule->state);
        return true;
    }
    return false;
}

void retained_state_forget_removed(struct retained_state *retained)
{
    size_t kept = 0;
    for (size_t i = 0; i < retained->count; i++) {
        if (retained->rules[i].is_listed || retained->rules[i].is_unsent)
            retained->rules[kept++] = retained->rules[i];
    }
    retained->count = kept;
}
