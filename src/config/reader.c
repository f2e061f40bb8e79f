/* inih sorts lines into comments, sections and keys. Left alone it would split a line at 200
 * bytes, join an indented key to the one above, skip empty sections and keep quotes. So it is
 * handed each line without indentation and only as far as the `=`, and the value is then taken
 * from the whole line. */
#include "config/reader.h"

#include <dirent.h>
#include <errno.h>
#include <ini.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/line.h"
#include "config/text_file.h"

#define MAX_CONFIG_BYTES (16 * MIB)

enum { MAX_LINE_KIB = 64, MAX_LONG_LINE_KIB = 256 };

/* Handed to inih after each header, so that it reports even a section without keys. */
#define PROBE_LINE "probe ="

struct reader {
    struct config *config;
    struct config_section *section;
    struct config_origin origin;
    char *rest;        /* The lines still to come. */
    const char *start; /* Of the current one. */
    const char *line;  /* The same, without indentation. */
    enum { LINE_SEEN, LINE_AWAITS_PROBE, LINE_AWAITS_HANDLER } state;
    bool has_failed;
    struct error *err;
};

/* Cuts off the next line, which may end in LF, CRLF or CR. */
static char *take_line(struct reader *reader)
{
    char *line = reader->rest;
    char *end = line + strcspn(line, "\r\n");
    reader->rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    reader->origin.line++;
    return line;
}

static bool fail(struct reader *reader)
{
    reader->has_failed = true;
    return config_locate(reader->err, reader->origin, NULL, NULL);
}

static bool fail_syntax(struct reader *reader)
{
    if (strcasestr(reader->line, "password")) /* The line is not shown, in case it holds one. */
        error_set_config(reader->err, "this is not KEY = VALUE, a [section] or a comment");
    else if (reader->line[0] == '[')
        error_set_config(reader->err,
                         "'%.60s' is not a section header; write [KIND] or "
                         "[KIND NAME] on a line of its own",
                         reader->line);
    else
        error_set_config(reader->err,
                         "'%.60s' is not KEY = VALUE, a [section] or a comment "
                         "(which starts with ; or #)",
                         reader->line);
    text_file_blame_encoding(slice_of(reader->line), reader->err);
    return fail(reader);
}

static bool check_length(struct reader *reader, const char *line)
{
    size_t length = strlen(line), limit_kib = MAX_LINE_KIB;
    if (length > limit_kib * KIB && reader->section) {
        const struct config_kind *kind = reader->section->kind;
        struct slice key = slice_trim((struct slice){line, strcspn(line, "=:")});
        for (size_t i = 0; i < kind->key_count; i++) {
            if (kind->keys[i].is_long && slice_is(key, kind->keys[i].name))
                limit_kib = MAX_LONG_LINE_KIB;
        }
    }
    if (length <= limit_kib * KIB)
        return true;
    error_set_config(reader->err, "the line is longer than the limit of %zu KiB", limit_kib);
    return fail(reader);
}

/* Moves to the next line that says something. False at the end or on an error. */
static bool advance(struct reader *reader)
{
    while (*reader->rest) {
        char *line = take_line(reader);
        if (!check_length(reader, line))
            return false;
        line_normalise_spaces(line);
        reader->start = line;
        reader->line = line + strspn(line, " \t\f\x1a");
        if (!strchr(";#", reader->line[0]))
            return true;
    }
    return false;
}

static char *give_line(char *out, int size, void *context)
{
    struct reader *reader = context;
    if (reader->state == LINE_AWAITS_PROBE) {
        reader->state = LINE_AWAITS_HANDLER;
        snprintf(out, (size_t)size, PROBE_LINE);
        return out;
    }
    /* inih goes on after a line that it cannot read, and only skips the handler. */
    if (reader->state == LINE_AWAITS_HANDLER)
        fail_syntax(reader);
    if (reader->has_failed || !advance(reader))
        return NULL;

    bool is_header = reader->line[0] == '[';
    size_t head = strcspn(reader->line, is_header ? "]" : "=:");
    struct slice start = slice_trim((struct slice){reader->line, head});
    snprintf(out, (size_t)size, "%.*s%.1s", (int)MIN(start.length, (size_t)size - 4), start.start,
             reader->line + head);
    reader->state = is_header ? LINE_AWAITS_PROBE : LINE_AWAITS_HANDLER;
    return out;
}

/* From the line itself, since inih cuts a header short at 49 bytes. */
static bool open_section(struct reader *reader)
{
    const char *close = strchr(reader->line, ']');
    if (!close || !strchr(";#", close[1 + strspn(close + 1, " \t")]))
        return fail_syntax(reader);

    const char *start = reader->line + 1 + strspn(reader->line + 1, " \t");
    struct slice kind = {start, strcspn(start, " \t]")};
    struct slice name =
        slice_trim((struct slice){start + kind.length, (size_t)(close - start) - kind.length});
    if (name.length >= 2 && name.start[0] == '"' && name.start[name.length - 1] == '"')
        name = (struct slice){name.start + 1, name.length - 2};

    reader->section = config_open_section(reader->config, kind, name, reader->origin, reader->err);
    return reader->section != NULL;
}

static bool set_key(struct reader *reader, const char *key)
{
    struct slice value;
    if (!reader->section) {
        error_set_config(reader->err,
                         "'%.60s' stands before any section; put a header such as "
                         "[source] above it",
                         key);
        return fail(reader);
    }
    if (!line_read_value(reader->line + strcspn(reader->line, "=:") + 1, &value, reader->err))
        return config_locate(reader->err, reader->origin, reader->section, key);
    struct config_origin origin = reader->origin;
    origin.indent = (unsigned)slice_characters(
        (struct slice){reader->start, (size_t)(value.start - reader->start)});
    return config_set(reader->section, slice_of(key), value, origin, reader->err);
}

static int handle_line(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    (void)value;
    struct reader *reader = context;
    reader->state = LINE_SEEN;
    reader->has_failed = !(reader->line[0] == '[' ? open_section(reader) : set_key(reader, key));
    return !reader->has_failed;
}

bool config_read_text(struct config *config, const char *path, struct buffer *text,
                      struct error *err)
{
    config->bytes_read += text->size;
    if (config->bytes_read > MAX_CONFIG_BYTES)
        return error_set_config(err, "%s:1: the configuration is larger than the limit of 16 MiB",
                                path);

    struct reader reader = {.config = config, .rest = text->data, .err = err};
    if (!config_begin_layer(config, path, &reader.origin, err))
        return false;
    if (ini_parse_stream(give_line, &reader, handle_line, &reader) != 0 && !reader.has_failed)
        return error_set_config(err, "%s:1: cannot be read as an INI file", path);
    return !reader.has_failed;
}

static bool read_file(struct config *config, const char *path, struct error *err)
{
    struct buffer text = {0};
    bool is_read = text_file_load(path, MAX_CONFIG_BYTES - config->bytes_read, &text, err) &&
                   config_read_text(config, path, &text, err);
    buffer_free(&text);
    return is_read;
}

static int is_drop_in(const struct dirent *entry)
{
    const char *extension = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && extension && slice_is(slice_of(extension), ".ini");
}

bool config_read(struct config *config, const char *path, struct error *err)
{
    if (!read_file(config, path, err))
        return false;

    char folder[PATH_MAX + 8], drop_in[sizeof folder + NAME_MAX + 2];
    snprintf(folder, sizeof folder, "%s.d", path);
    struct dirent **entries;
    int count = scandir(folder, &entries, is_drop_in, alphasort);
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG ||
               error_set_config_errno(err, errno, "%s: cannot list the folder", folder);

    bool is_read = true;
    for (int i = 0; i < count; i++) {
        snprintf(drop_in, sizeof drop_in, "%s/%s", folder, entries[i]->d_name);
        is_read = is_read && read_file(config, drop_in, err);
        free(entries[i]);
    }
    free(entries);
    return is_read;
}
