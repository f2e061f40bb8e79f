/* Checks every load and store of a kernel, in the TSan build.
 *
 * There the kernels are instrumented for TSan, and the calls are then renamed to come here. TSan
 * itself could not judge them, because all of a kernel's threads are one fiber to it. So races
 * inside a launch are found here, and TSan is told afterwards
 * which memory the launch touched. */
#pragma once

#include <array>
#include <optional>
#include <set>
#include <unordered_map>

#include "test/cudasim/executor.h"

namespace cudasim
{

class AccessChecker
{
  public:
    /* The renamed calls come to this checker for as long as it lives. */
    explicit AccessChecker(const Launch &launch);
    ~AccessChecker();

    void begin_block();
    void check(const void *address, size_t bytes, bool is_write);
    void report_to_tsan() const;
    uint64_t count_reading_warps() const;

    /* Atomics need no order among themselves, but in shared memory they do with other accesses. */
    static void note_atomic(const uint32_t *address);

  private:
    static const size_t LINE_BYTES = 64;
    using Line = std::array<std::optional<Actor>, LINE_BYTES>; /* Who last wrote each byte. */
    struct Range {
        const uint8_t *start;
        size_t bytes;
        bool is_write;
    };

    const std::vector<Allocation> &reachable;
    const Allocation *frames = nullptr;
    bool only_counts_reads;
    std::set<std::pair<uint32_t, uint32_t>> reading_warps; /* Each is a block and a warp in it. */
    std::vector<bool> is_dirty; /* For each of them: whether this launch has written to it. */
    std::unordered_map<uintptr_t, Line> lines;
    std::vector<Range> touched;

    void check_shared(const uint8_t *address, size_t bytes, bool is_write);
    void check_global(const uint8_t *address, size_t bytes, bool is_write, size_t allocation);
};

} // namespace cudasim
