/* The `allow` key: the address ranges that may connect. */
#pragma once

#include <sys/socket.h>

#include "config/key.h"

#define ALLOW_LOOPBACK "127.0.0.0/8 ::1"

/* The field is the text itself. */
config_parser allow_parse;

/* `ranges` is such a field; NULL allows everybody. */
bool allow_admits(const char *ranges, const struct sockaddr *peer);
