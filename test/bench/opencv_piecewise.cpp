/* Tuned OpenCV, one ROI at a time. A candidate is one choice each of how to cut an ROI into pieces
 * that stay in a cache, how to fetch a piece, and which calls give its stats and its moments. */
#include <algorithm>
#include <cmath>
#include <cstring>

#include "test/bench/opencv_peer.h"

namespace
{

enum class fetch { view, copy, rows, streams };
enum class stats { mean_stddev, norm, dot };
enum class moments { none, moments, dots, reduce, gemm_rows, gemm_columns };

template <typename type>
struct named {
    type value;
    const char *name;
};

constexpr int UNCUT = 1 << 14;
constexpr int PREFETCH_BYTES = 2048;
constexpr int STREAMS = 4;

struct recipe {
    cv::Size cut;
    fetch fetching;
    stats summing;
    moments weighing;
};

/* What all pieces of one size and shape share, so that it stays in the cache. */
struct kit {
    cv::Size size;
    cv::Mat mask, inside, outside; /* Empty for a rect. The last two have the pixels' type. */
    std::vector<cv::Range> spans;  /* One for each row: the shapes are convex. */
    std::vector<int> before;       /* The pixels of the earlier spans. */
    std::vector<int> row_order;
    int count;
    cv::Mat copy, packed, raised, floats, product, column_sums, row_sums;
    cv::Mat x, y, xx, yy, xy, xy_high; /* A weight for each pixel, from the corner. */
    cv::Mat x_powers, y_powers;        /* 1, t and t^2 for each column and row, from the middle. */
};

struct piece {
    size_t roi;
    cv::Rect rect;
    cv::Point2d corner; /* From the middle of the ROI's box. */
    std::shared_ptr<kit> tools;
};

cv::Mat powers_for(int length)
{
    cv::Mat_<float> powers(length, 3);
    for (int i = 0; i < length; i++) {
        for (int power = 0; power < 3; power++)
            powers(i, power) = float(std::pow(i - middle_of(length), power));
    }
    return std::move(powers);
}

/* Of 16 bits, since OpenCV's dot product of those is exact. Its operands must be of one type. */
void make_weights(kit &k, int type)
{
    k.x.create(k.size, CV_16U);
    k.y.create(k.size, CV_16U);
    for (int x = 0; x < k.size.width; x++)
        k.x.col(x) = x;
    for (int y = 0; y < k.size.height; y++)
        k.y.row(y) = y;
    k.xx = k.x.mul(k.x);
    k.yy = k.y.mul(k.y);
    k.xy = k.x.mul(k.y);
    if (type == CV_8U) {
        cv::Mat(k.xy & 0xff00).convertTo(k.xy_high, CV_8U, 1.0 / 256);
        cv::Mat(k.xy & 0x00ff).convertTo(k.xy, CV_8U);
    }
}

std::shared_ptr<kit> make_kit(cv::Size size, const cv::Mat &mask, int type, const recipe &how)
{
    auto k = std::make_shared<kit>();
    k->size = size;
    k->count = mask.empty() ? size.area() : cv::countNonZero(mask);
    k->copy = cv::Mat::zeros(size, type);
    k->spans.assign(size_t(size.height), {0, size.width});
    k->x_powers = powers_for(size.width);
    k->y_powers = powers_for(size.height);
    /* Rows from several parts of the piece in turn keep more hardware prefetchers busy. */
    int apart = how.fetching == fetch::streams ? (size.height + STREAMS - 1) / STREAMS : 1;
    for (int first = 0; first < apart; first++) {
        for (int y = first; y < size.height; y += apart)
            k->row_order.push_back(y);
    }
    if (how.weighing == moments::dots || how.weighing == moments::reduce)
        make_weights(*k, type);
    if (mask.empty())
        return k;

    k->mask = mask.clone();
    mask.convertTo(k->inside, type, 257);
    k->outside = ~k->inside;
    k->packed.create(1, k->count, type);
    for (int y = 0, before = 0; y < size.height; y++) {
        const uchar *row = mask.ptr(y);
        int start = int(std::find(row, row + size.width, 255) - row);
        k->spans[size_t(y)] = {start, start + cv::countNonZero(mask.row(y))};
        k->before.push_back(before);
        before += k->spans[size_t(y)].size();
    }
    return k;
}

std::vector<piece> cut_up(const scene &view, const recipe &how)
{
    std::vector<piece> pieces;
    std::vector<std::shared_ptr<kit>> kits;
    auto kit_for = [&](const cv::Rect &rect) {
        cv::Mat mask = view.mask.empty() ? cv::Mat() : view.mask(rect);
        for (const auto &k : kits) {
            if (k->size == rect.size() && (mask.empty() || cv::norm(mask, k->mask) == 0))
                return k;
        }
        return kits.emplace_back(make_kit(rect.size(), mask, view.type, how));
    };
    for (size_t roi = 0; roi < view.boxes.size(); roi++) {
        const cv::Rect &box = view.boxes[roi];
        for (int y = 0; y < box.height; y += how.cut.height) {
            for (int x = 0; x < box.width; x += how.cut.width) {
                cv::Rect rect = cv::Rect(box.tl() + cv::Point(x, y), how.cut) & box;
                cv::Point2d corner(x - middle_of(box.width), y - middle_of(box.height));
                pieces.push_back({roi, rect, corner, kit_for(rect)});
            }
        }
    }
    return pieces;
}

/* A shape's pixels also go end to end into `packed`, where the stats need no mask. */
void copy_rows(const cv::Mat &source, kit &k, bool needs_box)
{
    size_t sample = source.elemSize(), row_bytes = size_t(source.cols) * sample;
    size_t ahead = PREFETCH_BYTES / row_bytes + 1, rows = k.row_order.size();
    for (size_t i = 0; i < std::min(ahead, rows); i++)
        prefetch(source.ptr(k.row_order[i]), row_bytes);
    for (size_t i = 0; i < rows; i++) {
        if (i + ahead < rows)
            prefetch(source.ptr(k.row_order[i + ahead]), row_bytes);
        int y = k.row_order[i];
        const cv::Range &span = k.spans[size_t(y)];
        size_t start = size_t(span.start) * sample, bytes = size_t(span.size()) * sample;
        if (needs_box || k.mask.empty())
            std::memcpy(k.copy.ptr(y) + start, source.ptr(y) + start, bytes);
        if (!k.mask.empty())
            std::memcpy(k.packed.ptr(0, k.before[size_t(y)]), source.ptr(y) + start, bytes);
    }
}

/* From `length` triples, each the sums of one line of pixels weighted by 1, t and t^2. */
void sum_lines(const float *lines, int length, size_t line_step, size_t power_step, sums &out)
{
    out.sum = 0;
    for (int i = 0; i < length; i++, lines += line_step) {
        double at = i - middle_of(length), sum = lines[0], first = lines[power_step];
        out.sum += sum;
        out.x += first;
        out.xx += lines[2 * power_step];
        out.y += at * sum;
        out.yy += at * at * sum;
        out.xy += at * first;
    }
}

void sum_profile(const cv::Mat &profile, double &sum, double &first, double &second)
{
    const auto *values = profile.ptr<float>();
    sum = 0;
    for (size_t i = 0; i < profile.total(); i++) {
        double value = values[i], at = double(i);
        sum += value;
        first += at * value;
        second += at * at * value;
    }
}

/* Fills in the moments and `sum`, and returns where their origin lies in the piece. */
cv::Point2d weigh(const cv::Mat &pixels, kit &k, moments weighing, sums &out)
{
    switch (weighing) {
    case moments::none:
        return {};
    case moments::moments:
        take_moments(out, cv::moments(pixels));
        return {};
    case moments::dots:
        out.sum = cv::sum(pixels)[0];
        out.x = pixels.dot(k.x);
        out.y = pixels.dot(k.y);
        out.xx = pixels.dot(k.xx);
        out.yy = pixels.dot(k.yy);
        out.xy = pixels.dot(k.xy);
        return {};
    case moments::reduce:
        cv::reduce(pixels, k.column_sums, 0, cv::REDUCE_SUM, CV_32F);
        cv::reduce(pixels, k.row_sums, 1, cv::REDUCE_SUM, CV_32F);
        sum_profile(k.column_sums, out.sum, out.x, out.xx);
        sum_profile(k.row_sums, out.sum, out.y, out.yy);
        out.xy = pixels.dot(k.xy) + (k.xy_high.empty() ? 0 : 256 * pixels.dot(k.xy_high));
        return {};
    case moments::gemm_rows:
        pixels.convertTo(k.floats, CV_32F);
        cv::gemm(k.floats, k.x_powers, 1, cv::noArray(), 0, k.product);
        sum_lines(k.product.ptr<float>(), pixels.rows, 3, 1, out);
        break;
    case moments::gemm_columns:
        pixels.convertTo(k.floats, CV_32F);
        cv::gemm(k.y_powers, k.floats, 1, cv::noArray(), 0, k.product, cv::GEMM_1_T);
        sum_lines(k.product.ptr<float>(), pixels.cols, 1, size_t(pixels.cols), out);
        std::swap(out.x, out.y);
        std::swap(out.xx, out.yy);
        break;
    }
    return {middle_of(pixels.cols), middle_of(pixels.rows)};
}

/* Zeros in place of the pixels outside a shape change none of the sums. */
void add_up(const cv::Mat &pixels, const recipe &how, sums &out)
{
    if (how.summing == stats::mean_stddev) {
        cv::Scalar mean, stddev;
        cv::meanStdDev(pixels, mean, stddev);
        out.sum = std::round(mean[0] * double(pixels.total()));
        out.squares = (stddev[0] * stddev[0] + mean[0] * mean[0]) * double(pixels.total());
        return;
    }
    if (how.weighing == moments::none)
        out.sum = cv::sum(pixels)[0];
    out.squares = how.summing == stats::dot ? pixels.dot(pixels) : cv::norm(pixels, cv::NORM_L2SQR);
}

void measure(const cv::Mat &source, const piece &where, const recipe &how, sums &total)
{
    kit &k = *where.tools;
    sums part;
    const cv::Mat &box = how.fetching == fetch::view ? source : k.copy;
    const cv::Mat &values = how.fetching != fetch::copy && !k.mask.empty() ? k.packed : box;
    if (how.fetching == fetch::copy && !k.mask.empty()) {
        cv::bitwise_and(source, k.inside, k.copy);
        cv::bitwise_or(k.copy, k.outside, k.raised);
        cv::minMaxIdx(k.raised, &part.min);
        cv::minMaxIdx(k.copy, nullptr, &part.max);
    } else {
        if (how.fetching == fetch::copy)
            source.copyTo(k.copy);
        else if (how.fetching != fetch::view)
            copy_rows(source, k, how.weighing != moments::none);
        cv::minMaxIdx(values, &part.min, &part.max);
    }
    add_up(values, how, part);
    cv::Point2d origin = weigh(box, k, how.weighing, part);

    total.count += k.count;
    total.sum += part.sum;
    total.squares += part.squares;
    total.min = std::min(total.min, part.min);
    total.max = std::max(total.max, part.max);
    add_moments(total, part, where.corner + origin);
}

bool applies(const scene &view, const recipe &how)
{
    cv::Size box = view.boxes[0].size();
    cv::Size size(std::min(box.width, how.cut.width), std::min(box.height, how.cut.height));
    if (how.weighing == moments::dots &&
        (view.type != CV_16U || std::max(size.width, size.height) > 256))
        return false;
    if (how.weighing == moments::reduce && size.area() > 1 << 16)
        return false;
    return view.with_centroid == (how.weighing != moments::none) &&
           (view.mask.empty() || how.fetching != fetch::view) &&
           (how.cut.width == UNCUT || how.cut.width < box.width) &&
           (how.cut.height == UNCUT || how.cut.height < box.height);
}

method make(const scene &view, const recipe &how)
{
    return [how, pieces = cut_up(view, how)](const cv::Mat &frame, sums *out) {
        for (const piece &where : pieces)
            measure(frame(where.rect), where, how, out[where.roi]);
    };
}

} // namespace

void add_piecewise_candidates(const scene &view, std::vector<candidate> &candidates)
{
    /* gemm hands a matrix to the BLAS only from 100 rows. */
    const named<cv::Size> cuts[] = {{{UNCUT, UNCUT}, ""},
                                    {{UNCUT, 32}, " of 32 rows"},
                                    {{UNCUT, 128}, " of 128 rows"},
                                    {{384, 108}, " of 384x108"}};
    const named<fetch> fetches[] = {{fetch::view, "views"},
                                    {fetch::copy, view.mask.empty() ? "copies" : "masked copies"},
                                    {fetch::rows, "prefetched copies"},
                                    {fetch::streams, "interleaved copies"}};
    const named<stats> summings[] = {
        {stats::mean_stddev, ", meanStdDev"}, {stats::norm, ", norm"}, {stats::dot, ", dot"}};
    const named<moments> weighings[] = {{moments::none, ""},
                                        {moments::moments, ", moments"},
                                        {moments::dots, ", five dots"},
                                        {moments::reduce, ", reduce"},
                                        {moments::gemm_rows, ", gemm by rows"},
                                        {moments::gemm_columns, ", gemm by columns"}};
    for (const auto &cut : cuts) {
        for (const auto &fetching : fetches) {
            for (const auto &summing : summings) {
                for (const auto &weighing : weighings) {
                    recipe how = {cut.value, fetching.value, summing.value, weighing.value};
                    if (applies(view, how))
                        candidates.push_back(
                            {std::string(fetching.name) + cut.name + summing.name + weighing.name,
                             [&view, how] { return make(view, how); }});
                }
            }
        }
    }
}
