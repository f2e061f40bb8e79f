#include "client/ctl/token.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define SERVICE_TOKEN "/var/lib/roicast/token"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACE " \t\r\n"

static bool take_text(struct token *token, const char *text, const char *origin, struct error *err)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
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

static bool read_file(struct token *token, const char *path, struct error *err)
{
    char text[2 * sizeof token->text];
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set_code(err, ERROR_TOKEN, "cannot read the token in %s: %s; %s", path,
                              strerror(errno),
                              errno == EACCES ? "run this with sudo"
                                              : "give the file token in the daemon's state_dir, or "
                                                "its http.token_file, with --token-file");
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return take_text(token, text, path, err);
}

bool token_find_given(struct token *token, const struct options *options, struct error *err)
{
    const char *text = getenv("ROICAST_TOKEN"), *path = getenv("ROICAST_TOKEN_FILE");
    if (options->token_file)
        return read_file(token, options->token_file, err);
    if (text && text[0])
        return take_text(token, text, "ROICAST_TOKEN", err);
    return !path || !path[0] || read_file(token, path, err);
}

/* A daemon that is run by hand keeps its state beside its configuration. */
bool token_find_local(struct token *token, struct error *err)
{
    glob_t found = {0};
    glob("*.state/token", 0, NULL, &found);
    bool is_read = found.gl_pathc > 1
                       ? error_set_code(err, ERROR_TOKEN,
                                        "there are several tokens here, such as %s and %s; choose "
                                        "one with --token-file",
                                        found.gl_pathv[0], found.gl_pathv[1])
                       : read_file(token, found.gl_pathc ? found.gl_pathv[0] : SERVICE_TOKEN, err);
    globfree(&found);
    return is_read;
}
