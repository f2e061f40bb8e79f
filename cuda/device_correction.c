#include "cuda/device_correction.h"

#include <string.h>

bool device_correction_load(struct device_correction *loaded, const struct plan *plan,
                            uint32_t max_batch, const struct device *device, struct error *err)
{
    const struct correction *correction = &plan->correction;
    if (!correction->dark)
        return true;

    /* In frames' worth: the dark map, twice as much of gains, and the slots. Those go up as zeros,
     * since kernels load whole chunks before they mask them. */
    const char *action = "load the correction";
    size_t frame_bytes = correction->plane.bytes, bytes = (3 + max_batch + 1) * frame_bytes;
    struct pinned staged = {0};
    bool is_loaded = device_allocate(&loaded->memory, bytes, action, err) &&
                     pinned_allocate(&staged, bytes, action, err);
    if (is_loaded) {
        loaded->maps = correction_maps(correction);
        loaded->maps.dark = (const uint16_t *)loaded->memory;
        loaded->maps.gain = (const uint32_t *)(loaded->memory + frame_bytes);
        loaded->frames = loaded->memory + 3 * frame_bytes;
        loaded->slot_count = max_batch + 1;

        memcpy(staged.host, correction->dark, frame_bytes);
        memcpy(staged.host + frame_bytes, correction->gain, 2 * frame_bytes);
        memset(staged.host + 3 * frame_bytes, 0, loaded->slot_count * frame_bytes);
        is_loaded = device_upload(device, loaded->memory, staged.host, bytes, action, err);
    }
    pinned_free(&staged);
    return is_loaded;
}

void device_correction_free(struct device_correction *loaded)
{
    device_free(loaded->memory);
}
