#include "client/ctl/token.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/listener_mark.h"
#include "base/utf8.h"

#define SERVICE_TOKEN "/var/lib/roicast/token"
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

static bool report_unreadable(const char *path, int failure, struct error *err)
{
    return error_set_code(err, ERROR_TOKEN, "cannot read the token in %s: %s; %s", path,
                          strerror(failure),
                          failure == EACCES ? "run this with sudo"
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
        return report_unreadable(path, errno, err);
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

/* For a daemon behind a tunnel or a mapped port. One that is run by hand keeps its state beside its
 * configuration. `denied` is the file that the server named, if this user may not read it. */
static bool find_usual(struct token *token, const char *denied, struct error *err)
{
    glob_t found = {0};
    glob("*.state/token", 0, NULL, &found);
    const char *path = found.gl_pathc ? found.gl_pathv[0] : SERVICE_TOKEN;
    bool is_read;
    if (found.gl_pathc > 1)
        is_read = error_set_code(err, ERROR_TOKEN,
                                 "there are several tokens here, such as %s and %s; choose one "
                                 "with --token-file",
                                 path, found.gl_pathv[1]);
    else if (denied && access(path, R_OK) != 0)
        is_read = report_unreadable(denied, EACCES, err);
    else
        is_read = read_file(token, path, NULL, err);
    globfree(&found);
    return is_read;
}

bool token_find_local(struct token *token, const char *path, const struct sockaddr *server,
                      struct error *err)
{
    struct stat status;
    if (!is_loopback_address(server))
        return true;
    if (!path || access(path, R_OK) != 0)
        return find_usual(token, path && errno == EACCES ? path : NULL, err);
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && !read_file(token, path, server, err))
        return false;
    return token->text[0] || find_usual(token, NULL, err);
}
