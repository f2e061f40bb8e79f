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

static const char *skip_spaces(const char *text)
{
    for (size_t length; (length = isblank((unsigned char)*text) ? 1 : mark_at(text, odd_spaces));)
        text += length;
    return text;
}

void line_normalise_spaces(char *line)
{
    const char *sign = line + strcspn(line, "=:"), *value = skip_spaces(*sign ? sign + 1 : sign);
    bool is_quoted = quotes_opened_at(value) != NULL;
    char *out = line;
    for (const char *in = line; *in;) {
        size_t space = is_quoted && in >= value ? 0 : mark_at(in, odd_spaces);
        *out++ = (char)(space > 0 ? ' ' : *in);
        in += MAX(space, 1);
    }
    *out = '\0';
}

/* The first of `quotes` that only a comment follows, or with `may_end_text` nothing. Or NULL. */
static const char *find_closing_quote(const char *text, const char *const *quotes,
                                      bool may_end_text)
{
    for (; *text; text++) {
        size_t quote = mark_at(text, quotes);
        const char *next = quote > 0 ? skip_spaces(text + quote) : NULL;
        if (next && (*next == ';' || *next == '#' || (*next == '\0' && may_end_text)))
            return text;
    }
    return NULL;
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
    const char *end = find_closing_quote(start, quotes, true);
    if (!end)
        return error_set_config(err, "the value opens a quote but does not end with one; "
                                     "quote the whole value or none of it");
    *value = (struct slice){start, (size_t)(end - start)};
    return true;
}

const char *line_quote_for(const char *value)
{
    size_t length = strlen(value);
    bool is_plain = !strchr(";#", value[0]) && !quotes_opened_at(value) &&
                    slice_trim(slice_of(value)).length == length &&
                    length_before_comment(value) == length;
    for (const char *c = value; *c; c++)
        is_plain = is_plain && !mark_at(c, odd_spaces);
    if (is_plain)
        return "";
    if (!find_closing_quote(value, double_quotes, false))
        return "\"";
    return find_closing_quote(value, single_quotes, false) ? NULL : "'";
}
