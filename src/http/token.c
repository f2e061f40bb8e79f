#include "http/token.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/utf8.h"
#include "config/text_file.h"

static bool take_text(struct token *token, const char *text)
{
    struct slice word = slice_trim(slice_of(utf8_skip_mark(text)));
    *token = (struct token){0};
    for (size_t i = 0; i < MIN(word.length, TOKEN_MOST_BYTES); i++) {
        if (!isgraph((unsigned char)word.start[i]))
            return false;
        token->text[i] = word.start[i];
    }
    return word.length >= TOKEN_FEWEST_BYTES && word.length <= TOKEN_MOST_BYTES;
}

static bool read_token(struct token *token, const char *path, struct error *err)
{
    struct buffer text = {0};
    bool is_read = text_file_load(path, 8 * KIB, &text, err) &&
                   (take_text(token, buffer_text(&text)) ||
                    error_set_config(err,
                                     "%s must hold one word of %d to %d ASCII characters; make one "
                                     "with: openssl rand -hex 24",
                                     path, TOKEN_FEWEST_BYTES, TOKEN_MOST_BYTES));
    buffer_free(&text);
    struct stat status;
    if (is_read && stat(path, &status) == 0 && status.st_mode & S_IROTH)
        log_warning("every user of this machine can read the token; run: chmod o-r %s", path);
    return is_read;
}

static bool make_token(const char *path, struct error *err)
{
    uint8_t bytes[24];
    char text[2 * sizeof bytes + 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return error_set_errno(err, errno, "cannot get random bytes for the token");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(text + 2 * i, 4, "%02x\n", bytes[i]);
    int failure = file_replace(path, text, 0600);
    return !failure || error_set_errno(err, failure, "cannot write %s", path);
}

bool token_load(struct token *token, const struct http_settings *settings, const char *state_dir,
                struct error *err)
{
    if (settings->token_file)
        return read_token(token, settings->token_file, err) ||
               config_blame(err, settings->section, "token_file");
    if (!state_dir)
        return true;

    char path[PATH_MAX + 8];
    struct stat status;
    snprintf(path, sizeof path, "%s/token", state_dir);
    if ((stat(path, &status) != 0 && !make_token(path, err)) || !read_token(token, path, err))
        return config_blame(err, settings->section, NULL);
    log_info("http: the token is in %s", path);
    return true;
}

bool token_matches(const struct token *token, const char *offered)
{
    struct token padded = {0};
    memcpy(padded.text, offered, strnlen(offered, sizeof padded.text));
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < sizeof padded.text; i++)
        difference |= (uint8_t)(padded.text[i] ^ token->text[i]);
    return difference == 0;
}
