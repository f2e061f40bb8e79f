/* Whether a reload can keep the plan that is running. */
#include "roi/plan.h"

static bool are_equal(const void *first, const void *second, size_t bytes)
{
    return first && second ? memcmp(first, second, bytes) == 0 : first == second;
}

static bool are_same_tasks(const struct task_list *first, const struct task_list *second)
{
    bool is_same = first->count == second->count;
    for (size_t i = 0; is_same && i < first->count; i++) {
        const struct plan_task *a = &first->tasks[i], *b = &second->tasks[i];
        is_same = a->type->code == b->type->code && a->type->timer == b->type->timer &&
                  a->instance->result_bytes == b->instance->result_bytes &&
                  are_equal(&a->box, &b->box, sizeof a->box) &&
                  are_equal(a->instance->mask, b->instance->mask, box_area(a->box));
    }
    return is_same;
}

bool plan_reads_the_same(const struct plan *first, const struct plan *second)
{
    size_t map_bytes = first->correction.plane.bytes;
    bool is_same = first->roi_count == second->roi_count &&
                   first->pass_count == second->pass_count &&
                   are_equal(first->correction.dark, second->correction.dark, map_bytes) &&
                   are_equal(first->correction.gain, second->correction.gain, 2 * map_bytes) &&
                   are_same_tasks(&first->host_tasks, &second->host_tasks) &&
                   are_same_tasks(&first->gpu_tasks, &second->gpu_tasks);
    for (size_t i = 0; is_same && i < first->roi_count; i++) {
        const struct plan_roi *a = &first->rois[i], *b = &second->rois[i];
        is_same = a->label == b->label && a->pixel_count == b->pixel_count &&
                  strcmp(a->section->settings->name, b->section->settings->name) == 0;
    }
    for (size_t i = 0; is_same && i < first->pass_count; i++) {
        const struct tile_set *a = &first->passes[i].set, *b = &second->passes[i].set;
        is_same = a->span_count == b->span_count &&
                  are_equal(a->spans, b->spans, a->span_count * sizeof *a->spans);
    }
    return is_same;
}
