/* Checks every load and store of a kernel, in the TSan build.
 *
 * There the kernels are instrumented for TSan, and the calls are then renamed to come here. TSan
 * itself could not judge them, because all of a kernel's threads are one fiber to it. So races
 * inside a launch are found here, and TSan is told afterwards
 * which memory the launch touched. */
#pragma once

#include <array>
#include <optional>
#include <unordered_map>

#include "test/cudasim/executor.h"

namespace cudasim
{

class AccessChecker
{
  public:
    /* The renamed calls come to this checker for as long as it lives. */
    explicit AccessChecker(const std::vector<Allocation> &allocations);
    ~AccessChecker();

    void begin_block();
    void check(const void *address, size_t bytes, bool is_write);
    void report_to_tsan() const;

  private:
    static const size_t LINE_BYTES = 64;
    using Line = std::array<std::optional<Actor>, LINE_BYTES>; /* Who last wrote each byte. */
    struct Range {
        const uint8_t *start;
        size_t bytes;
        bool is_write;
    };

    const std::vector<Allocation> &reachable;
    std::vector<bool> is_dirty; /* For each of them: whether this launch has written to it. */
    std::unordered_map<uintptr_t, Line> lines;
    std::vector<Range> touched;

    void check_shared(const uint8_t *address, size_t bytes, bool is_write);
    void check_global(const uint8_t *address, size_t bytes, bool is_write, size_t allocation);
};

} // namespace cudasim
