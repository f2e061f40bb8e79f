#include "client/ctl/terminal.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/ctl/text.h"

/* The other screen, without the cursor and without wrapping; and back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"

static const struct {
    const char *sequence;
    enum key key;
} keys[] = {
    {"q", KEY_QUIT},          {"k", KEY_UP},        {"\033[A", KEY_UP},
    {"j", KEY_DOWN},          {"\033[B", KEY_DOWN}, {"b", KEY_PAGE_UP},
    {"\033[5~", KEY_PAGE_UP}, {" ", KEY_PAGE_DOWN}, {"\033[6~", KEY_PAGE_DOWN},
    {"g", KEY_HOME},          {"\033[H", KEY_HOME}, {"\033[1~", KEY_HOME},
    {"G", KEY_END},           {"\033[F", KEY_END},  {"\033[4~", KEY_END},
};

static volatile sig_atomic_t wants_suspension;

static void on_suspend(int number)
{
    (void)number;
    wants_suspension = true;
}

bool terminal_is_capable(void)
{
    const char *type = getenv("TERM");
    return isatty(STDOUT_FILENO) && type && type[0] && strcmp(type, "dumb") != 0;
}

/* A terminal that is gone fails the next drawing too, so there is nothing to report here. */
static void send_sequence(struct terminal *terminal, const char *sequence)
{
    struct error unused;
    buffer_append(&terminal->out, sequence, strlen(sequence));
    bool is_sent = text_flush(&terminal->out, &unused);
    (void)is_sent;
}

void terminal_enter(struct terminal *terminal)
{
    /* A job in the background would be stopped for touching the keyboard. */
    terminal->has_keys =
        tcgetpgrp(STDIN_FILENO) == getpgrp() && tcgetattr(STDIN_FILENO, &terminal->saved) == 0;
    if (terminal->has_keys) {
        struct termios raw = terminal->saved;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        raw.c_cc[VMIN] = raw.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = on_suspend}, NULL);
    send_sequence(terminal, ENTER);
}

void terminal_leave(struct terminal *terminal)
{
    send_sequence(terminal, LEAVE);
    if (terminal->has_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &terminal->saved);
    signal(SIGTSTP, SIG_DFL);
    buffer_free(&terminal->out);
}

void terminal_refresh(struct terminal *terminal)
{
    if (wants_suspension) {
        wants_suspension = false;
        terminal_leave(terminal);
        raise(SIGTSTP);
        terminal_enter(terminal);
    }
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    terminal->columns = size.ws_col ? size.ws_col : 80;
    terminal->rows = size.ws_row ? size.ws_row : 24;
    terminal->title_rows = 0;
}

void terminal_add_title(struct terminal *terminal, const char *title)
{
    size_t width = text_append_cut(NULL, title, SIZE_MAX);
    size_t rows = width / terminal->columns + 1;
    if (rows > terminal->rows)
        return;
    buffer_printf(&terminal->out, "\033[%zuH\033[?7h", terminal->title_rows + 1);
    text_append_cut(&terminal->out, title, SIZE_MAX);
    /* The space moves the cursor on to the last row, if the title has just filled one. */
    buffer_printf(&terminal->out, "%s\033[K\033[?7l", width % terminal->columns == 0 ? " " : "");
    terminal->title_rows += rows;
    terminal->rows -= rows;
}

enum key terminal_next_key(struct terminal *terminal)
{
    char *typed = terminal->typed;
    if (!typed[0] && terminal->has_keys) {
        ssize_t count = read(STDIN_FILENO, typed, sizeof terminal->typed - 1);
        typed[MAX(count, 0)] = '\0';
    }
    enum key key = KEY_NONE;
    while (typed[0] && key == KEY_NONE) {
        size_t length = 1;
        for (size_t i = 0; i < COUNT_OF(keys) && key == KEY_NONE; i++) {
            if (strncmp(typed, keys[i].sequence, strlen(keys[i].sequence)) == 0) {
                length = strlen(keys[i].sequence);
                key = keys[i].key;
            }
        }
        memmove(typed, typed + length, strlen(typed + length) + 1);
    }
    return key;
}

bool terminal_draw(struct terminal *terminal, char *lines, char *coloured, struct error *err)
{
    /* Each line is written over the old one, since clearing the screen first would flicker. */
    for (size_t row = 1; row <= terminal->rows; row++) {
        buffer_printf(&terminal->out, "\033[%zuH", terminal->title_rows + row);
        if (!(lines && *lines) && coloured && *coloured) {
            buffer_printf(&terminal->out, "%s", strsep(&coloured, "\n"));
            continue;
        }
        const char *line = lines ? strsep(&lines, "\n") : "";
        bool is_cut = text_append_cut(NULL, line, SIZE_MAX) > terminal->columns;
        size_t used = text_append_cut(&terminal->out, line, terminal->columns - is_cut);
        buffer_append(&terminal->out, ">", is_cut);
        if (used + is_cut < terminal->columns)
            buffer_printf(&terminal->out, "\033[K");
    }
    return text_flush(&terminal->out, err);
}
