#include "plugin/python/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "wire/json.h"

#define LOADING_NS (60 * NS_PER_S)
#define WARMING_UP_NS (5 * NS_PER_S) /* What a trial call may take beyond timeout_ms. */
#define FIRST_PAUSE_NS (100 * NS_PER_MS)
#define LONGEST_PAUSE_NS (10 * NS_PER_S)
#define MEMORY_CHECK_NS (50 * NS_PER_MS)

/* Sends one step of the setup, and returns the child's reply. The first step loads the file. */
static json_t *exchange(struct python_worker *worker, size_t step, struct error *err)
{
    struct child *child = &worker->child;
    size_t sent = step > 0 ? worker->steps[step - 1].end : 0, end = worker->steps[step].end;
    int64_t patience_ns =
        step > 0 ? worker->plugin->timeout_ms * NS_PER_MS + WARMING_UP_NS : LOADING_NS;
    int64_t deadline_ns = clock_now_ns() + patience_ns;
    for (;;) {
        bool has_ended = child_has_ended(child, err);
        sent += child_poll(child, worker->setup.data + sent, has_ended ? 0 : end - sent,
                           has_ended ? 0 : deadline_ns);
        json_t *reply = child_take_message(child);
        const char *reason = json_string_value(json_object_get(reply, "error"));
        if (reply && !reason)
            return reply;
        if (reason)
            error_set_config(err, "%s", reason);
        else if (!has_ended && clock_now_ns() < deadline_ns && !worker->should_stop)
            continue;
        else if (!has_ended)
            error_set_config(err, "%s took more than %g s",
                             step > 0 ? "its trial call" : "loading the file",
                             (double)patience_ns / NS_PER_S);
        json_decref(reply);
        child_kill(child, err->text);
        return NULL;
    }
}

/* Ends the step whose bytes were just added to the setup. The worker keeps the reply. */
static const json_t *take_step(struct python_worker *worker, struct error *err)
{
    if (worker->setup.has_failed) {
        error_set_errno(err, ENOMEM, "cannot describe the ROI to Python");
        return NULL;
    }
    struct setup_step *steps = memory_grow(worker->steps, &worker->step_capacity,
                                           worker->step_count + 1, sizeof *steps, "a plugin", err);
    if (!steps)
        return NULL;
    worker->steps = steps;
    size_t step = worker->step_count++;
    steps[step] = (struct setup_step){worker->setup.size};
    return steps[step].reply = exchange(worker, step, err);
}

static bool start_child(struct python_worker *worker, struct error *err)
{
    return child_start(&worker->child,
                       (int[]){worker->memory_fd, worker->calls[0], worker->answers[1]}, err);
}

static void describe_plugin(struct python_worker *worker)
{
    const struct plugin *plugin = worker->plugin;
    struct buffer *out = &worker->setup;
    buffer_printf(out, "{\"bytes\":%zu,\"max_batch\":%u,\"sample_bytes\":%u,\"settings\":{",
                  plugin->script->size, worker->max_batch, worker->sample_bytes);
    for (size_t i = 0, count = 0; i < plugin->section->pair_count; i++) {
        const struct config_pair *pair = &plugin->section->pairs[i];
        if (!pair->entry.value)
            continue;
        buffer_printf(out, "%s", count++ > 0 ? "," : "");
        json_append_string(out, pair->key);
        buffer_printf(out, ":");
        json_append_string(out, pair->entry.value);
    }
    buffer_printf(out, "}}\n");
    buffer_append(out, plugin->script->bytes, plugin->script->size);
}

/* Only the child's reading of calls blocks. The seal keeps it from cutting the memory short. */
static bool open_channels(struct python_worker *worker, struct error *err)
{
    worker->memory_fd = memfd_create("roicast-frames", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return (worker->memory_fd >= 0 && fcntl(worker->memory_fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 &&
            pipe2(worker->calls, O_CLOEXEC) == 0 &&
            fcntl(worker->calls[1], F_SETFL, O_NONBLOCK) == 0 &&
            pipe2(worker->answers, O_CLOEXEC | O_NONBLOCK) == 0) ||
           error_set_errno(err, errno, "cannot make the pipes to Python");
}

struct python_worker *python_create(const struct plugin *plugin, const struct plan *plan,
                                    struct error *err)
{
    struct python_worker *worker = memory_new(1, sizeof *worker, "a plugin", err);
    if (!worker)
        return NULL;
    uint32_t max_batch = MAX(plan->target.max_batch, 1);
    *worker = (struct python_worker){
        .plugin = plugin,
        .max_batch = max_batch,
        .sample_bytes = plan_plane_for(plan, NULL)->sample_bytes,
        .memory_fd = -1,
        .calls = {-1, -1},
        .answers = {-1, -1},
        .memory_bytes = sizeof(struct python_header) + max_batch * sizeof(uint64_t),
        .child = {plugin, &worker->wake},
        .pace = {.allowance = 1},
    };
    describe_plugin(worker);
    if (open_channels(worker, err) && wake_open(&worker->wake, err) && start_child(worker, err) &&
        take_step(worker, err))
        return worker;
    python_destroy(worker);
    return NULL;
}

/* The child gives each field as its name, its enum roicast_dtype and its shape. */
static bool add_fields(const json_t *list, struct plugin_fields *fields, struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *field = json_array_get(list, i), *shape = json_array_get(field, 2);
        struct roicast_field_spec spec = {
            .name = json_string_value(json_array_get(field, 0)),
            .dtype = (uint32_t)json_integer_value(json_array_get(field, 1))};
        for (size_t axis = 0; axis < COUNT_OF(spec.shape); axis++) {
            json_int_t length = json_integer_value(json_array_get(shape, axis));
            spec.shape[axis] = (uint32_t)MIN(length, UINT32_MAX);
        }
        if (!plugin_fields_add(fields, &spec, err))
            return false;
    }
    return fields->count > 0 || error_set_config(err, "its measure returned no field");
}

static size_t set_aside(struct python_worker *worker, size_t bytes)
{
    size_t offset = round_up(worker->memory_bytes, CACHE_LINE);
    worker->memory_bytes = offset + bytes;
    return offset;
}

bool python_add_roi(struct python_worker *worker, const char *name, struct box box,
                    const uint8_t *mask, struct plugin_fields *fields, struct error *err)
{
    struct python_roi *rois = memory_grow(worker->rois, &worker->roi_capacity,
                                          worker->roi_count + 1, sizeof *rois, "a plugin", err);
    if (!rois)
        return false;
    worker->rois = rois;
    struct python_roi *roi = &rois[worker->roi_count++];
    roi->pixels = set_aside(worker, box_area(box) * worker->sample_bytes * worker->max_batch);
    roi->has_failed = set_aside(worker, 1);
    roi->results = set_aside(worker, 0);

    struct buffer *out = &worker->setup;
    buffer_printf(out, "{\"bytes\":%zu,\"name\":", (size_t)box_area(box));
    json_append_string(out, name);
    buffer_printf(out,
                  ",\"box\":[%u,%u,%u,%u],\"has_failed\":%zu,\"pixels\":%zu,\"results\":%zu,"
                  "\"alignment\":%zu}\n",
                  box.x, box.y, box.width, box.height, roi->has_failed, roi->pixels, roi->results,
                  (size_t)SUMS_ALIGNMENT);
    buffer_append(out, mask, box_area(box));
    const json_t *reply = take_step(worker, err);
    if (!reply || !add_fields(json_object_get(reply, "fields"), fields, err))
        return false;
    worker->memory_bytes += fields->result_bytes * worker->max_batch;
    return memory_check(worker->memory_bytes, "the frames that Python sees", err);
}

static void wake_caller(const struct python_worker *worker)
{
    if (write(worker->answers[1], &(struct python_answer){0}, sizeof(struct python_answer)) < 0)
        return; /* The pipe is full, so its reader is awake. */
}

/* The last message, after which the child takes calls. */
static void put_to_work(struct python_worker *worker)
{
    char message[64];
    int length =
        snprintf(message, sizeof message, "{\"bytes\":0,\"generation\":%u}\n", ++worker->children);
    /* The socket is empty. If this fails the child has died, which `watch` then finds. */
    send(worker->child.control, message, (size_t)length, MSG_DONTWAIT | MSG_NOSIGNAL);
    python_header(worker)->call_started_s = 0;
    worker->generation = worker->children;
    wake_caller(worker);
}

/* The new child runs the same text, whatever has become of the file. */
static bool restart(struct python_worker *worker, struct error *err)
{
    if (!start_child(worker, err))
        return false;
    for (size_t step = 0; step < worker->step_count; step++) {
        json_t *reply = exchange(worker, step, err);
        if (!reply)
            return false;
        bool is_same = json_equal(reply, worker->steps[step].reply);
        json_decref(reply);
        if (!is_same)
            return error_set(err, "its trial call gives other fields than at first");
    }
    put_to_work(worker);
    return true;
}

/* Returns when the child has to go, with the reason in `err`, or when the worker stops. */
static void watch(struct python_worker *worker, struct error *err)
{
    struct child *child = &worker->child;
    int64_t timeout_ns = worker->plugin->timeout_ms * NS_PER_MS, memory_check_ns = 0;
    size_t spare_bytes = memory_room_find("").free.bytes / 2;
    size_t first_bytes = child_resident_bytes(child) + worker->memory_bytes;
    while (!worker->should_stop && !child_has_ended(child, err)) {
        int64_t now_ns = clock_now_ns();
        double started_s = python_header(worker)->call_started_s;
        int64_t due_ns = (started_s > 0 ? (int64_t)(started_s * NS_PER_S) : now_ns) + timeout_ns;
        if (now_ns >= due_ns) {
            error_set(err, "a call took more than its timeout_ms of %u",
                      worker->plugin->timeout_ms);
            return;
        }
        if (worker->generation == 0) {
            error_set(err, "every call raises an exception");
            return;
        }
        if (now_ns >= memory_check_ns) {
            memory_check_ns = now_ns + MEMORY_CHECK_NS;
            if (child_resident_bytes(child) > first_bytes + spare_bytes) {
                error_set(err, "it has taken half of the memory that was free");
                return;
            }
        }
        child_poll(child, NULL, 0, MIN(due_ns, memory_check_ns));
        for (json_t *message; (message = child_take_message(child));)
            json_decref(message);
    }
}

static void supervise(void *argument)
{
    struct python_worker *worker = argument;
    int64_t pause_ns = FIRST_PAUSE_NS;
    struct error fault;
    for (bool is_running = true;; is_running = restart(worker, &fault)) {
        int64_t started_ns = clock_now_ns();
        if (is_running)
            watch(worker, &fault);
        if (worker->should_stop)
            return;
        worker->is_needed = false;
        worker->failed_starts += !is_running;
        worker->generation = 0;
        wake_caller(worker);

        if (clock_now_ns() - started_ns > LONGEST_PAUSE_NS + worker->plugin->timeout_ms * NS_PER_MS)
            pause_ns = FIRST_PAUSE_NS;
        log_error("plugin %s: %s; its fields are null, and it starts again within %g s",
                  worker->plugin->section->name, fault.text, (double)pause_ns / NS_PER_S);
        child_kill(&worker->child, fault.text);
        int64_t due_ns = clock_now_ns() + pause_ns;
        while (!worker->should_stop && !worker->is_needed && clock_now_ns() < due_ns)
            wake_wait(&worker->wake, -1, due_ns);
        if (worker->should_stop)
            return;
        pause_ns = MIN(2 * pause_ns, LONGEST_PAUSE_NS);
    }
}

bool python_prepare(struct python_worker *worker, struct error *err)
{
    if (worker->memory)
        return true;
    int failure = posix_fallocate(worker->memory_fd, 0, (off_t)worker->memory_bytes);
    void *memory = failure ? MAP_FAILED
                           : mmap(NULL, worker->memory_bytes, PROT_READ | PROT_WRITE,
                                  MAP_SHARED | MAP_POPULATE, worker->memory_fd, 0);
    if (memory == MAP_FAILED)
        return error_set_errno(err, failure ? failure : errno,
                               "cannot share %zu bytes with plugin %s", worker->memory_bytes,
                               worker->plugin->section->name);
    worker->memory = memory;
    put_to_work(worker);
    return thread_start(&worker->thread, "python", THREAD_BACKGROUND, supervise, worker, err);
}

void python_destroy(struct python_worker *worker)
{
    if (!worker)
        return;
    worker->should_stop = true;
    if (worker->wake.is_open)
        wake_signal(&worker->wake);
    thread_join(&worker->thread);

    int fds[] = {worker->calls[0], worker->calls[1], worker->answers[1], worker->memory_fd};
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        if (fds[i] >= 0)
            close(fds[i]);
    }
    child_stop(&worker->child);
    if (worker->answers[0] >= 0)
        close(worker->answers[0]);
    if (worker->memory)
        munmap(worker->memory, worker->memory_bytes);
    wake_close(&worker->wake);
    for (size_t i = 0; i < worker->step_count; i++)
        json_decref(worker->steps[i].reply);
    free(worker->steps);
    buffer_free(&worker->setup);
    free(worker->rois);
    free(worker);
}
