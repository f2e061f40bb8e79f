/* Tuned OpenCV for many rects of one size. One row of each goes side by side into a long vector,
 * so that a call serves them all, and the totals of their columns are folded at the end. */
#include <algorithm>
#include <cstring>

#include "test/bench/opencv_peer.h"

namespace
{

/* Single precision holds the sum of this many 16-bit pixels exactly. */
constexpr int MOST_ROWS = 256;

/* One element for each column of each ROI. The weights count from the middle row. */
struct columns {
    cv::Mat row, floats, min, max, sum, squares, y, yy;
};

/* A copy of a fixed size is inlined, which matters for rows of a few pixels. */
void copy_row(uchar *to, const uchar *from, size_t bytes)
{
    if (bytes >= 16 && bytes <= 32) {
        std::memcpy(to, from, 16);
        std::memcpy(to + bytes - 16, from + bytes - 16, 16);
    } else {
        std::memcpy(to, from, bytes);
    }
}

void gather_row(const cv::Mat &frame, const cv::Rect *boxes, int count, int y, cv::Mat &row)
{
    size_t sample = frame.elemSize(), bytes = size_t(boxes->width) * sample, step = frame.step;
    const uchar *pixels = frame.ptr(y);
    uchar *to = row.data;
    for (const cv::Rect *box = boxes; box < boxes + count; box++, to += bytes) {
        const uchar *from = pixels + size_t(box->y) * step + size_t(box->x) * sample;
        if (y + 1 < box->height)
            prefetch(from + step, bytes);
        copy_row(to, from, bytes);
    }
}

void add_row(columns &c, bool is_first, double y, bool with_centroid)
{
    if (is_first) {
        c.row.copyTo(c.min);
        c.row.copyTo(c.max);
        c.row.convertTo(c.sum, CV_32F);
        cv::multiply(c.sum, c.sum, c.squares);
        if (with_centroid) {
            c.sum.convertTo(c.y, CV_32F, y);
            c.sum.convertTo(c.yy, CV_32F, y * y);
        }
        return;
    }
    cv::min(c.min, c.row, c.min);
    cv::max(c.max, c.row, c.max);
    c.row.convertTo(c.floats, CV_32F);
    cv::accumulate(c.floats, c.sum);
    cv::accumulateSquare(c.floats, c.squares);
    if (with_centroid) {
        cv::scaleAdd(c.floats, y, c.y, c.y);
        cv::scaleAdd(c.floats, y * y, c.yy, c.yy);
    }
}

/* A plain loop: what is left is one row of each ROI, and calls would cost more. */
template <bool with_centroid>
void fold(const columns &c, cv::Size size, int roi, sums &out)
{
    int first = roi * size.width;
    const ushort *min = c.min.ptr<ushort>() + first, *max = c.max.ptr<ushort>() + first;
    sums total;
    total.count = size.area();
    ushort least = 65535, most = 0;
    for (int i = 0; i < size.width; i++) {
        least = std::min(least, min[i]);
        most = std::max(most, max[i]);
    }
    for (int i = 0; i < size.width; i++) {
        double sum = c.sum.ptr<float>()[first + i];
        total.sum += sum;
        total.squares += c.squares.ptr<float>()[first + i];
        if (with_centroid) {
            double x = i - middle_of(size.width), y = c.y.ptr<float>()[first + i];
            total.x += x * sum;
            total.xx += x * x * sum;
            total.y += y;
            total.xy += x * y;
            total.yy += c.yy.ptr<float>()[first + i];
        }
    }
    total.min = least;
    total.max = most;
    out = total;
}

method make(const scene &view, int together)
{
    auto c = std::make_shared<columns>();
    return [&view, together, c](const cv::Mat &frame, sums *out) {
        cv::Size size = view.boxes[0].size();
        int roi_count = int(view.boxes.size());
        for (int first = 0; first < roi_count; first += together) {
            int count = std::min(together, roi_count - first);
            c->row.create(1, count * size.width, view.type);
            for (int y = 0; y < size.height; y++) {
                gather_row(frame, view.boxes.data() + first, count, y, c->row);
                add_row(*c, y == 0, y - middle_of(size.height), view.with_centroid);
            }
            for (int i = 0; i < count; i++)
                (view.with_centroid ? fold<true> : fold<false>)(*c, size, i, out[first + i]);
        }
    };
}

} // namespace

void add_gathered_candidates(const scene &view, std::vector<candidate> &candidates)
{
    cv::Size size = view.boxes[0].size();
    auto differs = [size](const cv::Rect &box) { return box.size() != size; };
    if (view.type != CV_16U || !view.mask.empty() || size.height > MOST_ROWS ||
        std::any_of(view.boxes.begin(), view.boxes.end(), differs))
        return;

    for (int together = 1; together <= int(view.boxes.size()); together *= 2) {
        if (together * size.width >= 900)
            candidates.push_back({std::to_string(together) + " ROIs side by side, accumulate",
                                  [&view, together] { return make(view, together); }});
    }
}
