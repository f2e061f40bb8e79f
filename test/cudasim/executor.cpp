#include "test/cudasim/executor.h"

#include <numeric>
#include <sys/mman.h>

#include "base/random.h"
#include "cudasim_kernel.h"
#include "test/cudasim/access.h"
#include "test/cudasim/fiber.h"
#include "test/cudasim/support.h"

namespace cudasim
{
namespace
{

const size_t MOST_THREADS = 1024;
/* Room for a sanitizer's report. The odd size spreads the stacks' tops over the cache. */
const size_t STACK_BYTES = 256 * KIB + 448;

enum class State { RUNNABLE, AT_SHUFFLE, AT_BARRIER, DONE };

struct Thread {
    Fiber fiber;
    State state;
    uint64_t offered, received;
    int distance, barrier_line;
};

/* Only the scheduler's thread runs kernels. */
Thread threads[MOST_THREADS];
Fiber home;
uint8_t *stacks;
const Launch *running;
Actor actor;
uint64_t random;

void pause(State state)
{
    threads[actor.thread].state = state;
    threads[actor.thread].fiber.switch_to(home);
}

/* A fiber lives on from one block to the next. */
void run_thread()
{
    for (;;) {
        const Arguments own = running->arguments; /* On the stack, where a kernel may read. */
        running->call(own.bytes);
        pause(State::DONE);
    }
}

void prepare_threads()
{
    void *mapped = mmap(nullptr, MOST_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED)
        breach("no memory for the threads' stacks");
    madvise(mapped, MOST_THREADS * STACK_BYTES, MADV_NOHUGEPAGE);
    stacks = static_cast<uint8_t *>(mapped);
    for (size_t i = 0; i < MOST_THREADS; i++)
        threads[i].fiber.prepare(stacks + i * STACK_BYTES, STACK_BYTES, run_thread);
}

std::vector<uint32_t> shuffled(uint32_t first, uint32_t count)
{
    std::vector<uint32_t> order(count);
    std::iota(order.begin(), order.end(), first);
    for (uint32_t i = count; i > 1; i--)
        std::swap(order[i - 1], order[random_below(&random, i)]);
    return order;
}

/* False when no lane is at a shuffle. */
bool exchange(Thread *warp, uint32_t lanes)
{
    uint32_t arrived = 0;
    for (uint32_t lane = 0; lane < lanes; lane++)
        arrived += warp[lane].state == State::AT_SHUFFLE;
    if (arrived > 0 && arrived < WARP_THREADS)
        breach("only %u lanes of a warp came to a shuffle that names all 32", arrived);

    for (uint32_t lane = 0; lane < arrived; lane++) {
        if (warp[lane].distance != warp[0].distance)
            breach("a warp's lanes came to different shuffles");
        warp[lane].received = warp[(lane ^ uint32_t(warp[lane].distance)) % WARP_THREADS].offered;
        warp[lane].state = State::RUNNABLE;
    }
    return arrived > 0;
}

void run_warp(uint32_t first, uint32_t lanes)
{
    const std::vector<uint32_t> order = shuffled(first, lanes);
    do {
        for (uint32_t thread : order) {
            actor.thread = thread;
            if (threads[thread].state == State::RUNNABLE)
                home.switch_to(threads[thread].fiber);
        }
    } while (exchange(&threads[first], lanes));
}

/* False when the block is done. */
bool pass_barrier(uint32_t count)
{
    uint32_t arrived = 0;
    for (uint32_t i = 0; i < count; i++)
        arrived += threads[i].state == State::AT_BARRIER;
    if (arrived > 0 && arrived < count)
        breach("only %u of a block's %u threads came to a __syncthreads", arrived, count);
    for (uint32_t i = 1; i < arrived; i++) {
        if (threads[i].barrier_line != threads[0].barrier_line)
            breach("a block's threads wait at two different __syncthreads, on lines %d and %d",
                   threads[0].barrier_line, threads[i].barrier_line);
    }
    actor.barriers_passed++;
    return arrived > 0;
}

void run_block(uint32_t count)
{
    do {
        for (uint32_t i = 0; i < count; i++)
            threads[i].state = State::RUNNABLE;
        for (uint32_t warp : shuffled(0, (count + WARP_THREADS - 1) / WARP_THREADS))
            run_warp(warp * WARP_THREADS, MIN(count - warp * WARP_THREADS, uint32_t(WARP_THREADS)));
    } while (pass_barrier(count));
}

dim3 position_in(dim3 extent, uint32_t index)
{
    return {index % extent.x, index / extent.x % extent.y, index / extent.x / extent.y};
}

} // namespace

uint64_t execute(const Launch &launch)
{
    Hidden hidden;
    if (!stacks)
        prepare_threads();
    running = &launch;
    random = launch.random;

    AccessChecker checker(launch);
    for (uint32_t block : shuffled(0, launch.grid.x * launch.grid.y * launch.grid.z)) {
        actor = {block, 0, 0};
        checker.begin_block();
        run_block(launch.block.x * launch.block.y * launch.block.z);
    }
    checker.report_to_tsan();
    return checker.count_reading_warps();
}

Actor current_actor()
{
    return actor;
}

bool is_on_a_thread_stack(const void *address)
{
    return lies_in(address, stacks, MOST_THREADS * STACK_BYTES);
}

dim3 thread_index()
{
    return position_in(running->block, actor.thread);
}

dim3 block_index()
{
    return position_in(running->grid, actor.block);
}

dim3 block_size()
{
    return running->block;
}

dim3 grid_size()
{
    return running->grid;
}

void synchronise_block(int line)
{
    threads[actor.thread].barrier_line = line;
    pause(State::AT_BARRIER);
}

uint64_t shuffle_xor(uint32_t lanes, uint64_t value, int distance)
{
    if (lanes != UINT32_MAX)
        breach("the stand-in has only shuffles of a whole warp");
    Thread &thread = threads[actor.thread];
    thread.offered = value;
    thread.distance = distance;
    pause(State::AT_SHUFFLE);
    return thread.received;
}

} // namespace cudasim

uint32_t atomicAdd(uint32_t *address, uint32_t value)
{
    cudasim::AccessChecker::note_atomic(address);
    return (*address += value) - value;
}
