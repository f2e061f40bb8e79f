#include "client/ctl/feed.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/lib/address.h"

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

bool feed_open(struct feed *feed, const struct options *options, struct error *err)
{
    int64_t duration_ns = options->duration_ns;
    *feed = (struct feed){options,
                          .deadline_ns = duration_ns ? clock_now_ns() + duration_ns : NO_DEADLINE};
    struct address address;
    if (!address_parse(options->address, &address, err))
        return false;
    feed->is_file = address.transport == TRANSPORT_FILE;
    catch_signals();
    err->code = ERROR_FAILURE;
    feed->client = roicast_open(options->address, err->text, sizeof err->text);
    return feed->client != NULL;
}

void feed_close(struct feed *feed)
{
    selection_free(&feed->selection);
    roicast_close(feed->client);
}

bool feed_is_interrupted(void)
{
    return is_stopped;
}

bool feed_is_over(const struct feed *feed)
{
    return is_stopped || clock_now_ns() >= feed->deadline_ns;
}

int feed_patience_ms(const struct feed *feed, int64_t due_ns)
{
    int64_t left_ns = MIN(due_ns, feed->deadline_ns) - clock_now_ns();
    return (int)((MAX(MIN(left_ns, LONGEST_WAIT_NS), 0) + NS_PER_MS - 1) / NS_PER_MS);
}

bool feed_take_hello(struct feed *feed, struct error *err)
{
    bool is_first = !feed->has_rois && roicast_roi_name(feed->client, 0);
    feed->has_hello = true;
    feed->has_rois = feed->has_rois || is_first;
    return selection_make(&feed->selection, feed->client, feed->options, err) &&
           (!is_first || selection_check(&feed->selection, feed->client, feed->options, err));
}

bool feed_check_heard(const struct feed *feed, struct error *err)
{
    const char *reason = roicast_error(feed->client);
    if (feed->has_hello || is_stopped)
        return true;
    if (feed->is_file)
        return error_set(err, "%s holds no results of roicastd", feed->options->address);
    return error_set_code(err, ERROR_UNREACHABLE,
                          "%s%s; check that roicastd is running, and that this is the address of "
                          "one of its [output] sections",
                          reason[0] ? reason : "nothing has come from ",
                          reason[0] ? "" : feed->options->address);
}
