/* Forks the daemons, and picks the call that fails. */
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/faults/injector/injector.h"

_Thread_local int exemption;

static struct orders *orders; /* NULL but in a daemon. */
static _Thread_local bool is_reported __attribute__((tls_model("initial-exec")));
static _Thread_local bool leaks __attribute__((tls_model("initial-exec")));

void report(const char *format, ...)
{
    char line[2048] = "injector: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    if (write(STDERR_FILENO, line, length) < 0)
        abort();
}

struct place place_of(const void *address)
{
    struct place place = {"?"};
    Dl_info found;
    if (dladdr(address, &found))
        snprintf(place.text, sizeof place.text, "%s+%tx", basename(found.dli_fname),
                 (const char *)address - 1 - (const char *)found.dli_fbase);
    return place;
}

/* False if the call is spared. */
static bool report_strike(const char *function)
{
    void *frames[16];
    char text[COUNT_OF(frames) * sizeof(struct place) + 1] = "";
    exemption++;
    int count = backtrace(frames, COUNT_OF(frames));
    for (int i = 0; i < count; i++) {
        struct place place = place_of(frames[i]);
        if (strncmp(place.text, "injector", strlen("injector")) != 0)
            snprintf(text + strlen(text), sizeof text - strlen(text), " %s", place.text);
    }
    exemption--;

    const char *library = strstr(text, " libevent"), *own = strstr(text, " roicastd");
    bool is_spared = orders->spares_libevent && library && (!own || library < own);
    report("%s %s%s", is_spared ? "spares" : "fails", function, text);
    return !is_spared;
}

bool strikes(enum kind kind, const char *function, int errnum)
{
    leaks = false;
    if (!orders || exemption > 0 || !orders->is_armed || orders->kind != kind)
        return false;
    char thread[sizeof orders->thread] = "";
    prctl(PR_GET_NAME, thread);
    if (orders->number == 0 && !is_reported)
        report("thread %s", thread);
    is_reported = true;
    if (strcmp(thread, orders->thread) != 0 || ++orders->count != orders->number)
        return false;

    if (!report_strike(function))
        return false;
    leaks = orders->leaks;
    errno = errnum;
    return !leaks;
}

bool is_to_leak(void)
{
    return leaks;
}

/* Returns only in a daemon. */
static void serve(void)
{
    const char *path = getenv("INJECTOR_ORDERS");
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *shared = mmap(NULL, sizeof *orders, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        abort();
    close(fd);
    backtrace(&(void *){NULL}, 1); /* Its first call loads a library. */
    prctl(PR_SET_NAME, "loop");

    for (char request; read(STDIN_FILENO, &request, 1) == 1;) {
        pid_t daemon = fork();
        if (daemon == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            report("pid %d", getpid());
            ledger_open();
            orders = shared;
            return;
        }
        /* It is reaped only with the next request, so until then its id can be no other's. */
        siginfo_t end = {0};
        if (daemon < 0 || waitid(P_PID, (id_t)daemon, &end, WEXITED | WNOWAIT) != 0)
            abort();
        report("status %d", end.si_code == CLD_EXITED ? end.si_status : -end.si_status);
        if (read(STDIN_FILENO, &request, 1) != 1)
            break;
        waitpid(daemon, NULL, 0);
    }
    _exit(0);
}

typedef int main_function(int argc, char **argv, char **environment);
static main_function *daemons_main;

static int serve_and_run(int argc, char **argv, char **environment)
{
    serve();
    int status = daemons_main(argc, argv, environment);
    orders = NULL;
    return status;
}

/* Nothing fails before main or after it, where the CUDA runtime registers its kernels. */
int __libc_start_main(main_function *run, int argc, char **argv, void *init, void *fini,
                      void *loaders_fini, void *stack_end);
int __libc_start_main(main_function *run, int argc, char **argv, void *init, void *fini,
                      void *loaders_fini, void *stack_end)
{
    daemons_main = run;
    return REAL(__libc_start_main)(serve_and_run, argc, argv, init, fini, loaders_fini, stack_end);
}

__attribute__((destructor)) static void conclude(void)
{
    ledger_report();
}
