/* The routes of the preview, the snapshot and a pixel. */
#include "base/clock.h"
#include "http/pictures.h"
#include "http/routes.h"

enum { MOST_MEAN_FRAMES = 10000 };

void get_preview(const struct call *call)
{
    double hz = 10;
    struct contrast contrast = {0};
    const struct query *query = call->query;
    if (!query_real(query, "hz", 0.01, 30, &hz) ||
        !query_whole(query, "low", 0, UINT16_MAX, &contrast.low) ||
        !query_whole(query, "high", 1, UINT16_MAX, &contrast.high))
        return;
    if (query_text(query, "low") ? contrast.low >= contrast.high : contrast.high > 0)
        exchange_refuse(call->exchange, HTTP_BADREQUEST,
                        "give both low and high, with low the smaller, or neither");
    else
        pictures_admit(call, (struct picture_request){.wish = WISH_PREVIEW,
                                                      .period_ns = (int64_t)(NS_PER_S / hz),
                                                      .contrast = contrast});
}

void get_snapshot(const struct call *call)
{
    uint32_t frames = 0;
    if (!query_whole(call->query, "frames", 1, MOST_MEAN_FRAMES, &frames))
        return;
    /* Twice for each frame, so that a slow camera loses none to a wavering clock. */
    double fps = call->hello && call->hello->fps > 0 ? call->hello->fps : 100;
    int64_t period_ns = MAX((int64_t)(NS_PER_S / 2 / fps), 2 * NS_PER_MS);
    pictures_admit(call, (struct picture_request){.wish = frames > 0 ? WISH_MEAN : WISH_SNAPSHOT,
                                                  .period_ns = period_ns,
                                                  .frames = frames});
}

void get_pixel(const struct call *call)
{
    struct picture_request request = {.wish = WISH_PIXEL, .period_ns = 1};
    bool has_frames = call->hello && call->hello->format;
    if (!query_text(call->query, "x") || !query_text(call->query, "y"))
        exchange_refuse(call->exchange, HTTP_BADREQUEST, "give x and y, as in ?x=10&y=20");
    else if (query_whole(call->query, "x", 0, has_frames ? call->hello->width - 1 : UINT16_MAX,
                         &request.x) &&
             query_whole(call->query, "y", 0, has_frames ? call->hello->height - 1 : UINT16_MAX,
                         &request.y))
        pictures_admit(call, request);
}
