#include "test/fuzz/jobs.h"

#include <string.h>

#include "base/log.h"
#include "test/fuzz/fuzz.h"

enum { WIDTH = 64, HEIGHT = 48 };

static void write_picture(const char *name, unsigned step)
{
    static const char header[] = "P5 64 48 255\n";
    uint8_t bytes[sizeof header - 1 + (size_t)WIDTH * HEIGHT];
    memcpy(bytes, header, sizeof header - 1);
    for (size_t i = sizeof header - 1; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i / 24 % 4 * step);
    fuzz_write_file(name, bytes, sizeof bytes);
}

void jobs_prepare_folder(void)
{
    log_set_level(LOG_LEVEL_ERROR);
    write_picture("labels.pgm", 1);
    write_picture("label-masks.pgm", 2);
    write_picture("flat.pgm", 80);
    fuzz_write_file("frames.raw", (uint8_t[4096]){0}, 4096);
}

bool jobs_load(const struct settings_input *input, struct settings *settings, struct error *err)
{
    static const struct settings first = {.edits_path = "edits.ini"};
    return settings_load(input, &first, settings, err);
}

bool jobs_check(const struct settings *settings, struct error *err)
{
    const struct source_type *type = source_type_at(settings->source.type);
    struct source_info info = {0};
    if (!type->is_camera && !type->inspect(&settings->source, &info, err))
        return false;

    struct settings small = *settings;
    for (small.source.type = 0; source_type_at(small.source.type) != &source_synthetic;)
        small.source.type++;
    small.source.format = format_named(info.plane.sample_bytes == 1 ? "GREY" : "Y16");
    small.source.size = info.format && MAX(info.plane.width, info.plane.height) <= WIDTH
                            ? (struct config_size){info.plane.width, info.plane.height}
                            : (struct config_size){WIDTH, HEIGHT};
    return job_check(&small, settings, true, err);
}
