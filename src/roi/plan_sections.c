#include "roi/plan_sections.h"

#include <assert.h>

#include "base/memory.h"
#include "roi/threshold/threshold.h"

static struct plan_pass *find_or_add_pass(struct plan *plan, const struct pass *type,
                                          enum channel channel)
{
    size_t i = 0;
    while (i < plan->pass_count &&
           (plan->passes[i].type != type || plan->passes[i].channel != channel))
        i++;
    assert(i < PLAN_MAX_PASSES);
    plan->pass_count = MAX(plan->pass_count, i + 1);
    plan->passes[i].type = type;
    plan->passes[i].channel = channel;
    return &plan->passes[i];
}

static bool is_needed(const struct pass_use *use, const struct background *background)
{
    return use->pass && (!use->is_for_background || background_is_given(background)) &&
           (!use->pass->reads_border || background->border > 0);
}

static enum colour_model model_of(const struct plan_request *request)
{
    return request->colour_format ? request->colour_format->model : MODEL_GRAY;
}

static bool choose_channel(struct plan *plan, const struct plan_request *request,
                           struct plan_section *section, struct error *err)
{
    const struct roi_settings *settings = section->settings;
    if (settings->channel == CHANNEL_LUMA || plan->mosaic)
        return true;
    if (model_of(request) == MODEL_GRAY)
        return config_fail(
            err, settings->section, "channel",
            "the frames are gray, so they have no %s; remove the key, or choose a "
            "colour source.format. Clips and recordings keep only the luma of RGB and YUV frames",
            channel_names[settings->channel]);
    if (request->correction.dark)
        return config_fail(
            err, settings->section, "channel",
            "[correction]'s dark, flat and pedestal apply only to the luma; remove those, "
            "and give this ROI a background");
    section->channel = settings->channel;
    plan->reads_colour = true;
    return true;
}

/* The colours of YUV are converted to the full range. */
static uint32_t find_saturation(const struct plan_request *request, enum channel channel)
{
    struct colorimetry colorimetry = request->colorimetry;
    if (channel != CHANNEL_LUMA && model_of(request) == MODEL_YUV)
        return (1U << colorimetry.bits) - 1;
    return colorimetry.range == RANGE_LIMITED
               ? MIN(video_level(colorimetry, VIDEO_WHITE), request->full_scale)
               : request->full_scale;
}

static bool add_section(struct plan *plan, const struct plan_request *request, struct error *err)
{
    size_t index = plan->section_count++;
    struct plan_section *section = &plan->sections[index];
    struct roi_settings *settings = section->settings = &plan->settings[index];
    if (!roi_settings_copy(&request->rois[index], settings, err) ||
        !choose_channel(plan, request, section, err))
        return false;
    settings->full_scale = request->full_scale;
    settings->saturation = find_saturation(request, section->channel);
    if (settings->range.high == 0)
        settings->range.high = request->full_scale;
    struct threshold threshold = settings->threshold;
    if (!threshold.is_share && threshold.value > request->full_scale && settings->section &&
        !request->correction.dark)
        config_warn(settings->section, "threshold",
                    "is above the full scale of %u, so no pixel reaches it", request->full_scale);

    for (size_t i = 0; i < settings->measurement_count; i++) {
        struct measurement *measurement = &settings->measurements[i];
        for (size_t j = 0; j < MEASURE_MAX_PASSES; j++) {
            const struct pass_use *use = &measurement->type->passes[j];
            if (!is_needed(use, &settings->background))
                continue;
            if (use->pass->reads_neighbours && settings->channel != section->channel)
                return config_fail(err, settings->section, "channel",
                                   "%s compares neighbouring pixels, which in a Bayer frame have "
                                   "other colours; measure it in an ROI without a channel",
                                   measurement->type->name);
            measurement->passes[j] = find_or_add_pass(plan, use->pass, section->channel);
            section->reads_border |= use->pass->reads_border;
            section->finds_threshold |= use->takes_threshold && threshold.is_share;
        }
    }
    return true;
}

bool plan_add_sections(struct plan *plan, const struct plan_request *request, struct error *err)
{
    plan->mosaic = model_of(request) == MODEL_BAYER ? request->colour_format->order : NULL;
    find_or_add_pass(plan, &correction_pass, CHANNEL_LUMA);
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
        find_or_add_pass(plan, &levels_pass, channel);
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++)
        find_or_add_pass(plan, &threshold_pass, channel);

    bool is_added =
        (plan->sections =
             memory_new(request->roi_count, sizeof *plan->sections, "the ROIs", err)) &&
        (plan->settings = memory_new(request->roi_count, sizeof *plan->settings, "the ROIs", err));
    while (is_added && plan->section_count < request->roi_count)
        is_added = add_section(plan, request, err);
    return is_added;
}
