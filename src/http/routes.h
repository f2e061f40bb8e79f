/* The handlers of the routes, whose table is in server.c, and what they share. */
#pragma once

#include "http/host.h"
#include "http/request.h"

struct call {
    struct exchange *exchange;
    const struct query *query;
    const char *name; /* The last part of the path, where the route has one. */
    const struct http_host *host;
    const struct hello *hello; /* NULL before the first. */
    struct results_streams *results;
    struct pictures *pictures;
    size_t connection_count;
    const struct config_kind *section_kind; /* For the routes of sections. */
};

typedef void route_handler(const struct call *call);

route_handler get_metrics;
route_handler get_config, post_reload, delete_edits;
route_handler get_sections, get_section, put_section, delete_section;
route_handler get_controls, put_control;
route_handler get_recordings, get_recording, post_recording, delete_recording;
route_handler post_reference, delete_reference;
route_handler get_results, get_preview, get_snapshot, get_pixel;

/* One of the page's files. False if there is none of that name. */
bool page_has(const char *name);
route_handler get_page;

/* Hands the daemon a task, with the request's body as its keys if it takes any, and answers when it
 * is finished. `describe` is NULL for the usual answer to a change. */
void submit_task(const struct call *call, enum task_kind kind,
                 void (*describe)(struct task *, const struct loaded *));

/* The same for a new reference picture, which it copies. */
void submit_reference(const struct http_host *host, struct exchange *exchange, const uint8_t *pgm,
                      size_t size);

/* Appends "layout" and "restart_needed", as members of an object. */
void append_config_state(struct buffer *out, const struct loaded *loaded);
