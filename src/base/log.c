#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "base/thread.h"
#include "base/wake.h"

enum { LINE_BYTES = 1100, QUEUED_LINES = 128, LINES_KEPT_FOR_FATAL = 4 };

struct line {
    atomic_bool is_ready;
    char text[LINE_BYTES];
};

static struct {
    _Atomic enum log_level level;
    atomic_bool is_queued, should_stop;
    _Atomic uint64_t claimed, written, dropped;
    struct line lines[QUEUED_LINES];
    struct wake wake, stopped;
    struct thread thread;
} logger = {.level = LOG_LEVEL_INFO};

void log_set_level(enum log_level level)
{
    logger.level = level;
}

static void write_text(const char *text)
{
    struct iovec whole = {.iov_base = (char *)text, .iov_len = strlen(text)};
    size_t written;
    io_write_all(STDERR_FILENO, &whole, 1, &written); /* A failure has nowhere to go. */
}

static void write_queued_lines(void)
{
    for (;;) {
        struct line *line = &logger.lines[logger.written % QUEUED_LINES];
        if (!line->is_ready)
            break;
        write_text(line->text);
        line->is_ready = false;
        logger.written++;
    }

    unsigned long long dropped = atomic_exchange(&logger.dropped, 0);
    if (dropped > 0) {
        char text[96];
        snprintf(text, sizeof text, "warning: %llu log lines were dropped\n", dropped);
        write_text(text);
    }
}

static void run_writer(void *unused)
{
    (void)unused;
    for (bool is_last = false; !is_last;) {
        wake_wait(&logger.wake, -1, NO_DEADLINE);
        is_last = logger.should_stop;
        write_queued_lines();
    }
    wake_signal(&logger.stopped);
}

bool log_start(struct error *err)
{
    logger.should_stop = false;
    logger.is_queued = wake_open(&logger.wake, err) && wake_open(&logger.stopped, err) &&
                       thread_start(&logger.thread, "log", run_writer, NULL, err);
    return logger.is_queued;
}

void log_stop(void)
{
    if (logger.is_queued) {
        logger.should_stop = true;
        wake_signal(&logger.wake);
        struct wake nobody = {.fd = -1};
        if (!wake_wait(&nobody, logger.stopped.fd, clock_now_ns() + NS_PER_S))
            return; /* The writer is stuck and keeps what it holds; later lines still queue. */
        thread_join(&logger.thread);
        logger.is_queued = false;
    }
    wake_close(&logger.wake);
    wake_close(&logger.stopped);
}

static struct line *claim_line(size_t most_queued)
{
    for (;;) {
        uint64_t written = logger.written;
        uint64_t number = logger.claimed;
        if (number - written >= most_queued)
            return NULL;
        if (atomic_compare_exchange_weak(&logger.claimed, &number, number + 1))
            return &logger.lines[number % QUEUED_LINES];
    }
}

static void emit(const char *prefix, char *message, size_t most_queued)
{
    /* File names and values come from outside: keep them from forging lines or escapes. */
    for (char *c = message; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    }

    struct line direct;
    struct line *line = logger.is_queued ? claim_line(most_queued) : &direct;
    if (!line) {
        logger.dropped++;
        return;
    }
    snprintf(line->text, sizeof line->text, "%s%s\n", prefix, message);
    if (line == &direct) {
        write_text(line->text);
        return;
    }
    line->is_ready = true;
    wake_signal(&logger.wake);
}

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {"error: ", "warning: ", "", "debug: "};
    if (level > logger.level)
        return;

    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    emit(prefixes[level], message, QUEUED_LINES - LINES_KEPT_FOR_FATAL);
}

void log_fatal(const struct error *err)
{
    struct error copy = *err;
    emit(err->code == ERROR_CONFIG ? "" : "error: ", copy.text, QUEUED_LINES);
}
