#include "plugin/python/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

/* The descriptors as worker.py knows them. Python reads that script from standard input. */
enum { FD_SCRIPT, FD_STDOUT, FD_STDERR, FD_CONTROL, FD_LIFELINE, FD_SHARED };
enum { FD_COUNT = FD_SHARED + CHILD_SHARED_FDS };

enum { LINES_PER_SECOND = 40, LONGEST_LINE = 900, TRACEBACK_LINES = 60 };
#define READ_BYTES (64 * KIB)
#define LONGEST_MESSAGE MIB
#define ENDING_NS (250 * NS_PER_MS)

__asm__(".pushsection .rodata\nworker_script:\n"
        ".incbin \"src/plugin/python/worker.py\"\n.byte 0\n.popsection");
extern const char worker_script[] __attribute__((visibility("hidden")));

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* Returns 0 or an errno, as the next two do. */
static int spawn_with(struct child *child, const posix_spawn_file_actions_t *actions)
{
    const struct plugin *plugin = child->plugin;
    const char *arguments[] = {plugin->python, "-", "roicast", plugin->path, NULL};
    posix_spawnattr_t attributes;
    int failure = posix_spawnattr_init(&attributes);
    if (failure)
        return failure;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    /* A real-time priority would let a plugin in an endless loop starve the daemon. */
    posix_spawnattr_setschedpolicy(&attributes, SCHED_OTHER);
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                         (sched_getscheduler(0) == SCHED_FIFO ? POSIX_SPAWN_SETSCHEDULER : 0));
    pid_t pid;
    failure = posix_spawnp(&pid, plugin->python, actions, &attributes, (char **)arguments, environ);
    child->pid = failure ? 0 : pid;
    posix_spawnattr_destroy(&attributes);
    return failure;
}

/* The child's descriptor N is `fds[N]`. They go by way of higher numbers, so that none is
 * overwritten before its turn. */
static int spawn(struct child *child, const int fds[FD_COUNT])
{
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions), copies[FD_COUNT], count = 0;
    if (failure)
        return failure;
    for (; !failure && count < FD_COUNT; count++) {
        copies[count] = fcntl(fds[count], F_DUPFD_CLOEXEC, FD_COUNT);
        failure = copies[count] < 0
                      ? errno
                      : posix_spawn_file_actions_adddup2(&actions, copies[count], count);
    }
    failure = failure ? failure : spawn_with(child, &actions);
    while (count > 0)
        close_fd(&copies[--count]);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int open_and_spawn(struct child *child, const int shared[CHILD_SHARED_FDS])
{
    int control[2] = {-1, -1}, output[2] = {-1, -1}, lifeline[2] = {-1, -1};
    int script = memfd_create("roicast-worker", MFD_CLOEXEC);
    ssize_t length = (ssize_t)strlen(worker_script);
    errno = script < 0 ? errno : ENOMEM;
    bool is_open = script >= 0 && pwrite(script, worker_script, (size_t)length, 0) == length &&
                   socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) == 0 &&
                   pipe2(output, O_CLOEXEC) == 0 && pipe2(lifeline, O_CLOEXEC) == 0;
    int failure = !is_open ? errno
                           : spawn(child, (int[]){script, output[1], output[1], control[1],
                                                  lifeline[0], shared[0], shared[1], shared[2]});
    /* When the daemon's end of this pipe closes, the kernel kills the group. Unlike
     * PR_SET_PDEATHSIG, that reaches grandchildren and does not depend on the starting thread. */
    if (!failure &&
        (fcntl(lifeline[0], F_SETOWN, -child->pid) != 0 ||
         fcntl(lifeline[0], F_SETSIG, SIGKILL) != 0 || fcntl(lifeline[0], F_SETFL, O_ASYNC) != 0))
        log_once(LOG_LEVEL_WARNING, "a Python plugin that hangs may outlive the daemon");

    child->control = control[0];
    child->output = output[0];
    child->lifeline = lifeline[1];
    close_fd(&script);
    close_fd(&control[1]);
    close_fd(&output[1]);
    close_fd(&lifeline[0]);
    return failure;
}

static void release(struct child *child)
{
    child->pid = 0;
    close_fd(&child->control);
    close_fd(&child->output);
    close_fd(&child->lifeline);
    buffer_free(&child->inbox);
    buffer_free(&child->stack);
    buffer_free(&child->line);
    child->inbox = child->stack = child->line = (struct buffer){0};
}

bool child_start(struct child *child, const int shared[CHILD_SHARED_FDS], struct error *err)
{
    int failure = open_and_spawn(child, shared);
    if (!failure)
        return true;
    release(child);
    return error_set_config_errno(err, failure, "cannot run the interpreter in its key python, %s",
                                  child->plugin->python);
}

static void log_output(struct child *child, const char *text, size_t length)
{
    const char *name = child->plugin->section->name;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= child->quota_ends_ns) {
        child->quota_ends_ns = now_ns + NS_PER_S;
        child->quota = LINES_PER_SECOND;
    }
    if (child->quota > 0) {
        child->quota--;
        log_info("plugin %s: %.*s", name, (int)MIN(length, LONGEST_LINE), text);
    } else if (!child->was_silenced) {
        child->was_silenced = true;
        log_warning("plugin %s prints more than %d lines a second; the rest is left out", name,
                    LINES_PER_SECOND);
    }
}

static void drop_front(struct buffer *buffer, size_t count)
{
    buffer->size -= count;
    memmove(buffer->data, buffer->data + count, buffer->size);
}

/* For a descriptor that is readable. Closes it at its end. */
static void read_into(int *fd, struct buffer *buffer)
{
    char *room = buffer->size < LONGEST_MESSAGE ? buffer_reserve(buffer, READ_BYTES) : NULL;
    ssize_t count = room ? read(*fd, room, READ_BYTES) : 0;
    if (count > 0)
        buffer->size += (size_t)count;
    else if (count == 0 || errno != EINTR)
        close_fd(fd);
}

static void read_output(struct child *child)
{
    struct buffer *line = &child->line;
    read_into(&child->output, line);
    size_t done = 0;
    while (done < line->size) {
        const char *text = line->data + done, *end = memchr(text, '\n', line->size - done);
        size_t length = end ? (size_t)(end - text) : line->size - done;
        if (!end && length < LONGEST_LINE && child->output >= 0)
            break;
        log_output(child, text, length);
        done += length + (end != NULL);
    }
    if (done > 0)
        drop_front(line, done);
}

size_t child_poll(struct child *child, const char *bytes, size_t count, int64_t deadline_ns)
{
    struct pollfd watched[] = {{child->control, count > 0 ? POLLIN | POLLOUT : POLLIN},
                               {child->output, POLLIN},
                               {child->interrupt->fd, POLLIN}};
    int64_t left_ns = deadline_ns - clock_now_ns();
    /* A closed socket mostly means that the process is just ending, which wakes nobody. */
    left_ns = MIN(left_ns, child->control < 0 ? 2 * NS_PER_MS : ENDING_NS);
    if (poll(watched, COUNT_OF(watched), left_ns > 0 ? (int)(left_ns / NS_PER_MS) + 1 : 0) <= 0)
        return 0;
    if (watched[2].revents)
        wake_clear(child->interrupt);
    if (watched[1].revents)
        read_output(child);
    if (watched[0].revents & ~POLLOUT) {
        read_into(&child->control, &child->inbox);
        return 0;
    }
    ssize_t sent =
        watched[0].revents ? send(child->control, bytes, count, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
    return (size_t)MAX(sent, 0);
}

static bool is_new_fault(struct child *child, const char *key)
{
    uint64_t hash = 0;
    for (const char *c = key; *c; c++)
        hash = hash * 31 + (unsigned char)*c;
    for (size_t i = 0; i < child->fault_count; i++) {
        if (child->faults[i] == hash)
            return false;
    }
    if (child->fault_count == CHILD_REMEMBERED_FAULTS)
        return false;
    child->faults[child->fault_count++] = hash;
    return true;
}

static void log_fault(struct child *child, const char *key, const char *text)
{
    if (!key || !text || !text[0] || !is_new_fault(child, key))
        return;
    for (size_t i = 0; *text && i < TRACEBACK_LINES; i++) {
        size_t length = strcspn(text, "\n");
        if (length > 0)
            log_error("plugin %s: %.*s", child->plugin->section->name, (int)length, text);
        text += length + (text[length] != '\0');
    }
}

json_t *child_take_message(struct child *child)
{
    struct buffer *inbox = &child->inbox;
    json_t *message = NULL;
    for (const char *end;
         !message && inbox->size > 0 && (end = memchr(inbox->data, '\n', inbox->size));) {
        size_t length = (size_t)(end + 1 - inbox->data);
        message = json_loadb(inbox->data, length, 0, NULL);
        bool is_own_frame = memmem(inbox->data, length, "\"<stdin>\"", strlen("\"<stdin>\""));
        if (!message && !is_own_frame && child->stack.size < READ_BYTES)
            buffer_append(&child->stack, inbox->data, length);
        drop_front(inbox, length);
    }
    log_fault(child, json_string_value(json_object_get(message, "place")),
              json_string_value(json_object_get(message, "traceback")));
    return message;
}

bool child_has_ended(struct child *child, struct error *err)
{
    /* It is not reaped yet, so that its number still names its group. */
    siginfo_t end = {0};
    if (waitid(P_PID, (id_t)child->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0)
        return !error_set_config(err, "its process has ended");
    if (end.si_pid == 0)
        return false;
    return end.si_code == CLD_EXITED
               ? !error_set_config(err, "its process ended with status %d", end.si_status)
               : !error_set_config(err, "its process died of signal %d (%s)", end.si_status,
                                   strsignal(end.si_status));
}

size_t child_resident_bytes(const struct child *child)
{
    char path[40], text[128] = "";
    snprintf(path, sizeof path, "/proc/%d/statm", child->pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *second = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close_fd(&fd);
    return second ? strtoul(second, NULL, 10) * (size_t)getpagesize() : 0;
}

/* Also reads what it has left in its socket and its pipe. */
static void await_end(struct child *child, int64_t patience_ns)
{
    struct error unused;
    int64_t deadline_ns = clock_now_ns() + patience_ns;
    while ((!child_has_ended(child, &unused) ||
            poll((struct pollfd[]){{child->control, POLLIN}, {child->output, POLLIN}}, 2, 0) > 0) &&
           clock_now_ns() < deadline_ns) {
        child_poll(child, NULL, 0, deadline_ns);
        for (json_t *message; (message = child_take_message(child));)
            json_decref(message);
    }
}

/* A process that is stuck in a driver is left as a zombie. */
static void end_group(struct child *child)
{
    await_end(child, ENDING_NS);
    kill(-child->pid, SIGKILL);
    await_end(child, 4 * ENDING_NS);
    waitpid(child->pid, NULL, WNOHANG);
}

void child_stop(struct child *child)
{
    if (child->pid == 0)
        return;
    shutdown(child->control, SHUT_WR);
    end_group(child);
    release(child);
}

void child_kill(struct child *child, const char *cause)
{
    if (child->pid == 0)
        return;
    kill(child->pid, SIGUSR2);
    end_group(child);
    if (strstr(buffer_text(&child->stack), "File"))
        log_fault(child, cause, child->stack.data);
    release(child);
}
