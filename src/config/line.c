#include "config/line.h"

#include <ctype.h>
#include <string.h>

static const char *const odd_spaces[] = {"\u00a0", "\u202f", "\u2009", "\u2007",
                                         "\u3000", "\u200b", "\ufeff", NULL};

/* Editors pair typographic quotes in every way, so any of a family closes any other. */
static const char *const double_quotes[] = {"\"",     "\u201c", "\u201d", "\u201e",
                                            "\u00ab", "\u00bb", NULL};
static const char *const single_quotes[] = {"'", "\u2018", "\u2019", "\u201a", NULL};

/* The length of the first of `marks` with which `text` starts, or 0. */
static size_t mark_at(const char *text, const char *const *marks)
{
    for (; *marks; marks++) {
        if (text[0] == (*marks)[0] && strncmp(text, *marks, strlen(*marks)) == 0)
            return strlen(*marks);
    }
    return 0;
}

static const char *const *quotes_opened_at(const char *text)
{
    if (mark_at(text, double_quotes))
        return double_quotes;
    return mark_at(text, single_quotes) ? single_quotes : NULL;
}

void line_normalise_spaces(char *line)
{
    const char *const *quotes = NULL;
    char *out = line;
    char last = '\0'; /* The last character that was not a space. */
    for (const char *in = line; *in;) {
        size_t space = quotes ? 0 : mark_at(in, odd_spaces);
        if (space > 0) {
            *out++ = ' ';
            in += space;
            continue;
        }
        if (quotes && mark_at(in, quotes))
            quotes = NULL;
        else if (!quotes && (last == '=' || last == ':'))
            quotes = quotes_opened_at(in);
        if (!isspace((unsigned char)*in))
            last = *in;
        *out++ = *in++;
    }
    *out = '\0';
}

static bool is_comment_or_end(const char *text)
{
    text += strspn(text, " \t");
    return *text == '\0' || *text == ';' || *text == '#';
}

/* The length of `text` up to a comment, which needs a space before it. */
static size_t length_before_comment(const char *text)
{
    size_t length = 0;
    while (text[length] &&
           !(isblank((unsigned char)text[length]) && strchr(";#", text[length + 1])))
        length++;
    return length;
}

bool line_read_value(const char *text, struct slice *value, struct error *err)
{
    const char *start = text + strspn(text, " \t");
    const char *const *quotes = quotes_opened_at(start);
    if (!quotes) {
        *value = slice_trim((struct slice){text, length_before_comment(text)});
        return true;
    }

    start += mark_at(start, quotes);
    for (const char *end = start; *end; end++) {
        size_t quote = mark_at(end, quotes);
        if (quote > 0 && is_comment_or_end(end + quote)) {
            *value = (struct slice){start, (size_t)(end - start)};
            return true;
        }
    }
    return error_set_config(err, "the value opens a quote but does not end with one; "
                                 "quote the whole value or none of it");
}

const char *line_quote_for(const char *value)
{
    bool is_plain = !strchr(";# \t", value[0]) && !quotes_opened_at(value) &&
                    length_before_comment(value) == strlen(value);
    bool has_double_quote = false;
    for (const char *c = value; *c; c++) {
        is_plain = is_plain && !mark_at(c, odd_spaces);
        has_double_quote = has_double_quote || mark_at(c, double_quotes);
    }
    if (is_plain)
        return "";
    return has_double_quote ? "'" : "\"";
}
