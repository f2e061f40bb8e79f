#include "test/unit/unit.h"

#include "base/random.h"
#include "output/backlog.h"

static const struct wire_layout layout = {.record_bytes = sizeof(struct record_header)};

static struct backlog_totals totals;
static struct encoder encoder = {.memory_bytes = &totals.memory_bytes};

static struct backlog backlog_of(size_t limit_bytes)
{
    totals = (struct backlog_totals){.memory_limit_bytes = SIZE_MAX};
    return (struct backlog){.encoder = &encoder,
                            .totals = &totals,
                            .limit_bytes = limit_bytes,
                            .cause = CAUSE_SLOW_CLIENT};
}

static bool offer(struct backlog *backlog, struct message message)
{
    struct packet *packet = packet_encode(&encoder, &message);
    REQUIRE(packet);
    bool is_taken = backlog_offer(backlog, packet);
    packet_release(packet);
    return is_taken;
}

static void offer_frame(struct backlog *backlog, uint64_t seq)
{
    struct record_header record = {.seq = seq};
    assert_true(offer(backlog, (struct message){MESSAGE_FRAME, .frame = {&layout, &record}}));
}

static void offer_gap(struct backlog *backlog, uint64_t seq, uint64_t count)
{
    assert_true(offer(backlog, (struct message){MESSAGE_GAP, .gap = {seq, count, CAUSE_CAMERA}}));
}

static void a_full_backlog_merges_gaps_skips_status_and_takes_end(UNUSED_STATE)
{
    struct backlog backlog = backlog_of(1);
    for (uint64_t seq = 0; seq < 4; seq++)
        offer_frame(&backlog, seq);
    offer_gap(&backlog, 4, 10);
    assert_true(offer(&backlog, (struct message){MESSAGE_STATUS, .status = {.source = ""}}));
    assert_true(offer(&backlog, (struct message){MESSAGE_END, .end = {0}}));

    assert_int_equal(backlog.count, 4);
    struct gap gap = backlog_at(&backlog, 2)->span;
    assert_true(gap.seq == 2 && gap.count == 12 && gap.cause == CAUSE_SLOW_CLIENT);
    assert_int_equal(backlog_at(&backlog, 3)->type, MESSAGE_END);
    assert_int_equal(totals.dropped[CAUSE_SLOW_CLIENT], 2);
    backlog_free(&backlog);
    assert_int_equal(totals.bytes + totals.memory_bytes, 0);
}

static void frames_events_and_hellos_each_fill_only_their_own_room(UNUSED_STATE)
{
    struct message hello = {MESSAGE_HELLO, .hello = {.backend = "", .layout = &layout}};
    struct message event = {MESSAGE_EVENT, .event = {.rule = "hot"}};
    struct backlog backlog = backlog_of(1);
    while (offer(&backlog, event))
        continue;
    assert_in_range(backlog.bytes, 63 * KIB, 64 * KIB + 1);
    assert_true(offer(&backlog, hello) && offer(&backlog, hello));
    assert_false(offer(&backlog, hello));
    offer_frame(&backlog, 0);
    offer_frame(&backlog, 1);
    assert_int_equal(totals.dropped[CAUSE_SLOW_CLIENT], 0);
    backlog_free(&backlog);
}

static void when_memory_is_short_a_backlog_has_only_its_fair_share(UNUSED_STATE)
{
    struct backlog backlog = backlog_of(MIB);
    totals.memory_limit_bytes = 4000;
    totals.fair_bytes = 1000;
    for (uint64_t seq = 0; seq < 100; seq++)
        offer_frame(&backlog, seq);
    assert_in_range(totals.memory_bytes, 3800, 4000);

    struct backlog other = {&encoder, &totals, MIB, CAUSE_SLOW_CLIENT};
    for (uint64_t seq = 0; seq < 100; seq++)
        offer_frame(&other, seq);
    assert_in_range(other.bytes, 800, 1000);
    backlog_free(&other);
    backlog_free(&backlog);
}

/* Reads up to `bytes`, and checks that each finished message starts at `*seq`. */
static void read_some(struct backlog *backlog, size_t bytes, uint64_t *seq)
{
    struct iovec part;
    while (bytes > 0 && backlog_peek(backlog, &part, 1) == 1) {
        const struct packet *packet = backlog_at(backlog, 0);
        assert_ptr_equal((uint8_t *)part.iov_base + part.iov_len, packet->bytes + packet->size);
        size_t count = MIN(bytes, part.iov_len);
        if (count == part.iov_len) {
            assert_int_equal(packet->span.seq, *seq);
            *seq += packet->span.count;
        }
        backlog_consume(backlog, count);
        bytes -= count;
    }
}

static void a_reader_of_any_speed_hears_of_every_seq_once(UNUSED_STATE)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        uint64_t random = seed, offered = 0, heard = 0;
        struct backlog backlog = backlog_of(random_below(&random, 4000));
        uint32_t speed = random_below(&random, 300) + 1;
        for (int step = 0; step < 300; step++) {
            uint32_t lost = random_below(&random, 8) == 0 ? random_below(&random, 5) + 1 : 0;
            if (lost > 0)
                offer_gap(&backlog, offered, lost);
            else
                offer_frame(&backlog, offered);
            offered += MAX(lost, 1);
            assert_in_range(totals.bytes, 1, backlog.limit_bytes + 300);
            read_some(&backlog, random_below(&random, speed), &heard);
        }
        read_some(&backlog, SIZE_MAX, &heard);
        assert_int_equal(heard, offered);
        backlog_free(&backlog);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_backlog_merges_gaps_skips_status_and_takes_end),
        cmocka_unit_test(frames_events_and_hellos_each_fill_only_their_own_room),
        cmocka_unit_test(when_memory_is_short_a_backlog_has_only_its_fair_share),
        cmocka_unit_test(a_reader_of_any_speed_hears_of_every_seq_once),
    };
    int failures = cmocka_run_group_tests_name("backlog", tests, NULL, NULL);
    encoder_free(&encoder);
    return failures;
}
