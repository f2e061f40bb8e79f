#include "client/ctl/reader.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/lib/url.h"

/* A signal that comes just before a wait is noticed after this. */
#define LONGEST_WAIT_NS (200 * NS_PER_MS)

enum { GRACE_S = 5 };

static volatile sig_atomic_t is_stopped;

/* The alarm ends a program that is stuck because nobody reads its output. */
static void on_signal(int number)
{
    (void)number;
    is_stopped = true;
    alarm(GRACE_S);
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    struct sigaction hangup;
    bool is_under_nohup = sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (numbers[i] != SIGHUP || !is_under_nohup)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
}

bool reader_open(struct reader *reader, const struct options *options, struct error *err)
{
    int64_t duration_ns = options->duration_ns;
    *reader = (struct reader){options, .deadline_ns = duration_ns ? clock_now_ns() + duration_ns
                                                                  : NO_DEADLINE};
    struct url url;
    if (!url_parse(options->address, &url, err))
        return false;
    reader->is_file = url.transport == TRANSPORT_FILE;
    catch_signals();
    err->code = ERROR_FAILURE;
    reader->client = roicast_open(options->address, err->text, sizeof err->text);
    return reader->client != NULL;
}

void reader_close(struct reader *reader)
{
    selection_free(&reader->selection);
    roicast_close(reader->client);
}

bool reader_is_interrupted(void)
{
    return is_stopped;
}

bool reader_is_over(const struct reader *reader)
{
    return is_stopped || clock_now_ns() >= reader->deadline_ns;
}

int reader_timeout_ms(const struct reader *reader, int64_t due_ns)
{
    int64_t left_ns = MIN(due_ns, reader->deadline_ns) - clock_now_ns();
    return (int)((MAX(MIN(left_ns, LONGEST_WAIT_NS), 0) + NS_PER_MS - 1) / NS_PER_MS);
}

bool reader_take_hello(struct reader *reader, struct error *err)
{
    bool is_first = !reader->has_rois && roicast_roi_name(reader->client, 0);
    reader->has_hello = true;
    reader->has_rois = reader->has_rois || is_first;
    return selection_make(&reader->selection, reader->client, reader->options, err) &&
           (!is_first || selection_check(&reader->selection, reader->client, reader->options, err));
}

bool reader_check_received(const struct reader *reader, struct error *err)
{
    const char *reason = roicast_error(reader->client);
    if (reader->has_hello || is_stopped)
        return true;
    if (reader->is_file)
        return error_set(err, "%s holds no results of roicastd", reader->options->address);
    return error_set_code(err, ERROR_UNREACHABLE,
                          "%s%s; check that roicastd is running, and that this is the address of "
                          "one of its [output] sections",
                          reason[0] ? reason : "nothing has come from ",
                          reason[0] ? "" : reader->options->address);
}

bool reader_check_end(const struct reader *reader, int kind, struct error *err)
{
    if (kind == ROICAST_END) {
        const char *reason = roicast_text(reader->client, "error");
        return !reason || error_set(err, "the daemon has failed: %s", reason);
    }
    return reader_check_received(reader, err) &&
           error_set_code(err, ERROR_UNREACHABLE,
                          "%s, with no end message: the daemon has died or dropped this client, "
                          "or it has stopped and the output's messages key leaves out end%s",
                          roicast_error(reader->client),
                          reader->options->stops_at_end ? "" : "; --follow would connect again");
}
