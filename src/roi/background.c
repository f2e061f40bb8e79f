#include "roi/background.h"

#include <math.h>

#include "config/words.h"
#include "frame/plane.h"

enum { MILLION = 1000000 };

bool background_parse(const struct config_key *key, const char *text, void *field,
                      struct error *err)
{
    struct background *background = field;
    const char *rest = text;
    *background = (struct background){0};
    if (slice_is(list_next(&rest), "border")) {
        int32_t width = 0;
        bool is_read = config_parse_wholes(&(struct config_key){.min = 1, .max = PLANE_MAX_SIDE},
                                           rest, "the border's width", &width, 1, err);
        background->border = (uint32_t)width;
        return is_read;
    }

    double level;
    if (!config_parse_real(key, text, &level, err))
        return error_add_context(err, "takes a number, or border N");
    int64_t denominator = level == floor(level) ? 1 : MILLION;
    background->level = (struct fraction){llround(level * (double)denominator), denominator};
    return true;
}
