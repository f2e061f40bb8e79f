#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_clause(struct error *err, const char *clause)
{
    size_t used = strlen(err->text);
    snprintf(err->text + used, sizeof err->text - used, ": %s", clause);
}

void error_format(struct error *err, enum error_code code, int errnum, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);

    err->code = code;
    if (errnum != 0) {
        char reason[128];
        append_clause(err, strerror_r(errnum, reason, sizeof reason));
    }
}

void error_prepend(struct error *err, const char *format, ...)
{
    struct error cause = *err;

    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);

    append_clause(err, cause.text);
}
