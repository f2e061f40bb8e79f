#include <errno.h>
#include <locale.h>

#include "client/ctl/options.h"
#include "client/ctl/text.h"

int main(int argc, char **argv)
{
    /* Names are UTF-8 whatever the user's locale, and the table needs their widths. */
    setlocale(LC_CTYPE, "C.UTF-8");

    struct options options;
    struct error err;
    bool is_done =
        options_parse(argc, argv, &options, &err) && options.command(&options, &err) &&
        (fflush(stdout) == 0 || error_set_errno(&err, errno, "cannot write to standard output"));
    options_free(&options);
    if (is_done)
        return 0;
    text_warn("%s", err.text);
    return (int)err.code;
}
