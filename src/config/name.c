#include "config/name.h"

#include <ctype.h>
#include <locale.h>
#include <wctype.h>

#include "base/utf8.h"
#include "config/document.h"

static bool is_letter_beyond_ascii(uint32_t character)
{
    /* Kept for the life of the process: loading it costs more than a name's whole check. */
    static locale_t unicode;
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!unicode)
        return character >= 0xc0;
    return iswalnum_l(character, unicode) ||
           iswctype_l(character, wctype_l("combining", unicode), unicode);
}

bool config_check_name(struct slice name, struct error *err)
{
    if (name.length > CONFIG_NAME_BYTES)
        return error_set_config(err, "the name '%.*s' is longer than %d bytes", SHOW_SLICE(name),
                                CONFIG_NAME_BYTES);

    for (size_t at = 0, length; at < name.length; at += length) {
        uint32_t character;
        length = utf8_decode(name.start + at, &character);
        if (length == 0)
            return error_set_config(err, "the name is not UTF-8; save the file as UTF-8");

        bool is_allowed = length > 1
                              ? is_letter_beyond_ascii(character)
                              : isalnum((int)character) || character == '_' || character == '-';
        if (!is_allowed)
            return error_set_config(
                err, "the name '%.*s' holds '%.*s'; use letters, digits, '_' and '-'",
                SHOW_SLICE(name), (int)length, name.start + at);
    }
    return true;
}
