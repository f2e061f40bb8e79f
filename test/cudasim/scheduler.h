/* Streams, and the virtual clock on which their work runs.
 *
 * Work is only queued by the call that asks for it. A thread of the scheduler's starts each piece
 * when its stream, its event and its engine allow, and gives it its effect when its time is up.
 *
 * Threads: every member needs `mutex`, which is let go while work takes effect. */
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "test/cudasim/cudasim.h"

namespace cudasim
{

/* One recording of an event. A wait keeps the recording that it found. */
struct Recording {
    bool is_complete = false;
    int64_t time_ns = 0;
};

enum class Fate { FINISHES, FAULTS, HANGS };

struct Work {
    cudasim_work kind = CUDASIM_RECORD;
    std::function<void()> effect;
    std::shared_ptr<Recording> recording; /* To complete, or to wait for. */
    const void *kernel = nullptr;
    uint64_t blocks = 1;
    std::function<uint64_t()> execute; /* A kernel's effect. Returns the warps that read pixels. */
    Fate fate = Fate::FINISHES;
    std::vector<const uint8_t *> uses; /* An address in each allocation that it touches. */

    /* The scheduler's. A kernel runs as waves of blocks, and gives way only between two. */
    uint64_t number = 0;
    int64_t left_ns = 0, waves_left = 1, wave_end_ns = 0;
    bool has_begun = false, is_on_engine = false, had_to_wait = false;
};

struct Profile {
    const char *name;
    int major, minor, copy_engines, most_urgent_priority;
    uint64_t resident_blocks;
    bool is_integrated;
};

} // namespace cudasim

struct CUstream_st {
    int priority;
    void *fiber;
    std::deque<std::unique_ptr<cudasim::Work>> queue;
};

namespace cudasim
{

using Stream = CUstream_st;
using Lock = std::unique_lock<std::mutex>;

class Scheduler
{
  public:
    std::mutex mutex;
    const Profile *profile = nullptr;
    struct cudasim_counts counts = {};
    cudasim_launch launches[16] = {}; /* In a circle, by counts.finished. */
    bool has_faulted = false;
    std::vector<std::unique_ptr<Stream>> streams;

    void reset(const Profile *chosen, uint64_t first_random, cudasim_duration *fixed_duration);
    void stop();
    uint64_t next_random();

    void queue(Stream &stream, Work work);

    /* Lets the clock run until `is_done`, or a fault. */
    void block_until(Lock &lock, const std::function<bool()> &is_done);
    void run_until(Lock &lock, int64_t time_ns);

    /* True on the scheduler's thread while it is inside a host function. */
    static thread_local bool is_in_host_function;

  private:
    std::thread thread;
    std::condition_variable changed;
    cudasim_duration *duration = nullptr;
    uint64_t random = 0, work_count = 0;
    uint64_t dawdling = 0; /* Apart from `random`, since real time decides how often it is drawn. */
    int64_t limit_ns = 0;
    const std::function<bool()> *awaited = nullptr;
    bool is_idle = true, should_stop = false;

    int engine_of(const Work &work) const;
    void try_to_start(Stream &stream);
    Stream *next_to_finish();
    void finish(Lock &lock, Stream &stream);
    void dawdle(Lock &lock);
    void run();
    void wake();
};

} // namespace cudasim
