#include "client/epics/settings.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/memory.h"
#include "base/thread.h"
#include "client/ctl/api.h"
#include "client/ctl/report.h"
#include "client/ctl/selection.h"
#include "client/ctl/text.h"
#include "client/epics/ioc.h"

#define READ_TIMEOUT_NS (3 * NS_PER_S)

enum { READ_PERIOD_MS = 1000 };

enum kind { RECT, CONTROL, REFERENCE };

struct setting {
    struct pv *pv;
    enum kind kind;
    char *name;
    double values[PV_MOST_WRITTEN]; /* The daemon's, at the latest reading. */
    enum pv_alarm alarm;            /* Of that reading. */
    bool was_refused;               /* Until a write succeeds or the value changes. */
};

static struct {
    struct options options;
    bool allows_writes;
    struct setting *items;
    size_t count, capacity;
    struct error failure; /* The latest that was logged. */
    struct thread thread;
    int wake_fd;
    atomic_bool is_stopping;
} settings;

void settings_wake(void)
{
    eventfd_write(settings.wake_fd, 1);
}

/* Notes a value that was read, or NULL for one that the daemon cannot read. */
static bool note(enum kind kind, const char *name, const double *values, bool is_writable,
                 struct error *err)
{
    struct setting *setting = NULL;
    for (size_t i = 0; !setting && i < settings.count; i++) {
        if (settings.items[i].kind == kind && strcmp(settings.items[i].name, name) == 0)
            setting = &settings.items[i];
    }
    if (!setting) {
        struct pv_description descriptions[] = {
            [RECT] = {name, "rect", "rect", PV_INT32, 4, "px"},
            [CONTROL] = {"control", name, "control", PV_DOUBLE},
            [REFERENCE] = {NULL, name, "command", PV_DOUBLE},
        };
        descriptions[kind].is_state = true;
        descriptions[kind].on_write = settings.allows_writes && is_writable ? settings_wake : NULL;
        struct setting *items = memory_grow(settings.items, &settings.capacity, settings.count + 1,
                                            sizeof *items, "the settings", err);
        if (!items)
            return false;
        settings.items = items;
        setting = &items[settings.count];
        *setting = (struct setting){.kind = kind};
        if (!pv_declare(&setting->pv, &descriptions[kind], err))
            return false;
        if (!(setting->name = strdup(name)))
            return error_set(err, "there is no memory left");
        settings.count++;
    }
    for (size_t i = 0; values && i < (kind == RECT ? 4U : 1U); i++) {
        setting->was_refused = setting->was_refused && setting->values[i] == values[i];
        setting->values[i] = values[i];
    }
    setting->alarm = values ? PV_GOOD : PV_NULL;
    return true;
}

static void mark_all(enum kind kind, enum pv_alarm alarm)
{
    for (size_t i = 0; i < settings.count; i++) {
        if (settings.items[i].kind == kind)
            settings.items[i].alarm = alarm;
    }
}

static bool read_rects(struct api *api, struct error *err)
{
    json_t *sections = api_get(api, "/api/v1/rois", err);
    if (!sections)
        return false;
    mark_all(RECT, PV_REMOVED);
    bool is_read = note(REFERENCE, "reference", &(double){0}, true, err);
    for (void *section = json_object_iter(sections); is_read && section;
         section = json_object_iter_next(sections, section)) {
        const char *name = json_object_iter_key(section);
        const char *text = report_text(json_object_iter_value(section), "rect", NULL);
        if (!text || !selection_list_chooses(settings.options.rois, name))
            continue;
        double rect[4];
        for (size_t i = 0; i < COUNT_OF(rect); i++) {
            char *end;
            rect[i] = (double)strtol(text + strspn(text, ", \t"), &end, 10);
            text = end;
        }
        is_read = note(RECT, name, rect, true, err);
    }
    json_decref(sections);
    return is_read;
}

static bool read_controls(struct api *api, struct error *err)
{
    json_t *answer = api_get(api, "/api/v1/controls", err);
    if (!answer)
        return false;
    mark_all(CONTROL, PV_REMOVED);
    const json_t *controls = json_object_get(answer, "controls");
    bool is_read = true;
    for (size_t i = 0; is_read && i < json_array_size(controls); i++) {
        const json_t *control = json_array_get(controls, i);
        const json_t *value = json_object_get(control, "value");
        const char *name = report_text(control, "name", NULL);
        const char *type = report_text(control, "type", "");
        double number = json_is_true(value) ? 1 : json_number_value(value);
        bool has_value = !json_is_null(value) || strcmp(type, "button") == 0;
        if (name && strcmp(type, "string") != 0)
            is_read = note(CONTROL, name, has_value ? &number : NULL,
                           !json_is_true(json_object_get(control, "read_only")), err);
    }
    json_decref(answer);
    return is_read;
}

static bool read_all(struct error *err)
{
    struct api api;
    struct options options = settings.options;
    options.timeout_ns = READ_TIMEOUT_NS;
    for (size_t i = 0; i < settings.count; i++)
        settings.items[i].alarm = PV_AWAY;
    return api_open(&api, &options, err) && read_rects(&api, err) && read_controls(&api, err);
}

static void append_path(struct buffer *path, const char *route, const char *name)
{
    buffer_printf(path, "/api/v1/%s/", route);
    for (; *name; name++)
        buffer_printf(path, "%%%02X", (unsigned char)*name);
}

/* A PUT replaces a whole section, so a rect goes with the ROI's other keys. */
static bool send_write(const struct setting *setting, const char *text, struct error *err)
{
    struct api api;
    if (!api_open(&api, &settings.options, err))
        return false;
    struct request request = {"POST", "/api/v1/reference"};
    struct buffer path = {0};
    char *body = NULL;
    if (setting->kind != REFERENCE) {
        bool is_rect = setting->kind == RECT;
        append_path(&path, is_rect ? "rois" : "controls", setting->name);
        error_set(err, "there is no memory left");
        json_t *keys = path.has_failed ? NULL
                       : is_rect       ? api_get(&api, path.data, err)
                                       : json_object();
        if (keys && json_object_set_new(keys, is_rect ? "rect" : "value", json_string(text)) == 0)
            body = json_dumps(keys, JSON_COMPACT);
        json_decref(keys);
        request = (struct request){"PUT", path.data, body};
    }
    json_t *answer = body || setting->kind == REFERENCE ? api_call(&api, &request, err) : NULL;
    bool is_sent = answer != NULL;
    json_decref(answer);
    free(body);
    buffer_free(&path);
    return is_sent;
}

static void take_write(struct setting *setting)
{
    double values[PV_MOST_WRITTEN];
    size_t count;
    if (!pv_take_write(setting->pv, values, &count))
        return;
    /* A screen's button writes 0 when it is let go. */
    if (setting->kind == REFERENCE && (count == 0 || values[0] == 0))
        return;
    char text[PV_MOST_WRITTEN * 32] = "";
    for (size_t i = 0; i < count; i++)
        sprintf(text + strlen(text), "%s%.15g", i > 0 ? ", " : "", values[i]);
    struct error err;
    setting->was_refused = !send_write(setting, text, &err);
    text_warn("a client wrote %s to %s%s%s%s", text, setting->name,
              setting->kind == RECT ? "'s rect" : "", setting->was_refused ? ", in vain: " : "",
              setting->was_refused ? err.text : "");
}

static void run(void *unused)
{
    (void)unused;
    for (bool is_last = false; !is_last;) {
        is_last = settings.is_stopping;
        for (size_t i = 0; i < settings.count; i++)
            take_write(&settings.items[i]);

        struct error err;
        if (read_all(&err))
            err.text[0] = '\0';
        else if (strcmp(err.text, settings.failure.text) != 0)
            text_warn("%s", err.text);
        settings.failure = err;

        for (size_t i = 0; i < settings.count; i++) {
            const struct setting *setting = &settings.items[i];
            bool shows_refusal = setting->was_refused && setting->alarm == PV_GOOD;
            pv_set(setting->pv,
                   (struct pv_value){PV_DOUBLE, setting->values, setting->kind == RECT ? 4 : 1,
                                     shows_refusal ? PV_REFUSED : setting->alarm});
        }
        eventfd_t wakes;
        if (!is_last && poll(&(struct pollfd){settings.wake_fd, POLLIN}, 1, READ_PERIOD_MS) > 0)
            eventfd_read(settings.wake_fd, &wakes);
    }
}

bool settings_open(const struct options *options, bool allows_writes, struct error *err)
{
    settings.options = *options;
    settings.allows_writes = allows_writes;
    if ((settings.wake_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return error_set_errno(err, errno, "cannot make an eventfd");
    struct api checked;
    return api_open(&checked, options, err) && note(REFERENCE, "reference", NULL, true, err) &&
           (read_all(err) || err->code == ERROR_UNREACHABLE || err->code == ERROR_FAILURE);
}

bool settings_start(struct error *err)
{
    return thread_start(&settings.thread, "settings", THREAD_BACKGROUND, run, NULL, err);
}

void settings_stop(void)
{
    settings.is_stopping = true;
    settings_wake();
    thread_join(&settings.thread);
}
