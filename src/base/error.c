#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_clause(struct error *err, const char *clause)
{
    size_t used = strlen(err->text);
    snprintf(err->text + used, sizeof err->text - used, ": %s", clause);
}

/* These errors may pass, so they must not give status 78, after which systemd does not restart. */
static bool is_transient(int errnum)
{
    return errnum == ENOMEM || errnum == ENOBUFS || errnum == EMFILE || errnum == ENFILE ||
           errnum == EIO;
}

void error_format(struct error *err, enum error_code code, int errnum, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);

    err->code = is_transient(errnum) ? ERROR_FAILURE : code;
    err->errnum = errnum;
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
