/* The page's files. The Makefile lists them, and the assembler puts them into the program. */
#include <string.h>

#include "http/routes.h"

/* Each file's name, a NUL, its text and a NUL; and last an empty name. */
#define EMBED(name) ".asciz \"" name "\"\n.incbin \"src/http/page/" name "\"\n.byte 0\n"
__asm__(".pushsection .rodata\npage_files:\n" PAGE_FILES ".byte 0\n.popsection");
extern const char page_files[] __attribute__((visibility("hidden")));

static const char *name_in_full(const char *name)
{
    return name[0] ? name : "index.html";
}

static const char *find_text(const char *name)
{
    for (const char *at = page_files; *at;) {
        const char *text = at + strlen(at) + 1;
        if (strcmp(at, name_in_full(name)) == 0)
            return text;
        at = text + strlen(text) + 1;
    }
    return NULL;
}

bool page_has(const char *name)
{
    return find_text(name) != NULL;
}

void get_page(const struct call *call)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    size_t type = 0;
    while (type + 1 < COUNT_OF(types) &&
           strcmp(strrchr(name_in_full(call->name), '.'), types[type][0]) != 0)
        type++;
    const char *text = find_text(call->name);
    bool is_added =
        evbuffer_add_reference(exchange_body(call->exchange), text, strlen(text), NULL, NULL) == 0;
    exchange_send(call->exchange, is_added ? HTTP_OK : HTTP_INTERNAL, types[type][1]);
}
