#include "alarm/rules.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"

static bool add_conditions(struct rule *rule, struct program *program, struct error *err)
{
    const struct rule_settings *settings = rule->settings;
    return program_add(program, &settings->when, &rule->when, &rule->value, err) &&
           (!settings->given_clear_when ||
            program_add(program, &settings->clear_when, &rule->clear_when, NULL, err));
}

static const struct rule *find_named(const struct rules *rules, const char *name)
{
    for (size_t i = 0; rules && i < rules->count; i++) {
        if (strcmp(rules->list[i].settings->name, name) == 0)
            return &rules->list[i];
    }
    return NULL;
}

/* At the start the ring is made longer by the history, and by half of ring_frames to bridge the
 * copying. A reload must do with the ring as it is, and may take that half from the measuring. */
static void share_ring(struct rules *rules, const struct rules_request *request)
{
    uint32_t half = request->ring_frames / 2, wanted = 0;
    for (size_t i = 0; i < request->count; i++) {
        const struct clip_settings *clip = &request->settings[i].clip;
        wanted = MAX(wanted, clip->is_wanted ? clip->before + half : 0);
    }
    rules->extra_slots = request->previous ? request->previous->extra_slots : wanted;
    rules->most_held = MIN(wanted, rules->extra_slots + half);
    rules->history = wanted > 0 ? MIN(wanted - half, rules->most_held - (half + 1) / 2) : 0;
}

static struct clip_spec spec_for(const struct clip_settings *clip, uint32_t history,
                                 struct clip_format format)
{
    return (struct clip_spec){
        .before = MIN(clip->before, history),
        .after = clip->after,
        .quota_bytes = (uint64_t)clip->quota_mb * MIB,
        .format = format,
    };
}

/* Each may be too small for its own check to notice that the memory is running out. */
static bool check_new_clip_buffers(const struct rules_request *request, uint32_t history,
                                   struct error *err)
{
    const struct rule_settings *last = NULL;
    size_t count = 0, bytes = 0;
    for (size_t i = 0; i < request->count; i++) {
        const struct rule_settings *settings = &request->settings[i];
        if (!settings->clip.is_wanted)
            continue;
        const struct rule *predecessor = find_named(request->previous, settings->name);
        if (predecessor && predecessor->buffer)
            continue;
        struct clip_spec spec = spec_for(&settings->clip, history, request->format);
        bytes += clip_buffer_bytes(&spec);
        count++;
        last = settings;
    }
    return count < 2 || memory_check(bytes, "the clips of all the rules", err) ||
           config_blame(err, last->section, NULL);
}

static bool add_clip_buffer(struct rule *rule, uint32_t history,
                            const struct rules_request *request, struct error *err)
{
    const struct rule_settings *settings = rule->settings;
    struct clip_spec spec = spec_for(&settings->clip, history, request->format);
    snprintf(spec.rule, sizeof spec.rule, "%s", settings->name);
    rule_clip_folder(settings, spec.folder);

    if (spec.before < settings->clip.before)
        config_warn(settings->section, "clip_before",
                    "the ring has room for %u until the daemon is restarted", spec.before);
    uint64_t bytes = y4m_clip_bytes(&spec.format, settings->clip.before + 1 + spec.after);
    if (bytes > spec.quota_bytes)
        return config_fail(err, settings->section, "clip_quota_mb",
                           "one clip takes %zu MiB; raise this, or shorten the clip",
                           round_up(bytes, MIB) / MIB);

    const struct rule *predecessor = rule->predecessor;
    if (predecessor && predecessor->buffer && clip_buffer_is_for(predecessor->buffer, &spec)) {
        rule->buffer = clip_buffer_hold(predecessor->buffer);
        return true;
    }
    int failure = file_check_folder(spec.folder);
    if (failure)
        config_warn(settings->section, "clip_dir", "clips cannot be saved in %s: %s", spec.folder,
                    strerror(failure));
    return (request->only_checks ? clip_buffer_check(&spec, err)
                                 : (rule->buffer = clip_buffer_create(&spec, err)) != NULL) ||
           config_blame(err, settings->section,
                        spec.before > spec.after ? "clip_before" : "clip_after");
}

struct rules *rules_compile(const struct rules_request *request, struct error *err)
{
    struct rules *rules = memory_new(1, sizeof *rules, "the rules", err);
    if (!rules ||
        !(rules->list = memory_new(request->count, sizeof *rules->list, "the rules", err)) ||
        !(rules->states = memory_new(request->count, sizeof *rules->states, "the rules", err)))
        goto fail;

    share_ring(rules, request);
    if (!check_new_clip_buffers(request, rules->history, err))
        goto fail;
    while (rules->count < request->count) {
        const struct rule_settings *settings = &request->settings[rules->count];
        rules->states[rules->count] = (struct rule_state){settings->name, settings->when.text};
        struct rule *rule = &rules->list[rules->count++];
        *rule =
            (struct rule){settings, .predecessor = find_named(request->previous, settings->name)};
        if (!add_conditions(rule, request->program, err) ||
            (settings->clip.is_wanted && !add_clip_buffer(rule, rules->history, request, err)))
            goto fail;
    }
    return rules;

fail:
    rules_destroy(rules);
    return NULL;
}

void rules_destroy(struct rules *rules)
{
    if (!rules)
        return;
    for (size_t i = 0; rules->list && i < rules->count; i++)
        clip_buffer_release(rules->list[i].buffer);
    free(rules->list);
    free(rules->states);
    free(rules);
}

void rules_inherit_counters(struct rules *rules)
{
    for (struct rule *rule = rules->list; rule < rules->list + rules->count; rule++) {
        if (!rule->predecessor)
            continue;
        rule->counter = rule->predecessor->counter;
        if (!rule_conditions_are_same(rule->settings, rule->predecessor->settings))
            rule->counter.count = 0;
    }
}

void rules_inherit_states(struct rules *rules, const struct rules *previous)
{
    for (size_t i = 0; i < rules->count; i++) {
        if (!rules->list[i].predecessor)
            continue;
        const struct rule_state *state =
            &previous->states[rules->list[i].predecessor - previous->list];
        rules->states[i].is_raised = state->is_raised;
        rules->states[i].raises = state->raises;
    }
}

/* A null counts towards neither raising nor clearing. */
static bool counts_towards_change(const struct rule *rule, const struct program *program)
{
    if (!rule->counter.is_raised)
        return fabs(program_value(program, rule->when)) > 0;
    return rule->settings->given_clear_when ? fabs(program_value(program, rule->clear_when)) > 0
                                            : program_value(program, rule->when) == 0;
}

bool rules_evaluate(struct rules *rules, const struct program *program, bool follows_outage,
                    struct rule_change *changes)
{
    bool has_any_changed = false;
    for (size_t i = 0; i < rules->count; i++) {
        struct rule *rule = &rules->list[i];
        struct rule_counter *counter = &rule->counter;
        if (!counts_towards_change(rule, program))
            counter->count = 0;
        else
            counter->count = follows_outage ? 1 : counter->count + 1;

        changes[i].has_changed = counter->count >= rule->settings->for_frames;
        if (!changes[i].has_changed)
            continue;
        changes[i].value = program_value(program, rule->value);
        *counter = (struct rule_counter){.is_raised = !counter->is_raised};
        has_any_changed = true;
    }
    return has_any_changed;
}

struct rule_event rules_take_event(struct rules *rules, size_t index, double value,
                                   const struct record_header *record)
{
    struct rule_state *state = &rules->states[index];
    state->is_raised = !state->is_raised;
    state->raises += state->is_raised;
    bool is_integer = rules->list[index].value.is_integer && fabs(value) <= 0x1p53;
    return (struct rule_event){state->name, state->is_raised, record->seq, record->time_us,
                               value,       is_integer};
}
