#include "output/mqtt/retained_state.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct retained_state retained_state_make(void)
{
    return (struct retained_state){.source = {"reconnecting"}, .online = {"true"}};
}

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

static void set(struct retained_value *value, const char *text)
{
    value->is_unsent = value->is_unsent || strcmp(value->text, text) != 0;
    value->text = text;
}

static bool set_rules(struct retained_state *retained, struct rule_list list, struct error *err)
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
            *(rule = &rules[retained->count++]) =
                (struct retained_rule){.state = {""}, .is_stale = true};
            snprintf(rule->name, sizeof rule->name, "%s", given->name);
        }
        set(&rule->state, rule_state_name(given->is_raised));
        rule->is_listed = true;
    }
    for (size_t i = 0; i < retained->count; i++) {
        if (!rules[i].is_listed)
            set(&rules[i].state, "");
    }
    return true;
}

bool retained_state_observe(struct retained_state *retained, const struct message *message,
                            struct error *err)
{
    if (message->type == MESSAGE_EVENT) {
        struct retained_rule *rule = find(retained, message->event.rule);
        if (rule)
            set(&rule->state, rule_state_name(message->event.is_raised));
    } else if (message->type == MESSAGE_STATUS && retained->knows_rules) {
        set(&retained->source, message->status.source);
    } else if (message->type == MESSAGE_HELLO) {
        if (!set_rules(retained, message->hello.rules, err))
            return false;
        if (message->hello.format && !retained->knows_rules) /* The camera has just been opened. */
            set(&retained->source, "streaming");
        retained->knows_rules = message->hello.format != NULL;
    }
    return true;
}

void retained_state_go_offline(struct retained_state *retained)
{
    set(&retained->online, "false");
}

void retained_state_mark_all_unsent(struct retained_state *retained)
{
    for (size_t i = 0; i < retained->count; i++)
        retained->rules[i].state.is_unsent = retained->rules[i].is_stale = true;
    retained->source.is_unsent = true;
    retained->online = (struct retained_value){"true", true};
}

static bool has_stale_rule(const struct retained_state *retained)
{
    for (size_t i = 0; i < retained->count; i++) {
        if (retained->rules[i].is_stale)
            return true;
    }
    return false;
}

static bool take(struct retained_value *value, const char *prefix, const char *name,
                 struct mqtt_message *message)
{
    if (!value->is_unsent)
        return false;
    value->is_unsent = false;
    snprintf(message->subtopic, sizeof message->subtopic, "%s%s", prefix, name);
    message->payload = value->text;
    message->size = strlen(value->text);
    return true;
}

bool retained_state_next(struct retained_state *retained, struct mqtt_message *message)
{
    if ((retained->source.is_unsent || retained->online.is_unsent) && !has_stale_rule(retained))
        return take(&retained->source, "", "source", message) ||
               take(&retained->online, "", "online", message);
    for (size_t i = 0; i < retained->count; i++) {
        struct retained_rule *rule = &retained->rules[retained->next++ % retained->count];
        rule->is_stale = false;
        if (take(&rule->state, "rule/", rule->name, message))
            return true;
    }
    return false;
}

void retained_state_forget_removed(struct retained_state *retained)
{
    size_t kept = 0;
    for (size_t i = 0; i < retained->count; i++) {
        if (retained->rules[i].is_listed || retained->rules[i].state.is_unsent)
            retained->rules[kept++] = retained->rules[i];
    }
    retained->count = kept;
}
