#include "output/file/tail.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wire/csv.h"
#include "wire/message.h"

#define HELLO_START "{\"type\":\"hello\",\"run\":"
#define BINARY_START "ROIC\1"

/* Wherever the last frame record was cut, its header and the one before lie within this. */
#define RECORD_REACH_BYTES (WIRE_MAX_RECORD_BYTES + 2 * (size_t)WIRE_HEADER_BYTES)
#define LONGEST_TEXT_BYTES (128 * MIB)

enum { KIND_OFFSET = 5, LENGTH_OFFSET = 8 };

/* The last bytes of the file. */
struct window {
    const char *start, *end;
    bool is_widest; /* No wider window will be tried. */
};

enum match { MATCH_NONE, MATCH_SO_FAR, MATCH_WHOLE };

/* Whether the text starts with `pattern`, in which # stands for an integer. */
static enum match match(const char *text, const char *end, const char *pattern)
{
    for (; *pattern; pattern++) {
        text += *pattern == '#' && text < end && *text == '-';
        if (text == end)
            return MATCH_SO_FAR;
        if (*pattern == '#' ? !isdigit((unsigned char)*text) : *text != *pattern)
            return MATCH_NONE;
        text++;
        while (*pattern == '#' && text < end && isdigit((unsigned char)*text))
            text++;
    }
    return MATCH_WHOLE;
}

static enum match match_json(const char *text, const char *end)
{
    enum match best = MATCH_NONE;
    for (const char *const *name = message_names; *name; name++) {
        char pattern[48];
        snprintf(pattern, sizeof pattern, "{\"type\":\"%s\",\"run\":#,", *name);
        enum match own = match(text, end, pattern);
        best = MAX(best, own);
    }
    return best;
}

static enum match match_row(const char *text, const char *end)
{
    enum match frame = match(text, end, "#,#,#,,"), gap = match(text, end, "#,,,#,");
    return MAX(frame, gap);
}

static const char *find(const char *start, const char *end, const char *text)
{
    return memmem(start, (size_t)(end - start), text, strlen(text));
}

/* Where a run starts, in any encoding; or NULL. */
static const char *find_run(const char *start, const char *end)
{
    const char *hello = find(start, end, HELLO_START);
    return hello ? hello : find(start, end, CSV_HEADER_START);
}

static size_t count_commas(const char *text, const char *end)
{
    size_t count = 0;
    for (; text < end; text++)
        count += *text == ',';
    return count;
}

static bool is_whole_object(const char *text, const char *end)
{
    size_t depth = 0;
    for (bool is_quoted = false; text < end; text++) {
        if (*text == '\\' && text + 1 < end)
            text++;
        else if (*text == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted && *text == '{')
            depth++;
        else if (!is_quoted && *text == '}' && --depth == 0)
            return true;
    }
    return false;
}

/* `size` becomes that of the whole message, or stays 0 if its header is cut short. */
static bool read_header(const char *header, const char *end, size_t *size)
{
    size_t count = MIN((size_t)(end - header), (size_t)LENGTH_OFFSET);
    *size = 0;
    if (memcmp(header, BINARY_START "\1\0", count) != 0 &&
        memcmp(header, BINARY_START "\2\0", count) != 0)
        return false;
    if (end - header < WIRE_HEADER_BYTES)
        return true;
    uint32_t length;
    memcpy(&length, header + LENGTH_OFFSET, sizeof length);
    *size = WIRE_HEADER_BYTES + (size_t)length;
    return length <= (header[KIND_OFFSET] == 1 ? LONGEST_TEXT_BYTES : WIRE_MAX_RECORD_BYTES);
}

static bool is_followed_by_a_run(const char *header, const char *end)
{
    const char *run = find_run(header, end);
    bool is_own_text = run && run - header == WIRE_HEADER_BYTES && header[KIND_OFFSET] == 1 &&
                       !memchr(run, '\n', (size_t)(end - run));
    return is_own_text ? find_run(run + 1, end) != NULL : run != NULL;
}

/* Follows the binary messages by their lengths, from the earliest, so that pixels which spell a
 * header are stepped over. Returns where the last whole one ends, or NULL; and sets `torn` if one
 * is cut. Earlier releases left their torn records in the middle, so the chain may break. */
static const char *follow_messages(struct window window, const char **torn)
{
    const char *reached = NULL, *end = window.end;
    for (const char *at = find(window.start, end, BINARY_START); at;) {
        const char *last = at;
        size_t size = 0;
        while (at < end && read_header(at, end, &size) && size > 0 && size <= (size_t)(end - at)) {
            last = at;
            reached = at += size;
        }
        if (at == end)
            break;
        if (read_header(at, end, &size) && !is_followed_by_a_run(at, end)) {
            *torn = at;
            break;
        }
        at = find(last + 1, end, BINARY_START);
    }
    return reached;
}

/* NULL if the line may have begun before `start`. */
static const char *start_of_line(const char *start, const char *end, bool starts_a_line)
{
    const char *feed = memrchr(start, '\n', (size_t)(end - start));
    return feed ? feed + 1 : starts_a_line ? start : NULL;
}

/* False if it takes a wider window to tell. */
static bool classify_lines(struct window window, bool follows_binary, struct tail *tail)
{
    const char *end = window.end;
    bool starts_a_line = follows_binary || window.is_widest;
    const char *last = start_of_line(window.start, end, starts_a_line);
    if (!last)
        return false;
    const char *before =
        last > window.start ? start_of_line(window.start, last - 1, starts_a_line) : NULL;

    /* We write no carriage return, so another program has saved such a line. */
    bool is_plain = before && !memchr(before, '\r', (size_t)(last - before));
    bool follows_csv = is_plain && (match_row(before, last) == MATCH_WHOLE ||
                                    match(before, last, CSV_HEADER_START) == MATCH_WHOLE);
    bool follows_ours = follows_csv || (is_plain && match_json(before, last) == MATCH_WHOLE) ||
                        (follows_binary && last == window.start);
    if (!follows_ours && !starts_a_line)
        return false;

    /* A fragment too short to recognise counts as ours only if the line before it is ours. */
    enum match needed = follows_ours ? MATCH_SO_FAR : MATCH_WHOLE;
    bool is_json = match_json(last, end) >= needed;
    size_t size;
    bool is_row = follows_csv && match_row(last, end) != MATCH_NONE;
    tail->may_be_cut = is_row && count_commas(last, end) >= count_commas(before, last);
    tail->lacks_line_feed = tail->may_be_cut || (is_json && is_whole_object(last, end));
    if (!tail->lacks_line_feed &&
        (is_json || is_row || match(last, end, CSV_HEADER_START) >= needed ||
         (follows_ours && read_header(last, end, &size) && size == 0)))
        tail->torn_bytes = (size_t)(end - last);
    return true;
}

/* False if it takes a wider window to tell. */
static bool classify(struct window window, struct tail *tail)
{
    const char *torn = NULL, *reached = follow_messages(window, &torn);
    struct window rest = {reached ? reached : window.start, window.end, window.is_widest};
    *tail = (struct tail){.torn_bytes = torn ? (size_t)(window.end - torn) : 0};
    if (!torn && !classify_lines(rest, reached != NULL, tail))
        return false;
    /* A narrow window may start inside a whole record, whose pixels can look like anything. */
    return (tail->torn_bytes == 0 && !tail->lacks_line_feed) || window.is_widest ||
           (size_t)(window.end - window.start) >= RECORD_REACH_BYTES;
}

/* A file that has shrunk meanwhile gives ENODATA. */
static int read_at(int fd, char *bytes, size_t count, off_t offset)
{
    for (size_t done = 0; done < count;) {
        ssize_t result = pread(fd, bytes + done, count - done, offset + (off_t)done);
        if (result <= 0)
            return result < 0 ? errno : ENODATA;
        done += (size_t)result;
    }
    return 0;
}

int tail_identify(int fd, off_t size, enum file_contents *contents)
{
    char head[4 * KIB]; /* With room for a person's notes above the first run. */
    size_t count = MIN(sizeof head, (size_t)size);
    int failure = read_at(fd, head, count, 0);
    const char *end = failure ? head : head + count, *hello = find(head, end, HELLO_START);
    *contents = find(head, hello ? hello : end, CSV_HEADER_START) ? CONTENTS_CSV
                : hello                                           ? CONTENTS_MESSAGES
                                                                  : CONTENTS_OTHER;
    return failure;
}

int tail_examine(int fd, off_t size, struct tail *tail)
{
    static const size_t widths[] = {64 * KIB, 2 * MIB, RECORD_REACH_BYTES, LONGEST_TEXT_BYTES};
    *tail = (struct tail){0};
    enum file_contents contents;
    int failure = tail_identify(fd, size, &contents);
    bool is_classified = contents == CONTENTS_OTHER;

    for (size_t i = 0; !is_classified && i < COUNT_OF(widths); i++) {
        size_t count = MIN(widths[i], (size_t)size);
        bool is_widest = count == (size_t)size || i + 1 == COUNT_OF(widths);
        char *bytes = malloc(count);
        failure = bytes ? read_at(fd, bytes, count, size - (off_t)count) : ENOMEM;
        is_classified = failure || classify((struct window){bytes, bytes + count, is_widest}, tail);
        free(bytes);
    }
    if (failure)
        *tail = (struct tail){0};
    return failure == ENODATA ? 0 : failure;
}
