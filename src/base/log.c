#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/thread.h"
#include "base/wake.h"

enum { LINE_BYTES = 1100, QUEUED_LINES = 128, LINES_KEPT_FOR_FATAL = 4, REMEMBERED_LINES = 32 };

#define CLEAR_LINE "\r\033[K"

struct line {
    atomic_bool is_ready;
    char text[LINE_BYTES];
};

static struct {
    _Atomic enum log_level level;
    atomic_bool is_queued, should_stop, marks_priorities, shows_progress;
    _Atomic uint64_t claimed, written, dropped;
    _Atomic uint64_t remembered[REMEMBERED_LINES], remembered_count;
    struct line lines[QUEUED_LINES];
    struct wake wake, stopped;
    struct thread thread;
} logger = {.level = LOG_LEVEL_INFO};

void log_set_level(enum log_level level)
{
    logger.level = level;
}

void log_mark_priorities(void)
{
    logger.marks_priorities = true;
}

static const char *priority_of(enum log_level level)
{
    static const char *const marks[] = {"<3>", "<4>", "<6>", "<7>"};
    return logger.marks_priorities ? marks[level] : "";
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
        snprintf(text, sizeof text, "%swarning: %llu log lines were dropped\n",
                 priority_of(LOG_LEVEL_WARNING), dropped);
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
    logger.is_queued =
        wake_open(&logger.wake, err) && wake_open(&logger.stopped, err) &&
        thread_start(&logger.thread, "log", THREAD_BACKGROUND, run_writer, NULL, err);
    return logger.is_queued;
}

void log_stop(void)
{
    if (logger.is_queued) {
        logger.should_stop = true;
        wake_signal(&logger.wake);
        struct wake nobody = {.fd = -1};
        if (!wake_wait(&nobody, logger.stopped.fd, clock_now_ns() + NS_PER_S))
            return; /* The log thread is stuck in a write. Later lines are still queued. */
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

static void emit(enum log_level level, const char *prefix, char *message, const char *end,
                 size_t most_queued)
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
    snprintf(line->text, sizeof line->text, "%s%s%s%s%s", logger.shows_progress ? CLEAR_LINE : "",
             priority_of(level), prefix, message, end);
    if (line == &direct) {
        write_text(line->text);
        return;
    }
    line->is_ready = true;
    wake_signal(&logger.wake);
}

/* False if the message was logged lately. Messages are remembered by their FNV-1a hash. */
static bool is_new(const char *message)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (const char *c = message; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
    for (size_t i = 0; i < REMEMBERED_LINES; i++) {
        if (logger.remembered[i] == hash)
            return false;
    }
    logger.remembered[logger.remembered_count++ % REMEMBERED_LINES] = hash;
    return true;
}

PRINTF_LIKE(3, 0)
static void compose(enum log_level level, bool is_once, const char *format, va_list arguments)
{
    static const char *const prefixes[] = {"error: ", "warning: ", "", "debug: "};
    if (level > logger.level)
        return;

    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    if (!is_once || is_new(message))
        emit(level, prefixes[level], message, "\n", QUEUED_LINES - LINES_KEPT_FOR_FATAL);
}

void log_line(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(level, false, format, arguments);
    va_end(arguments);
}

void log_once(enum log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(level, true, format, arguments);
    va_end(arguments);
}

void log_progress(const char *text)
{
    char message[128];
    snprintf(message, sizeof message, "%s", text);
    if (logger.level < LOG_LEVEL_INFO)
        return;
    logger.shows_progress = true;
    emit(LOG_LEVEL_INFO, "", message, "", QUEUED_LINES - LINES_KEPT_FOR_FATAL);
}

void log_fatal(const struct error *err)
{
    struct error copy = *err;
    emit(LOG_LEVEL_ERROR, err->code == ERROR_CONFIG ? "" : "error: ", copy.text, "\n",
         QUEUED_LINES);
}
