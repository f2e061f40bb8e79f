/* Prints the key tables as the last section of roicast.ini(5). */
#include <stdio.h>

#include "control/settings.h"

static void print_text(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++)
        printf("%s%c", *text == '-' ? "\\" : "", *text);
    putchar('\n');
}

static const char *word_at(const struct config_words *words, size_t index)
{
    return words->at ? words->at(index) : words->list ? words->list[index] : NULL;
}

static void print_values(const struct config_key *key)
{
    if (key->parse == config_parse_bool)
        puts(".br\nValues: yes, no.");
    if (key->parse == config_parse_whole || key->parse == config_parse_count ||
        key->parse == config_parse_real)
        printf(".br\nValues: %.15g to %.15g%s.\n", key->min, key->max,
               key->takes_auto ? ", auto" : "");
    for (size_t i = 0; word_at(&key->words, i); i++)
        printf("%s%s%s", i == 0 ? ".br\nValues: " : "", word_at(&key->words, i),
               word_at(&key->words, i + 1) ? ", " : ".\n");
}

static void print_kind(const struct config_kind *kind)
{
    printf(".SS [%s%s]\n", kind->name, kind->is_named ? " NAME" : "");
    if (kind->free_keys_help)
        print_text(kind->free_keys_help);
    for (size_t i = 0; i < kind->key_count; i++) {
        const struct config_key *key = &kind->keys[i];
        printf(".TP\n\\fB%s\\fP", key->name);
        if (key->fallback)
            printf(" (default: %s)", key->fallback);
        putchar('\n');
        print_text(key->help);
        print_values(key);
        if (key->only_for)
            printf(".br\nOnly with type: %s.\n", key->only_for);
    }
}

int main(void)
{
    for (size_t i = 0; i < settings_schema.kind_count; i++)
        print_kind(settings_schema.kinds[i]);
    return fflush(stdout) != 0;
}
