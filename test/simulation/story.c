/* Draws a job and its troubles, runs the real daemon through them, and judges how it ended. */
#include "test/simulation/story.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/wake.h"
#include "daemon/run.h"

#define STOP_NS (15 * NS_PER_S) /* The service's TimeoutStopSec. */
#define LONGEST_NS (600 * NS_PER_S)

struct story story;
struct facts facts;

static struct {
    char fixed[2048]; /* All of the job but its ROIs. */
    int64_t stop_ns, reload_ns;
    struct thread operator;
    struct wake over;
    bool is_left_behind;
    void (*finish)(void);
} play;

static uint32_t sometimes(uint32_t seeds, uint32_t chance)
{
    return one_in(seeds) ? chance / 2 + random_up_to(chance) : 0;
}

static void draw_story(void)
{
    story.source = one_in(2) ? SOURCE_CAMERA : one_in(2) ? SOURCE_PACED : SOURCE_LOSSLESS;
    story.fps = 100 + random_up_to(900);
    story.frames = 1 + random_up_to(one_in(4) ? 20 : 300);
    story.stall_timeout_ms = one_in(4) ? 0 : 300 + random_up_to(1000);
    story.batch_wait_ms = sometimes(2, 10);
    if (story.source == SOURCE_CAMERA) {
        story.loss_chance = sometimes(2, 20);
        story.damage_chance = sometimes(2, 20);
        story.stall_chance = sometimes(2, 30);
        story.unplug_chance = sometimes(2, 60);
        story.hang_chance = sometimes(6, 60);
    }
    story.device_depth = 1 + random_up_to(2);
    story.device_ns = random_ns(30 * NS_PER_MS);
    story.device_fault_chance = sometimes(12, 40);
    story.refusal_chance = sometimes(3, 3);
    story.short_send_chance = sometimes(2, 4);
    story.slow_disk_chance = sometimes(6, 40);
    story.full_disk_chance = sometimes(6, 40);
    story.delay_ms = sometimes(3, 30);
    story.has_clips = one_in(3);
    if (story.has_clips && one_in(3)) { /* Enough to wrap around a clip buffer. */
        story.frames += 400;
        story.slow_disk_chance = 200;
    }
    story.clip_before = random_up_to(12);
    story.clip_after = random_up_to(30);
    play.reload_ns = one_in(4) ? LONGEST_NS : random_ns(3 * NS_PER_S) + 5 * NS_PER_MS;
    play.stop_ns = one_in(2) || story.hang_chance ? random_ns(2 * NS_PER_S) : LONGEST_NS;
    if (play.stop_ns < 2 * NS_PER_S && one_in(2))
        play.stop_ns = random_up_to(2 * story.frames) * NS_PER_S / story.fps;
}

static void draw_network(void)
{
    story.mtu = one_in(2) ? 0 : 64 + (uint32_t)random_ns(9000);
    story.no_route_chance = sometimes(3, 100);
    story.has_broker = one_in(2);
    story.broker_limit = one_in(3) ? 400 + random_up_to(2500) : 0;
    story.hang_up_chance = sometimes(2, 100);
    story.broker_stall_chance = sometimes(4, 100);
}

static char *draw_network_outputs(char *end)
{
    if (story.mtu) {
        end += sprintf(end, "[output udp]\ntype = udp\naddress = 127.0.0.1:3\nencoding = binary\n");
        end += sprintf(end, "mtu = %u\nqueue_kb = %u\n", story.mtu, one_in(2) ? 1024 : 1);
    }
    if (story.has_broker) {
        end += sprintf(end, "[output mqtt]\ntype = mqtt\naddress = broker:4\nencoding = binary\n");
        end += sprintf(end, "topic = t\nqueue_kb = %u\nmessages = %sevent, status, end\n",
                       one_in(2) ? 1024 : 1, story.broker_limit ? "" : "frame, gap, ");
    }
    return end;
}

static void draw_job(uint32_t every)
{
    static const char tcp[] = "type = tcp\nencoding = binary\naddress = 127.0.0.1:";
    uint32_t threads = one_in(4) ? 2 : 1, batch = 1 + random_up_to(9), ring = 4 + random_up_to(28);
    uint32_t shared_kb = 1 + random_up_to(3), shared_delay_ms = sometimes(3, 30);
    uint32_t file_kb = one_in(2) ? 1024 : 1;
    char *end = play.fixed;
    end += sprintf(end, "[source]\ntype = %s\nframes = %u\nstall_timeout_ms = %u\n",
                   story.source == SOURCE_CAMERA ? "v4l2" : "synthetic", story.frames,
                   story.stall_timeout_ms);
    if (story.source != SOURCE_LOSSLESS)
        end += sprintf(end, "fps = %u\n", story.fps);
    end += sprintf(end, "[pipeline]\nbackend = %s\n", one_in(5) ? "cpu" : "cuda");
    end += sprintf(end, "threads = %u\nmax_batch = %u\nring_frames = %u\nbatch_wait_ms = %u\n",
                   threads, batch, ring, story.batch_wait_ms);
    end += sprintf(end, "[output steady]\n%s1\ndelay_ms = %u\n", tcp, story.delay_ms);
    end += sprintf(end, "[output shared]\n%s2\nevery = %u\nqueue_kb = %u\ndelay_ms = %u\n", tcp,
                   every, shared_kb, shared_delay_ms);
    end = draw_network_outputs(end);
    end += sprintf(end, "[output file]\ntype = file\npath = results\nencoding = binary\n");
    end +=
        sprintf(end, "queue_kb = %u\n[rule hot]\nwhen = r0_0_1_1.max > %d\n", file_kb, RULE_LIMIT);
    if (story.has_clips)
        end += sprintf(end, "clip_before = %u\nclip_after = %u\nclip_dir = .\n", story.clip_before,
                       story.clip_after);
    sprintf(end, "[roi r0_0_1_1]\nrect = 0, 0, 1, 1\n");
}

static void write_job(bool is_bad)
{
    FILE *file = fopen("job.ini", "we");
    CHECK(file);
    fputs(play.fixed, file);
    for (uint32_t y = random_up_to(3); y < 3; y++) {
        uint32_t x = 1 + random_up_to(WIDTH - 2), width = 1 + random_up_to(WIDTH - x - 1);
        uint32_t height = 1 + random_up_to(HEIGHT - y - 1);
        bool has_motion = one_in(2);
        fprintf(file, "[roi r%u_%u_%u_%u%s]\nrect = %u, %u, %u, %u\nmeasure = stats%s\n", x, y,
                width, height, has_motion ? "m" : "", x, y, width, height,
                has_motion ? ", motion" : "");
    }
    if (is_bad)
        fputs(one_in(2) ? "[roi outside]\nrect = 99, 0, 1, 1\n" : "[roi", file);
    fclose(file);
}

static bool is_over_by(int64_t deadline_ns)
{
    return world_wait(&(struct pollfd){play.over.fd, POLLIN}, 1, deadline_ns) > 0;
}

/* Reloads now and then, also during the stop. */
static bool operate_until(int64_t end_ns, uint32_t most_reloads)
{
    for (uint32_t i = 0; i < most_reloads; i++) {
        int64_t due_ns =
            clock_now_ns() + random_ns(play.reload_ns) + (one_in(4) ? 0 : play.reload_ns / 8);
        if (due_ns >= end_ns || is_over_by(due_ns))
            break;
        /* Before a camera has been seen nothing can refuse it, and it would end the run. */
        if (!one_in(6))
            write_job(facts.produced > 0 && one_in(6));
        world_signal(SIGHUP);
    }
    return is_over_by(end_ns);
}

static void operate(void *unused)
{
    (void)unused;
    if (operate_until(clock_now_ns() + play.stop_ns, 25))
        return;
    if (play.stop_ns == LONGEST_NS && !story.slow_disk_chance)
        world_fail("the run has not ended by itself");
    struct sigaction action;
    while (sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
        if (is_over_by(clock_now_ns() + NS_PER_MS))
            return;
    }
    sights->stops++;
    facts.was_stopped = true;
    world_signal(SIGTERM);
    if (!operate_until(clock_now_ns() + STOP_NS, 2))
        world_fail("the daemon has not stopped in time");
}

static void judge(int status)
{
    wake_signal(&play.over);
    thread_join(&play.operator);
    wake_close(&play.over);
    bool must_fail = facts.has_device_failed;
    CHECK(status == 0 ? !must_fail
                      : status == 1 && (must_fail || facts.has_hung || facts.has_disk_failed));
    CHECK(facts.produced == story.frames || facts.was_stopped || status != 0);
    disk_check_file("results", status);
    disk_check_clips(status);
    network_finish();
    broker_finish();
}

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*): the linker's names. */
typeof(pthread_detach) __wrap_pthread_detach;
typeof(_exit) __wrap__exit;

int __wrap_pthread_detach(pthread_t id)
{
    (void)id;
    play.is_left_behind = true;
    return 0;
}

/* The daemon gives up on a thread. Its sockets are closed by now, and the rest dies with it. */
void __wrap__exit(int status)
{
    world_set_manner((struct world_manner){0});
    CHECK(facts.has_hung || facts.has_device_failed || facts.has_disk_failed);
    sights->threads_left_behind++;
    judge(status);
    clients_finish();
    play.finish();
    __builtin_unreachable();
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*) */

void story_play(void (*finish)(void))
{
    struct holdings before = holdings_now();
    play.finish = finish;
    draw_story();
    draw_network();
    uint32_t every = one_in(2) ? 1 : 1 + random_up_to(6);
    draw_job(every);
    write_job(false);

    struct error err;
    struct settings_input input = {.config_path = "job.ini"};
    struct settings settings;
    if (!settings_load(&input, NULL, &settings, &err))
        world_fail("%s", err.text);
    CHECK(wake_open(&play.over, &err) &&
          thread_start(&play.operator, "operator", THREAD_EQUAL, operate, NULL, &err));
    clients_start(every);
    broker_start();
    uint32_t branches = one_in(5) ? 0 : 20 + (uint32_t)random_ns(20000);
    world_set_manner((struct world_manner){branches, one_in(2) ? 2 + 5000 / (branches + 1) : 0});
    int status = run_daemon(&input, &settings);
    if (play.is_left_behind)
        __wrap__exit(status);

    world_set_manner((struct world_manner){0});
    settings_free(&settings);
    judge(status);
    clients_finish();
    struct holdings after = holdings_now();
    CHECK(world_thread_count() == 1 && after.descriptors == before.descriptors);
    CHECK(after.mappings == before.mappings && after.heap == before.heap);
    finish();
}
