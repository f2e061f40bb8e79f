/* cmocka, with the headers that it needs before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <stdlib.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is a parameter. */
#define UNUSED_STATE void **state __attribute__((unused))

/* cmocka leaves a failed test by longjmp, which static analysis cannot see. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)
