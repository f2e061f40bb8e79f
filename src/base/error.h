/* The one error type. The caller owns it, the failing function fills it, callers on the way up
 * add context, and whoever handles it logs it once.
 *
 * The setters evaluate to false, so `return error_set(err, ...);` ends a bool function. */
#pragma once

#include "base/common.h"

/* The values are the daemon's exit statuses. */
enum error_code { ERROR_FAILURE = 1, ERROR_USAGE = 64, ERROR_CONFIG = 78 };

struct error {
    enum error_code code;
    char text[1024];
    int errnum; /* Unless 0, the system's reason: it was not the input that was refused. */
};

/* `errnum`, unless 0, is appended in words. One that tells of a shortage or of a failing disk
 * makes the code ERROR_FAILURE, whatever was being read. */
PRINTF_LIKE(4, 5)
void error_format(struct error *err, enum error_code code, int errnum, const char *format, ...);

/* Puts "CONTEXT: " in front of the text and keeps the code. */
PRINTF_LIKE(2, 3) void error_prepend(struct error *err, const char *format, ...);

/* Static analysers do not look into variadic functions, so the `false` stands outside them. */
static inline bool error_raised(void)
{
    return false;
}

#define error_set(err, ...) (error_format(err, ERROR_FAILURE, 0, __VA_ARGS__), error_raised())
#define error_set_errno(err, errnum, ...)                                                          \
    (error_format(err, ERROR_FAILURE, errnum, __VA_ARGS__), error_raised())
#define error_set_config(err, ...) (error_format(err, ERROR_CONFIG, 0, __VA_ARGS__), error_raised())
#define error_set_config_errno(err, errnum, ...)                                                   \
    (error_format(err, ERROR_CONFIG, errnum, __VA_ARGS__), error_raised())
#define error_set_usage(err, ...) (error_format(err, ERROR_USAGE, 0, __VA_ARGS__), error_raised())
#define error_add_context(err, ...) (error_prepend(err, __VA_ARGS__), error_raised())
