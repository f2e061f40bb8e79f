/* The input is one expression. It is refused with its place, or else it runs, gives a number or
 * null, and means the same when it is read back from its printed form. */
#include <math.h>
#include <string.h>

#include "control/job.h"
#include "test/fuzz/fuzz.h"
#include "test/fuzz/jobs.h"

static struct source_info info;
static struct settings files;
static struct job *first;

static void prepare(void)
{
    static const char text[] = "[source]\ntype = synthetic\nsize = 64x48\n"
                               "[reference]\nimage = flat.pgm\n"
                               "[roi a]\nrect = 1, 1, 9, 9\nmeasure = stats, centroid, profile_x\n"
                               "[roi -1]\nrect = 0, 0, 8, 8\ngrid = 2x2\n"
                               "[roi 2-é]\nlabels = labels.pgm\n"
                               "[calc c]\nv = moving_std(a.x, 3)\n";
    struct error err;
    jobs_prepare_folder();
    fuzz_write_file("job.ini", text, strlen(text));
    REQUIRE(jobs_load(&(struct settings_input){.config_path = "job.ini"}, &files, &err));
    REQUIRE(source_synthetic.inspect(&files.source, &info, &err));
    REQUIRE(first = job_compile(&(struct job_request){&files, &files, &info}, &err));
}

/* Returns the expression's fingerprint, or 0 if it is refused. */
static uint64_t run(const char *expression, struct buffer *printed)
{
    struct buffer option = {0};
    buffer_printf(&option, "rule.r.when=%s", expression);
    struct settings settings;
    struct error err;
    struct job *job = NULL;
    if (jobs_load(&(struct settings_input){"job.ini", (const char *[]){option.data}, 1}, &settings,
                  &err))
        job = job_compile(
            &(struct job_request){&files, &settings, &info, .previous = first, .keeps_plan = true},
            &err);
    REQUIRE(job || (err.code == ERROR_CONFIG && strncmp(err.text, "-s: rule.r.when", 15) == 0));

    uint64_t fingerprint = job ? job->rules->list[0].when.fingerprint : 0;
    if (job) {
        struct record_header *record = calloc(1, job->layout.record_bytes);
        REQUIRE(record);
        memcpy(record, job->reference.record, job->shared->plan->layout.record_bytes);
        for (int frame = 0; frame < 8; frame++) {
            program_run(job->program, record);
            REQUIRE(!isinf(program_value(job->program, job->rules->list[0].when)));
        }
        free(record);
        /* A hello holds it without escapes. */
        buffer_printf(printed, "%s", settings.rules[0].when.text);
        REQUIRE(!strpbrk(printed->data, "\"\\\t"));
    }
    job_destroy(job);
    settings_free(&settings);
    buffer_free(&option);
    return fingerprint;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!first)
        prepare();
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    struct buffer printed = {0}, again = {0};
    uint64_t fingerprint = run(text, &printed);
    if (fingerprint) {
        REQUIRE(run(printed.data, &again) == fingerprint);
        REQUIRE(strcmp(printed.data, again.data) == 0);
    }
    buffer_free(&printed);
    buffer_free(&again);
    free(text);
    return 0;
}
