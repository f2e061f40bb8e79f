#include "test/cudasim/scheduler.h"

#include <algorithm>
#include <csignal>
#include <tuple>
#include <unistd.h>

#include "base/random.h"
#include "test/cudasim/support.h"

namespace cudasim
{

enum { NO_ENGINE = -1 };

thread_local bool Scheduler::is_in_host_function;

void Scheduler::reset(const Profile *chosen, uint64_t first_random,
                      cudasim_duration *fixed_duration)
{
    profile = chosen;
    random = dawdling = first_random;
    duration = fixed_duration;
    counts = {};
    limit_ns = duration ? -1 : INT64_MAX - 1;
    has_faulted = false;
    if (thread.joinable())
        return;

    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    thread = std::thread([this] { run(); });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Scheduler::stop()
{
    {
        Lock lock(mutex);
        should_stop = true;
        wake();
    }
    thread.join();
}

uint64_t Scheduler::next_random()
{
    return random_next(&random);
}

void Scheduler::wake()
{
    is_idle = false;
    changed.notify_all();
}

void Scheduler::queue(Stream &stream, Work work)
{
    work.number = work_count++;
    if (duration) {
        work.left_ns = duration(work.kind, work.kernel);
        work.waves_left = static_cast<int64_t>((work.blocks - 1) / profile->resident_blocks + 1);
    } else { /* From a microsecond to 8 ms, so that any stream may fall far behind the others. */
        work.left_ns = (1000 + random_below(&random, 1000)) << random_below(&random, 13);
    }
    counts.queued[work.kind]++;
    stream.queue.push_back(std::make_unique<Work>(std::move(work)));
    {
        Visible visible;
        tsan::release(stream.queue.back().get());
    }
    wake();
}

/* With random durations there are no engines, since CUDA promises no order among streams. */
int Scheduler::engine_of(const Work &work) const
{
    if (!duration || work.kind == CUDASIM_RECORD || work.kind == CUDASIM_WAIT)
        return NO_ENGINE;
    bool is_copy = work.kind == CUDASIM_DOWNLOAD || work.kind == CUDASIM_DEVICE_COPY;
    return is_copy && profile->copy_engines == 1 ? CUDASIM_UPLOAD : work.kind;
}

void Scheduler::try_to_start(Stream &stream)
{
    Work &work = *stream.queue.front();
    if (work.kind == CUDASIM_WAIT && !work.recording->is_complete) {
        work.had_to_wait = true;
        return;
    }
    if (work.kind == CUDASIM_WAIT && duration && !work.had_to_wait)
        work.left_ns = 0;

    for (const auto &other : streams) {
        const Work *rival = other->queue.empty() ? nullptr : other->queue.front().get();
        if (rival && rival->is_on_engine && engine_of(work) != NO_ENGINE &&
            engine_of(*rival) == engine_of(work))
            return;
    }

    counts.running[work.kind] += !work.has_begun;
    work.has_begun = work.is_on_engine = true;
    int64_t wave_ns = work.left_ns / work.waves_left--;
    work.left_ns -= wave_ns;
    work.wave_end_ns = work.fate == Fate::HANGS ? INT64_MAX : counts.now_ns + wave_ns;
}

/* Engines go to the oldest work. Among kernels they go to the most urgent stream's, and then to one
 * that has begun. */
Stream *Scheduler::next_to_finish()
{
    std::vector<Stream *> busy;
    for (const auto &stream : streams) {
        if (!stream->queue.empty() && !has_faulted)
            busy.push_back(stream.get());
    }
    auto rank = [](const Stream *stream) {
        const Work &work = *stream->queue.front();
        return std::make_tuple(work.kind == CUDASIM_KERNEL ? stream->priority : 0, !work.has_begun,
                               work.number);
    };
    std::sort(busy.begin(), busy.end(), [&](Stream *a, Stream *b) { return rank(a) < rank(b); });

    Stream *next = nullptr;
    int64_t next_ns = INT64_MAX;
    for (Stream *stream : busy) {
        const Work &work = *stream->queue.front();
        if (!work.is_on_engine)
            try_to_start(*stream);
        if (work.is_on_engine && work.wave_end_ns < next_ns) {
            next = stream;
            next_ns = work.wave_end_ns;
        }
    }
    return next_ns <= limit_ns || (awaited && !(*awaited)()) ? next : nullptr;
}

void Scheduler::finish(Lock &lock, Stream &stream)
{
    Work &work = *stream.queue.front();
    counts.now_ns = work.wave_end_ns;
    work.is_on_engine = false;
    if (work.waves_left > 0)
        return;

    lock.unlock();
    void *own_fiber = tsan::enter_fiber(stream.fiber);
    tsan::acquire(&work);
    if (work.kind == CUDASIM_WAIT)
        tsan::acquire(work.recording.get());
    is_in_host_function = work.kind == CUDASIM_HOST_FUNCTION;
    if (work.effect)
        work.effect();
    uint64_t reading_warps = work.execute ? work.execute() : 0;
    is_in_host_function = false;
    if (work.kind == CUDASIM_RECORD)
        tsan::release(work.recording.get());
    tsan::release(&stream);
    tsan::enter_fiber(own_fiber);
    lock.lock();

    if (work.kind == CUDASIM_RECORD)
        *work.recording = {true, counts.now_ns};
    if (work.kind == CUDASIM_KERNEL)
        launches[counts.finished[work.kind] % std::size(launches)] = {work.kernel, work.blocks,
                                                                      reading_warps};
    has_faulted = work.fate == Fate::FAULTS;
    counts.running[work.kind]--;
    counts.finished[work.kind]++;
    counts.last_finished_ns[work.kind] = counts.now_ns;
    stream.queue.pop_front();
    changed.notify_all();
}

/* In real time, so that the host gets ahead and meets work that is not ready. */
void Scheduler::dawdle(Lock &lock)
{
    if (duration || awaited || random_below(&dawdling, 12) != 0)
        return;
    uint32_t microseconds = random_below(&dawdling, 400);
    lock.unlock();
    usleep(microseconds);
    lock.lock();
}

void Scheduler::run()
{
    Hidden hidden;
    Lock lock(mutex);
    while (!should_stop) {
        if (Stream *stream = next_to_finish()) {
            finish(lock, *stream);
            dawdle(lock);
            continue;
        }
        is_idle = true;
        changed.notify_all();
        changed.wait(lock, [this] { return !is_idle; });
        dawdle(lock);
    }
}

void Scheduler::block_until(Lock &lock, const std::function<bool()> &is_done)
{
    if (awaited)
        breach("two threads block on the device at once, which the stand-in cannot follow");
    awaited = &is_done;
    wake();
    changed.wait(lock, [&] { return is_done() || has_faulted || is_idle; });
    awaited = nullptr;
    if (!is_done() && !has_faulted)
        breach("this call would block for ever, behind a kernel that hangs");
}

void Scheduler::run_until(Lock &lock, int64_t time_ns)
{
    limit_ns = time_ns;
    wake();
    changed.wait(lock, [this] { return is_idle; });
    counts.now_ns = std::max(counts.now_ns, time_ns);
}

} // namespace cudasim
