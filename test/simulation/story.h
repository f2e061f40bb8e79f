/* What one seed makes happen, what then did happen, and the parts that act it out. */
#pragma once

#include "test/simulation/world.h"

enum { WIDTH = 12, HEIGHT = 6, MOST_SEQS = 4096, RULE_LIMIT = 50000 };

enum source_kind { SOURCE_CAMERA, SOURCE_PACED, SOURCE_LOSSLESS };

/* A chance is "one in so many", or 0 for never. */
struct story {
    enum source_kind source;
    uint32_t fps, frames;
    uint32_t stall_timeout_ms, batch_wait_ms;
    uint32_t loss_chance, damage_chance, stall_chance, unplug_chance, hang_chance;
    uint32_t device_depth, device_fault_chance, refusal_chance;
    int64_t device_ns;
    uint32_t short_send_chance;
    uint32_t mtu, no_route_chance; /* An MTU of 0 for no UDP output. */
    bool has_broker;
    uint32_t broker_limit; /* On a message's size, or 0. With one, the job sends it no frames. */
    uint32_t hang_up_chance, broker_stall_chance;
    uint32_t slow_disk_chance, full_disk_chance;
    uint32_t delay_ms, clip_before, clip_after;
    bool has_clips;
};

enum fate { FATE_NONE, FATE_LOST, FATE_PASSED_OVER, FATE_TAKEN };

struct facts {
    uint64_t produced; /* Sequence numbers. */
    struct {
        enum fate fate;
        int64_t mono_ns, taken_ns,
            held_up_ns; /* The last is the world's total when it was taken. */
    } frames[MOST_SEQS];
    bool has_device_failed, has_disk_failed, has_hung, was_stopped;
};

/* So that a run of many seeds can show that each thing was tried. */
#define SIGHTS(each)                                                                               \
    each(frames) each(camera_gaps) each(ring_gaps) each(slow_gaps) each(disk_gaps) each(stalls)    \
        each(damaged_frames) each(prompt_readers) each(unplugs) each(layouts) each(refused_plans)  \
            each(events) each(clips) each(vanished_clients) each(stops) each(device_faults)        \
                each(threads_left_behind) each(borrowed_turns) each(udp_streams)                   \
                    each(lost_datagrams) each(mqtt_streams) each(hang_ups) each(repeated_messages) \
                        each(oversized_messages) each(last_attempts)
#define AS_MEMBER(name) uint64_t name;
struct sights {
    SIGHTS(AS_MEMBER)
};

extern struct story story;
extern struct facts facts;
extern struct sights *sights;

/* story.c: runs the daemon in the working directory, and fails unless all holds. */
void story_play(void (*finish)(void));

/* camera.c: each frame's pixels follow from its seq. */
uint16_t pixel_of(uint64_t seq, uint32_t x, uint32_t y);

/* Whether no more time has passed since that frame was taken than batch_wait_ms, what has held the
 * daemon up, and `further_ns`. Heartbeats and polls would otherwise hide a lost wake-up. */
bool is_soon_after(uint64_t seq, int64_t further_ns);

/* clients.c */
void clients_start(uint32_t every);
void clients_finish(void);

/* network.c */
void network_finish(void);

/* broker.c */
void broker_start(void);
void broker_finish(void);

/* disk.c */
void disk_check_file(const char *path, int status);
void disk_check_clips(int status);

/* leaks.c: what the process holds. */
struct holdings {
    int64_t heap, mappings, descriptors;
};
struct holdings holdings_now(void);
