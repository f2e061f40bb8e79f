#include "config/key.h"

#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/words.h"

bool config_parse_text(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    if (key->max > 0 && (double)strlen(text) > key->max)
        return error_set_config(err, "the value is longer than %.0f bytes", key->max);
    *(const char **)field = text;
    return true;
}

bool config_parse_bool(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    (void)key;
    bool is_yes = words_contain("yes true on 1", slice_of(text));
    if (!is_yes && !words_contain("no false off 0", slice_of(text)))
        return error_set_config(err, "'%.60s' is neither yes nor no", text);
    *(bool *)field = is_yes;
    return true;
}

/* Counts the commas that have a digit on both sides. */
static size_t count_inner_commas(struct slice text)
{
    size_t count = 0;
    for (size_t i = 1; i + 1 < text.length; i++)
        count += text.start[i] == ',' && isdigit((unsigned char)text.start[i - 1]) &&
                 isdigit((unsigned char)text.start[i + 1]);
    return count;
}

static const char *advise_on_commas(bool is_whole)
{
    return is_whole ? "write digits only, without a comma"
                    : "write a decimal point, and no comma between thousands";
}

static const char *advise_on_number(struct slice text, bool is_whole)
{
    if (count_inner_commas(text) > 0)
        return advise_on_commas(is_whole);
    if (strcspn(text.start, ";#") < text.length)
        return "a comment needs a space before it, and a list takes commas";
    return "write digits only, without a unit";
}

/* Word processors make a minus sign or a dash of a hyphen. */
static bool has_typographic_minus(struct slice text)
{
    return text.length > strlen("\u2212") &&
           (strncmp(text.start, "\u2212", strlen("\u2212")) == 0 ||
            strncmp(text.start, "\u2013", strlen("\u2013")) == 0);
}

static bool read_number(const struct config_key *key, struct slice text, bool is_whole,
                        double *value, struct error *err)
{
    char digits[64] = "";
    char *end = digits;
    size_t sign = has_typographic_minus(text) ? strlen("\u2212") : 0;
    /* strtod alone would also take hexadecimal, "inf" and "nan". */
    if (text.length < sizeof digits &&
        sign + strspn(text.start + sign, "0123456789+-.eE") >= text.length) {
        digits[0] = sign > 0 ? '-' : '\0';
        memcpy(digits + (sign > 0), text.start + sign, text.length - sign);
        *value = strtod(digits, &end);
    }

    if (end == digits || *end != '\0')
        return error_set_config(
            err, "'%.*s' is not a number from %.15g to %.15g%s; %s", SHOW_SLICE(text), key->min,
            key->max, key->takes_auto ? ", or auto" : "", advise_on_number(text, is_whole));
    /* "1.000" is a thousand to half the world, so a point is refused even before zeros. */
    if (is_whole && (*value != floor(*value) || strchr(digits, '.')))
        return error_set_config(err, "'%s' is not a whole number; write it without a point",
                                digits);
    if (*value < key->min || *value > key->max)
        return error_set_config(err, "%s is outside %.15g..%.15g", digits, key->min, key->max);
    return true;
}

bool config_parse_whole(const struct config_key *key, const char *text, void *field,
                        struct error *err)
{
    double value = CONFIG_AUTO;
    bool is_auto = key->takes_auto && slice_is(slice_of(text), "auto");
    if (!is_auto && !read_number(key, slice_of(text), true, &value, err))
        return false;
    *(uint32_t *)field = (uint32_t)value;
    return true;
}

bool config_parse_count(const struct config_key *key, const char *text, void *field,
                        struct error *err)
{
    double value = 0;
    if (!read_number(key, slice_of(text), true, &value, err))
        return false;
    *(uint64_t *)field = (uint64_t)value;
    return true;
}

bool config_parse_real(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    return read_number(key, slice_of(text), false, field, err);
}

bool config_parse_size(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    static const char times[] = "\u00d7";
    const char *cross = strpbrk(text, "xX");
    size_t cross_bytes = 1;
    if (!cross) {
        cross = strstr(text, times);
        cross_bytes = strlen(times);
    }
    if (!cross)
        return error_set_config(err, "'%.60s' is not WIDTHxHEIGHT, such as 1280x1024", text);

    double width = 0, height = 0;
    if (!read_number(key, slice_trim((struct slice){text, (size_t)(cross - text)}), true, &width,
                     err) ||
        !read_number(key, slice_trim(slice_of(cross + cross_bytes)), true, &height, err))
        return false;
    *(struct config_size *)field = (struct config_size){(uint32_t)width, (uint32_t)height};
    return true;
}

bool config_parse_word(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    return words_choose(&key->words, slice_of(text), "value", field, err);
}

bool config_parse_words(const struct config_key *key, const char *text, void *field,
                        struct error *err)
{
    uint32_t chosen = 0;
    struct slice item = list_next(&text);
    do { /* A list of commas alone fails here, as the empty word. */
        uint32_t index;
        if (!words_choose(&key->words, item, "value", &index, err))
            return false;
        chosen |= 1U << index;
        item = list_next(&text);
    } while (item.length > 0);

    *(uint32_t *)field = chosen;
    return true;
}

/* A comma with no value before it, where skipping it would shift the values that follow. */
static bool has_empty_item(const char *text)
{
    bool has_value = false;
    for (; *text; text++) {
        if (*text == ',' && !has_value)
            return true;
        if (!isspace((unsigned char)*text))
            has_value = *text != ',';
    }
    return false;
}

static bool check_count(const char *text, const char *form, size_t count, bool are_whole,
                        struct error *err)
{
    if (has_empty_item(text))
        return error_set_config(err, "a number is missing before a comma; write %s", form);

    size_t given = 0;
    for (const char *rest = text; list_next(&rest).length > 0;)
        given++;
    if (given > count && given - count_inner_commas(slice_of(text)) == count)
        return error_set_config(err,
                                "a comma parts two numbers, so there are %zu and not %zu (%s); %s",
                                given, count, form, advise_on_commas(are_whole));
    return given == count || error_set_config(err, "needs %zu number%s (%s), not %zu", count,
                                              count == 1 ? "" : "s", form, given);
}

bool config_parse_reals(const struct config_key *key, const char *text, const char *form,
                        double *values, size_t count, struct error *err)
{
    bool is_read = check_count(text, form, count, false, err);
    for (size_t i = 0; is_read && i < count; i++)
        is_read = read_number(key, list_next(&text), false, &values[i], err);
    return is_read;
}

bool config_parse_scaled(const struct config_key *key, const char *text, const char *form,
                         int32_t scale, int32_t *values, size_t count, struct error *err)
{
    if (!check_count(text, form, count, scale == 1, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        double value = 0;
        if (!read_number(key, list_next(&text), scale == 1, &value, err))
            return false;
        values[i] = (int32_t)lround(value * scale);
    }
    return true;
}

bool config_parse_wholes(const struct config_key *key, const char *text, const char *form,
                         int32_t *values, size_t count, struct error *err)
{
    return config_parse_scaled(key, text, form, 1, values, count, err);
}

void config_kind_extend(struct config_kind *kind, struct config_merged_keys *merged,
                        const struct config_table *table, const char *type)
{
    kind->keys = memmove(merged->keys, kind->keys, kind->key_count * sizeof kind->keys[0]);
    for (size_t i = 0; i < table->key_count; i++) {
        size_t at = 0;
        while (at < kind->key_count && strcmp(kind->keys[at].name, table->keys[i].name) != 0)
            at++;
        assert(at < CONFIG_MAX_KEYS);
        if (at == kind->key_count)
            merged->keys[kind->key_count++] = table->keys[i];
        merged->keys[at].is_in_table = true;
        if (!type)
            continue;
        size_t length = strlen(merged->types[at]);
        snprintf(merged->types[at] + length, sizeof merged->types[at] - length, "%s%s",
                 length > 0 ? ", " : "", type);
        merged->keys[at].only_for = merged->types[at];
    }
}
