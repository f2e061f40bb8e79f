#include "client/ctl/token.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/listener_mark.h"
#include "base/utf8.h"

#define SPACE " \t\r\n"

static bool take_text(struct token *token, const char *text, const char *origin, struct error *err)
{
    text = utf8_skip_mark(text);
    text += strspn(text, SPACE);
    size_t length = 0;
    while (isgraph((unsigned char)text[length]))
        length++;
    if (length == 0 || length >= sizeof token->text || text[length + strspn(text + length, SPACE)])
        return error_set_code(err, ERROR_TOKEN, "%s must hold the daemon's token, and nothing else",
                              origin);
    snprintf(token->text, sizeof token->text, "%.*s", (int)length, text);
    snprintf(token->origin, sizeof token->origin, "%s", origin);
    return true;
}

static bool report_unreadable(const char *path, struct error *err)
{
    return error_set_code(err, ERROR_TOKEN, "cannot read the token in %s: %s; %s", path,
                          strerror(errno),
                          errno == EACCES ? "run this with sudo"
                                          : "give the file token in the daemon's state_dir, or "
                                            "its http.token_file, with --token-file");
}

/* With a `server`, it reads only a file that has that server's mark. */
static bool read_file(struct token *token, const char *path, const struct sockaddr *server,
                      struct error *err)
{
    char text[2 * sizeof token->text] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return report_unreadable(path, err);
    bool is_wanted = !server || listener_mark_is_set(fileno(file), server);
    if (is_wanted)
        text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return !is_wanted || take_text(token, text, path, err);
}

bool token_find_given(struct token *token, const struct options *options, struct error *err)
{
    const char *text = getenv("ROICAST_TOKEN"), *path = getenv("ROICAST_TOKEN_FILE");
    if (options->token_file)
        return read_file(token, options->token_file, NULL, err);
    if (text && text[0])
        return take_text(token, text, "ROICAST_TOKEN", err);
    return !path || !path[0] || read_file(token, path, NULL, err);
}

bool token_find_local(struct token *token, const char *path, const struct sockaddr *server,
                      struct error *err)
{
    struct stat status;
    if (!is_loopback_address(server))
        return true;
    if (stat(path, &status) != 0)
        return errno != EACCES || report_unreadable(path, err);
    return !S_ISREG(status.st_mode) || read_file(token, path, server, err);
}
