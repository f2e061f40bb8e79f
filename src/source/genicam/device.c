#include "source/genicam/device.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/memory.h"
#include "source/genicam/features.h"

enum { POLL_US = 50000, DISCONNECT_PATIENCE_US = 1000000 };

static GMutex published_lock;
static struct device *published;

/* Work for a thread of its own. It comes back through `done`, or is freed with that queue if the
 * caller has stopped waiting. */
struct job {
    GAsyncQueue *done;
    void (*run)(struct job *job);
    char *path;
    ArvCamera *camera;
    GError *error;
    struct device *device;
};

static void free_job(void *argument)
{
    struct job *job = argument;
    g_clear_object(&job->camera);
    g_clear_error(&job->error);
    g_free(job->path);
    g_free(job);
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    GAsyncQueue *done = job->done;
    job->run(job);
    g_async_queue_push(done, job);
    g_async_queue_unref(done);
    return NULL;
}

static GAsyncQueue *start_job(struct job request)
{
    struct job *job = g_new(struct job, 1);
    GAsyncQueue *done = g_async_queue_new_full(free_job);
    *job = request;
    job->done = g_async_queue_ref(done);
    GThread *thread = g_thread_try_new("genicam", run_job, job, NULL);
    if (thread)
        g_thread_unref(thread);
    else
        run_job(job);
    return done;
}

static void connect_camera(struct job *job)
{
    if (g_strcmp0(job->path, FAKE_CAMERA) != 0) {
        job->camera = arv_camera_new(job->path, &job->error);
        return;
    }
    /* Asked for by name, Aravis would look for it on the network too. */
    g_autoptr(ArvDevice) fake = arv_fake_device_new("1", &job->error);
    job->camera = fake ? arv_camera_new_with_device(fake, &job->error) : NULL;
}

static void note_loss(ArvDevice *unused, struct device *device)
{
    (void)unused;
    device->is_lost = true;
    device_signal(device);
}

static enum source_result adopt(struct job *job, struct device **adopted, struct error *err)
{
    if (!job->camera) {
        error_set(err, "cannot open %s%.100s: %s", job->path ? "the camera " : "a GenICam camera",
                  job->path ? job->path : "", job->error ? job->error->message : "not found");
        return SOURCE_AWAY;
    }
    int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
    if (event_fd < 0) {
        error_set_errno(err, errno, "cannot make an eventfd");
        return SOURCE_FAILED;
    }
    struct device *device = *adopted = g_new0(struct device, 1);
    g_mutex_init(&device->lock);
    device->references = 1;
    device->event_fd = event_fd;
    device->camera = g_steal_pointer(&job->camera);
    g_strlcpy(device->name, job->path ? job->path : "the camera", sizeof device->name);
    features_index(device);
    g_signal_connect(arv_camera_get_device(device->camera), "control-lost", G_CALLBACK(note_loss),
                     device);
    return SOURCE_OK;
}

enum source_result device_connect(const char *path, struct waiter *waiter, struct device **device,
                                  struct error *err)
{
    g_autoptr(GAsyncQueue) done =
        start_job((struct job){.run = connect_camera, .path = g_strdup(path)});
    struct job *job;
    while (!(job = g_async_queue_timeout_pop(done, POLL_US))) {
        if (waiter && waiter->wait(waiter, -1, 0) == WAIT_STOPPED)
            return SOURCE_END;
    }
    enum source_result result = adopt(job, device, err);
    free_job(job);
    return result;
}

static void disconnect_camera(struct job *job)
{
    struct device *device = job->device;
    g_mutex_lock(&device->lock);
    if (device->stream) {
        arv_stream_set_emit_signals(device->stream, false);
        arv_camera_stop_acquisition(device->camera, NULL);
    }
    g_clear_object(&device->stream);
    g_clear_object(&device->camera);
    g_mutex_unlock(&device->lock);
    memory_unmap(device->buffer_memory, device->buffer_memory_bytes);
    device_unref(device);
}

void device_disconnect(struct device *device)
{
    if (!device)
        return;
    device->is_lost = true;
    g_mutex_lock(&published_lock);
    if (published == device)
        published = NULL;
    g_mutex_unlock(&published_lock);

    g_autoptr(GAsyncQueue) done =
        start_job((struct job){.run = disconnect_camera, .device = device});
    struct job *job = g_async_queue_timeout_pop(done, DISCONNECT_PATIENCE_US);
    if (job)
        free_job(job);
}

void device_publish(struct device *device)
{
    g_mutex_lock(&published_lock);
    published = device;
    g_mutex_unlock(&published_lock);
}

struct device *device_find(void)
{
    g_mutex_lock(&published_lock);
    struct device *device = published;
    if (device)
        device->references++;
    g_mutex_unlock(&published_lock);
    return device;
}

void device_unref(struct device *device)
{
    if (--device->references > 0)
        return;
    g_ptr_array_unref(device->features);
    g_ptr_array_unref(device->listed);
    g_mutex_clear(&device->lock);
    close(device->event_fd);
    g_free(device);
}

void device_signal(struct device *device)
{
    eventfd_write(device->event_fd, 1);
}

enum source_result device_result(const struct device *device, GError **error, struct error *err)
{
    if (!*error)
        return SOURCE_OK;
    int code = (*error)->code;
    bool is_away =
        (*error)->domain == ARV_DEVICE_ERROR &&
        (code == ARV_DEVICE_ERROR_NOT_CONNECTED || code == ARV_DEVICE_ERROR_TIMEOUT ||
         code == ARV_DEVICE_ERROR_TRANSFER_ERROR || code == ARV_DEVICE_ERROR_NOT_CONTROLLER);
    if (is_away)
        error_set(err, "%s does not answer: %s", device->name, (*error)->message);
    else
        error_set_config(err, "%s refuses: %s", device->name, (*error)->message);
    g_clear_error(error);
    return is_away ? SOURCE_AWAY : SOURCE_FAILED;
}

enum source_result device_probe(struct device *device, struct error *err)
{
    GError *error = NULL;
    guint32 version;
    g_mutex_lock(&device->lock);
    arv_device_read_register(arv_camera_get_device(device->camera), 0, &version, &error);
    g_mutex_unlock(&device->lock);
    return device_result(device, &error, err) == SOURCE_AWAY ? SOURCE_AWAY : SOURCE_OK;
}
