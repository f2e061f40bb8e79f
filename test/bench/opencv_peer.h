/* Ways of getting roicast's `stats` and `centroid` from OpenCV.
 *
 * Threads:   one.
 * Ownership: a method allocates when it is made or first used, and then reuses its matrices. */
#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include <opencv2/core.hpp>
#if CV_VERSION_MAJOR >= 5
#include <opencv2/geometry.hpp>
#endif
#include <opencv2/imgproc.hpp>

struct scene {
    int type; /* CV_8U or CV_16U. */
    std::vector<cv::Rect> boxes;
    cv::Mat mask; /* Of the frame. Empty where every ROI fills its box. */
    bool with_centroid;
};

/* Of one ROI, with coordinates counted from the middle of its box. */
struct sums {
    double count = 0, sum = 0, squares = 0;
    double min = std::numeric_limits<double>::infinity(), max = 0;
    double x = 0, y = 0, xx = 0, yy = 0, xy = 0;
};

/* Fills in a `sums` for each ROI of a frame. They start out empty. */
using method = std::function<void(const cv::Mat &frame, sums *out)>;

struct candidate {
    std::string name;
    std::function<method()> make;
};

/* Each adds those of its candidates that apply. `view` must outlive them. */
void add_piecewise_candidates(const scene &view, std::vector<candidate> &candidates);
void add_gathered_candidates(const scene &view, std::vector<candidate> &candidates);

inline double middle_of(int length)
{
    return (length - 1) / 2.0;
}

/* Adds moments whose origin lies at `origin`. The caller adds `part.sum` itself. */
inline void add_moments(sums &total, const sums &part, cv::Point2d origin)
{
    double x = part.x + origin.x * part.sum, y = part.y + origin.y * part.sum;
    total.x += x;
    total.y += y;
    total.xx += part.xx + origin.x * (part.x + x);
    total.yy += part.yy + origin.y * (part.y + y);
    total.xy += part.xy + origin.x * part.y + origin.y * x;
}

inline void take_moments(sums &out, const cv::Moments &m)
{
    out.sum = m.m00;
    out.x = m.m10;
    out.y = m.m01;
    out.xx = m.m20;
    out.yy = m.m02;
    out.xy = m.m11;
}

/* Starts to load the cache lines of `bytes` bytes. */
inline void prefetch(const uchar *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 64)
        __builtin_prefetch(start + at);
    __builtin_prefetch(start + bytes - 1);
}
