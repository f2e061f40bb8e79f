#include "test/cudasim/access.h"

#include <algorithm>
#include <link.h>

#include "test/cudasim/support.h"

namespace cudasim
{
namespace
{

thread_local AccessChecker *active;

/* The program or the plugin that the running kernel is in: its code and constants, then its
 * variables. */
struct Module {
    const char *start, *variables, *end;
} module;

int find_module(dl_phdr_info *info, size_t size, void *kernel)
{
    (void)size;
    Module found = {};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers. */
        const char *start = reinterpret_cast<const char *>(info->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD) {
            found.start = found.start ? found.start : start;
            found.end = start + segment->p_memsz;
        }
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            found.variables = std::max(found.variables, start);
        if (segment->p_type == PT_GNU_RELRO)
            found.variables = std::max(found.variables, start + segment->p_memsz);
    }
    module = found;
    return lies_in(kernel, found.start, size_t(found.end - found.start));
}

/* For each byte of the module's variables, among which the __shared__ ones are. Threads and
 * barriers are counted from 1, and entries of earlier blocks count as empty. */
struct SharedHistory {
    uint32_t block, write_barrier, read_barrier, atomic_barrier;
    uint16_t writer, reader;
};
const uint16_t MANY_READERS = UINT16_MAX;
std::vector<SharedHistory> shared;
uint32_t block_serial;

/* A .cu file may hold host code too. */
void on_access(const void *address, size_t bytes, bool is_write)
{
    if (active)
        active->check(address, bytes, is_write);
    else
        tsan::access(address, bytes, is_write);
}

bool are_ordered(Actor earlier, Actor later)
{
    return earlier.block == later.block &&
           (earlier.thread == later.thread || earlier.barriers_passed < later.barriers_passed);
}

} // namespace

AccessChecker::AccessChecker(const Launch &launch)
    : reachable(launch.reachable), only_counts_reads(launch.only_counts_reads),
      is_dirty(reachable.size())
{
    for (const Allocation &allocation : reachable) {
        if (lies_in(launch.frames, allocation.bytes, allocation.size))
            frames = &allocation;
    }
    dl_iterate_phdr(find_module, const_cast<void *>(launch.kernel));
    active = this;
}

AccessChecker::~AccessChecker()
{
    active = nullptr;
}

void AccessChecker::begin_block()
{
    block_serial++;
}

void AccessChecker::check_shared(const uint8_t *address, size_t bytes, bool is_write)
{
    shared.resize(std::max(shared.size(), size_t(module.end - module.variables)));
    const Actor actor = current_actor();
    const uint16_t thread = uint16_t(actor.thread + 1);
    const uint32_t barrier = actor.barriers_passed + 1;

    SharedHistory *first =
        &shared[size_t(reinterpret_cast<const char *>(address) - module.variables)];
    for (SharedHistory *byte = first; byte < first + bytes; byte++) {
        if (byte->block != block_serial)
            *byte = {block_serial, 0, 0, 0, 0, 0};
        if ((byte->write_barrier == barrier && byte->writer != thread) ||
            byte->atomic_barrier == barrier ||
            (is_write && byte->read_barrier == barrier && byte->reader != thread))
            breach("two threads use shared memory with no __syncthreads between them");
        if (!is_write && byte->writer == 0)
            breach("a thread reads shared memory that its block has not written; is a "
                   "__syncthreads missing?");

        if (is_write) {
            byte->writer = thread;
            byte->write_barrier = barrier;
        } else {
            bool is_only_reader = byte->read_barrier != barrier || byte->reader == thread;
            byte->reader = is_only_reader ? thread : MANY_READERS;
            byte->read_barrier = barrier;
        }
    }
}

void AccessChecker::note_atomic(const uint32_t *address)
{
    /* Without the hooks, no other access is known. */
    if (!active || active->only_counts_reads ||
        !lies_in(address, module.variables,
                 std::min(shared.size(), size_t(module.end - module.variables))))
        return;
    const uint32_t barrier = current_actor().barriers_passed + 1;
    SharedHistory &byte =
        shared[size_t(reinterpret_cast<const char *>(address) - module.variables)];
    if (byte.block != block_serial || byte.write_barrier == barrier || byte.read_barrier == barrier)
        breach("an atomic and a plain access to shared memory have no __syncthreads between them");
    byte.atomic_barrier = barrier;
}

void AccessChecker::check_global(const uint8_t *address, size_t bytes, bool is_write,
                                 size_t allocation)
{
    touched.push_back({address, bytes, is_write});
    is_dirty[allocation] = is_dirty[allocation] || is_write;
    const Actor actor = current_actor();
    if (!is_dirty[allocation])
        return;

    Line *line = nullptr;
    for (uintptr_t at = uintptr_t(address); at < uintptr_t(address) + bytes; at++) {
        if (!line || at % LINE_BYTES == 0)
            line = &lines[at / LINE_BYTES];
        std::optional<Actor> &writer = (*line)[at % LINE_BYTES];
        if (writer && !are_ordered(*writer, actor))
            breach("two %s %s one address without atomics",
                   writer->block == actor.block ? "threads" : "blocks",
                   is_write ? "write" : "write and read");
        if (is_write)
            writer = actor;
    }
}

void AccessChecker::check(const void *address, size_t bytes, bool is_write)
{
    if (!is_write && frames && lies_in(address, frames->bytes, frames->size))
        reading_warps.emplace(current_actor().block, current_actor().thread / WARP_THREADS);
    if (only_counts_reads || is_on_a_thread_stack(address) ||
        (!is_write && lies_in(address, module.start, size_t(module.variables - module.start))))
        return;
    const auto *start = static_cast<const uint8_t *>(address);
    if (lies_in(address, module.variables, size_t(module.end - module.variables)))
        return check_shared(start, bytes, is_write);

    for (size_t i = 0; i < reachable.size(); i++) {
        if (lies_in(start, reachable[i].bytes, reachable[i].size) &&
            lies_in(start + bytes - 1, reachable[i].bytes, reachable[i].size))
            return check_global(start, bytes, is_write, i);
    }
    breach("a kernel %s %zu bytes outside the device memory that it was given",
           is_write ? "writes" : "reads", bytes);
}

uint64_t AccessChecker::count_reading_warps() const
{
    return reading_warps.size();
}

void AccessChecker::report_to_tsan() const
{
    Visible visible;
    for (const Range &range : touched)
        tsan::access(range.start, range.bytes, range.is_write);
}

} // namespace cudasim

/* checks.mk renames __tsan_NAME to cudasim_NAME in the kernels' objects. */
extern "C" {

void cudasim_read_range(void *address, size_t bytes)
{
    cudasim::on_access(address, bytes, false);
}

void cudasim_write_range(void *address, size_t bytes)
{
    cudasim::on_access(address, bytes, true);
}

#define SIZED_HOOKS(bytes)                                                                         \
    void cudasim_read##bytes(void *address)                                                        \
    {                                                                                              \
        cudasim_read_range(address, bytes);                                                        \
    }                                                                                              \
    void cudasim_write##bytes(void *address)                                                       \
    {                                                                                              \
        cudasim_write_range(address, bytes);                                                       \
    }

SIZED_HOOKS(1)
SIZED_HOOKS(2)
SIZED_HOOKS(4)
SIZED_HOOKS(8)
SIZED_HOOKS(16)
}
