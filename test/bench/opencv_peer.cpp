/* The C side of opencv_peer.py: plain OpenCV, the list of tuned candidates, and their fields. */
#include "test/bench/opencv_peer.h"

#include <cmath>
#include <cstdint>
#include <cstdio>

/* Mirrored by `Setup` in opencv_peer.py. */
struct setup {
    uint8_t *frames, *mask;
    const int32_t (*boxes)[4];
    uint64_t slot_bytes, stride, width, height, sample_bytes, roi_count, with_centroid;
};

/* Mirrored by FIELDS in opencv_peer.py. */
struct fields {
    double count, sum, mean, stddev, min, max;
    double weight, x, y, sigma_x, sigma_y, cov_xy, angle_deg;
};

struct peer {
    setup pool;
    scene view;
    std::vector<candidate> candidates;
    std::vector<method> methods; /* Empty until first used. */
    std::vector<sums> totals;
};

/* What a user would write. `moments` takes no mask, so it gets a copy with zeros outside. */
static method make_plain(const scene &view)
{
    std::vector<int> counts;
    counts.reserve(view.boxes.size());
    for (const cv::Rect &box : view.boxes)
        counts.push_back(view.mask.empty() ? box.area() : cv::countNonZero(view.mask(box)));

    return [&view, counts](const cv::Mat &frame, sums *out) {
        for (size_t i = 0; i < counts.size(); i++) {
            const cv::Rect &box = view.boxes[i];
            cv::Mat pixels = frame(box), mask = view.mask.empty() ? cv::Mat() : view.mask(box);
            cv::Scalar mean, stddev;
            cv::meanStdDev(pixels, mean, stddev, mask);
            cv::minMaxLoc(pixels, &out[i].min, &out[i].max, nullptr, nullptr, mask);
            out[i].count = counts[i];
            out[i].sum = std::round(mean[0] * counts[i]);
            out[i].squares = (stddev[0] * stddev[0] + mean[0] * mean[0]) * counts[i];
            if (!view.with_centroid)
                continue;

            cv::Mat masked;
            if (!mask.empty())
                pixels.copyTo(masked, mask);
            sums part;
            take_moments(part, cv::moments(mask.empty() ? pixels : masked));
            add_moments(out[i], part, {-middle_of(box.width), -middle_of(box.height)});
        }
    };
}

static void derive(const sums &total, const cv::Rect &box, bool with_centroid, fields &out)
{
    out.count = total.count;
    out.sum = total.sum;
    out.mean = total.sum / total.count;
    out.stddev = std::sqrt(total.squares / total.count - out.mean * out.mean);
    out.min = total.min;
    out.max = total.max;
    if (!with_centroid)
        return;

    double scale = 1 / total.sum, x = total.x * scale, y = total.y * scale;
    double xx = total.xx * scale - x * x, yy = total.yy * scale - y * y;
    out.weight = total.sum;
    out.x = box.x + middle_of(box.width) + x;
    out.y = box.y + middle_of(box.height) + y;
    out.sigma_x = std::sqrt(xx);
    out.sigma_y = std::sqrt(yy);
    out.cov_xy = total.xy * scale - x * y;
    out.angle_deg = std::atan2(2 * out.cov_xy, xx - yy) * (90 / CV_PI);
}

extern "C" const char *peer_version()
{
    return CV_VERSION;
}

/* The frames and the mask must outlive the peer. The mask is NULL for rects. */
extern "C" peer *peer_open(const setup *pool)
{
    cv::setNumThreads(1);
    auto *self = new peer{*pool};
    scene &view = self->view;
    view.type = pool->sample_bytes == 1 ? CV_8U : CV_16U;
    view.with_centroid = pool->with_centroid;
    if (pool->mask)
        view.mask = cv::Mat(int(pool->height), int(pool->width), CV_8U, pool->mask);
    for (size_t i = 0; i < pool->roi_count; i++) {
        const int32_t *box = pool->boxes[i];
        view.boxes.emplace_back(box[0], box[1], box[2], box[3]);
    }

    self->candidates.push_back({"plain", [&view] { return make_plain(view); }});
    add_piecewise_candidates(view, self->candidates);
    add_gathered_candidates(view, self->candidates);
    self->methods.resize(self->candidates.size());
    return self;
}

extern "C" void peer_close(peer *self)
{
    delete self;
}

/* NULL past the last. */
extern "C" const char *peer_name(const peer *self, size_t index)
{
    return index < self->candidates.size() ? self->candidates[index].name.c_str() : nullptr;
}

/* From pixels to finished fields. `out` is left with those of the last frame. */
extern "C" bool peer_measure(peer *self, size_t index, const uint32_t *slots, size_t count,
                             fields *out)
{
    const setup &pool = self->pool;
    const scene &view = self->view;
    try {
        method &measure = self->methods[index];
        if (!measure)
            measure = self->candidates[index].make();
        for (size_t i = 0; i < count; i++) {
            cv::Mat frame(int(pool.height), int(pool.width), view.type,
                          pool.frames + slots[i] * pool.slot_bytes, pool.stride);
            self->totals.assign(pool.roi_count, sums());
            measure(frame, self->totals.data());
            for (size_t roi = 0; roi < pool.roi_count; roi++)
                derive(self->totals[roi], view.boxes[roi], view.with_centroid, out[roi]);
        }
    } catch (const cv::Exception &error) {
        std::fprintf(stderr, "%s: %s", peer_name(self, index), error.what());
        return false;
    }
    return true;
}
