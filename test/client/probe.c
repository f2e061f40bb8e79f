/* probe ADDRESS [ROI FIELD]...: a program with an event loop of its own. It prints a line of JSON
 * for all that the library returns, and ends with the file or with its standard input.
 *
 * It takes one message for each wake-up and never sets a time-out, so it stops for good if the
 * descriptor ever fails to show work. */
#include <math.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "client/lib/roicast.h"

enum { MOST_FIELDS = 8 };

static void print_values(struct roicast_field *field)
{
    printf("[");
    for (size_t i = 0; i < roicast_field_length(field); i++) {
        double value = roicast_field_real(field, i);
        printf("%s", i > 0 ? "," : "");
        printf(isnan(value) ? "null" : "%.17g", value);
    }
    printf("]");
}

static void print(const struct roicast *client, int kind, struct roicast_field **fields,
                  long idle_count)
{
    if (roicast_json(client)) {
        puts(roicast_json(client));
    } else if (kind == ROICAST_FRAME) {
        printf("{\"type\":\"frame\",\"seq\":%lld,\"run\":%lld,\"values\":[",
               (long long)roicast_integer(client, "seq"),
               (long long)roicast_integer(client, "run"));
        for (size_t i = 0; fields[i]; i++) {
            printf("%s", i > 0 ? "," : "");
            print_values(fields[i]);
        }
        puts("]}");
    } else {
        printf("{\"type\":\"%s\",\"error\":\"%s\",\"idle_count\":%ld}\n",
               kind == ROICAST_DISCONNECTED ? "disconnected"
               : kind == ROICAST_DAMAGED    ? "damaged"
                                            : "finished",
               roicast_error(client), idle_count);
    }
    fflush(stdout);
}

static void run(struct roicast *client, struct roicast_field **fields)
{
    /* epoll forgets a descriptor that is closed, so one that is replaced would go unheard. */
    int loop = epoll_create1(0), kind = ROICAST_NOTHING;
    struct epoll_event event = {EPOLLIN, {.fd = STDIN_FILENO}};
    epoll_ctl(loop, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    event.data.fd = roicast_fd(client);
    epoll_ctl(loop, EPOLL_CTL_ADD, event.data.fd, &event);
    puts("{\"type\":\"opened\"}");
    fflush(stdout);

    for (long idle_count = 0; kind != ROICAST_FINISHED && epoll_wait(loop, &event, 1, -1) == 1 &&
                              event.data.fd != STDIN_FILENO;) {
        if ((kind = roicast_next(client, 0)) == ROICAST_NOTHING)
            idle_count++;
        else
            print(client, kind, fields, idle_count);
    }
    close(loop);
}

int main(int argc, char **argv)
{
    char error[256];
    struct roicast *client = roicast_open(argv[1], error, sizeof error);
    if (!client) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    struct roicast_field *fields[MOST_FIELDS + 1] = {0};
    for (int i = 0; i < MOST_FIELDS && 3 + 2 * i < argc; i++)
        fields[i] = roicast_field_create(client, argv[2 + 2 * i], argv[3 + 2 * i]);
    run(client, fields);
    for (size_t i = 0; fields[i]; i++)
        roicast_field_destroy(fields[i]);
    roicast_close(client);
    return 0;
}
