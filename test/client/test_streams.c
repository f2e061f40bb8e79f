/* The golden streams, cut up, shuffled and damaged. SEED and ROUNDS in the environment give other
 * and more damage. */
#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "test/client/rig.h"
#include "wire/piece.h"

enum { MOST_DATAGRAMS = 256 };

struct datagram {
    const char *bytes;
    size_t size;
    struct piece_header header;
};

static const char *const stream_names[] = {"stream.jsonl", "stream-64.bin", "stream-32.bin"};

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

static size_t split_datagrams(const struct buffer *file, struct datagram datagrams[MOST_DATAGRAMS])
{
    size_t count = 0;
    for (size_t at = 0; at < file->size; count++) {
        uint16_t size;
        REQUIRE(count < MOST_DATAGRAMS);
        memcpy(&size, file->data + at, sizeof size);
        datagrams[count] = (struct datagram){file->data + at + sizeof size, size};
        memcpy(&datagrams[count].header, datagrams[count].bytes, sizeof(struct piece_header));
        at += sizeof size + size;
    }
    REQUIRE(count > 0);
    return count;
}

/* With no damage and no found gap in it. The caller frees it. */
static struct buffer whole_story(void)
{
    struct rig rig = {0};
    struct buffer file = rig_load_golden("stream-64.bin");
    rig_feed(&rig, file.data, file.size);
    struct buffer story = rig.story;
    rig.story = file;
    rig_free(&rig);
    REQUIRE(strstr(buffer_text(&story), "gap:3+2:camera frame:5 status hello frame:6 event"));
    REQUIRE(!strstr(story.data, "damaged") && !strstr(story.data, "unknown"));
    return story;
}

static void a_stream_reads_the_same_in_each_encoding_wherever_it_is_cut(UNUSED_STATE)
{
    static const size_t steps[] = {1, 3, 16, 1000};
    struct buffer story = whole_story();
    for (size_t i = 0; i < COUNT_OF(stream_names) * COUNT_OF(steps); i++) {
        struct rig rig = {0};
        struct buffer file = rig_load_golden(stream_names[i / COUNT_OF(steps)]);
        for (size_t at = 0, step = steps[i % COUNT_OF(steps)]; at < file.size; at += step)
            rig_feed(&rig, file.data + at, MIN(step, file.size - at));
        rig_end(&rig);
        assert_story(&rig, story.data);
        rig_free(&rig);
        buffer_free(&file);
    }
    buffer_free(&story);
}

/* A run of one frame, with seq 0 and 200 bytes of nothing. Returns where that frame begins. */
static size_t append_run(struct buffer *file, uint8_t run, bool is_binary)
{
    char hello[128];
    int length = snprintf(hello, sizeof hello,
                          "{\"type\":\"hello\",\"run\":%d,\"version\":1,\"layout\":0,"
                          "\"record_bytes\":232,\"rois\":[]}\n",
                          run);
    const uint8_t header[16] = {'R', 'O', 'I', 'C', 1, 1, [8] = (uint8_t)length, [12] = run};
    const uint8_t record[16 + 232] = {'R', 'O', 'I', 'C', 1, 2, [8] = 232, [12] = run};
    buffer_append(file, header, is_binary ? sizeof header : 0);
    buffer_append(file, hello, (size_t)length);
    size_t start = file->size;
    if (is_binary)
        buffer_append(file, record, sizeof record);
    else
        buffer_printf(file,
                      "{\"type\":\"frame\",\"run\":%d,\"seq\":0,\"layout\":0,\"time_us\":1,"
                      "\"mono_us\":2,\"rois\":{}}\n",
                      run);
    return start;
}

static void a_frame_that_is_torn_anywhere_is_never_given_and_the_next_run_is(UNUSED_STATE)
{
    for (int encodings = 0; encodings < 4; encodings++) {
        struct buffer file = {0};
        size_t start = append_run(&file, 1, encodings & 1), end = file.size;
        for (size_t cut = end - 1; cut > start; cut--) {
            struct rig rig = {
                .client.decoder.framing = {.is_recording = true, .looks_ahead = true}};
            file.size = cut;
            append_run(&file, '\n', encodings & 2);  /* Its header seems to end a line. */
            size_t first_read = MIN(end, file.size); /* With it, the frame seems whole. */
            rig_feed(&rig, file.data, first_read);
            rig_feed(&rig, file.data + first_read, file.size - first_read);
            rig_end(&rig);
            assert_story(&rig, "hello damaged hello frame:0");
            rig_free(&rig);
        }
        buffer_free(&file);
    }
}

static void pieces_may_come_in_any_order_and_again(UNUSED_STATE)
{
    struct buffer story = whole_story(), file = rig_load_golden("pieces.udp");
    struct datagram datagrams[MOST_DATAGRAMS];
    size_t count = split_datagrams(&file, datagrams);
    for (uint64_t round = 0, seed = 1; round < 20; round++) {
        struct rig rig = {.client.decoder.has_datagrams = true};
        for (size_t first = 0, end; first < count; first = end) {
            end = first + datagrams[first].header.pieces;
            /* Any that was sent so far, and the next message's first unless that is all of it. */
            size_t reach = end + (end < count && datagrams[end].header.pieces > 1);
            for (size_t i = end; i-- > first;) {
                const struct datagram *extra = &datagrams[random_below(&seed, (uint32_t)reach)];
                rig_feed(&rig, extra->bytes, extra->size);
                rig_feed(&rig, datagrams[i].bytes, datagrams[i].size);
            }
        }
        assert_story(&rig, story.data);
        rig_free(&rig);
    }
    buffer_free(&file);
    buffer_free(&story);
}

static void a_lost_piece_costs_its_frame_and_shows_as_a_gap(UNUSED_STATE)
{
    struct buffer file = rig_load_golden("pieces.udp");
    struct datagram datagrams[MOST_DATAGRAMS];
    struct rig rig = {.client.decoder.has_datagrams = true};
    size_t count = split_datagrams(&file, datagrams), frames = 0;
    for (size_t i = 0; i < count; i++) {
        bool begins_frame =
            memcmp(datagrams[i].bytes + sizeof(struct piece_header), "ROIC\1\2", 6) == 0;
        if (begins_frame && frames++ == 1)
            assert_true(datagrams[i].header.pieces > 1);
        else
            rig_feed(&rig, datagrams[i].bytes, datagrams[i].size);
    }
    assert_non_null(strstr(buffer_text(&rig.story), "gap:1+1:network frame:2"));
    assert_null(strstr(buffer_text(&rig.story), "frame:1"));
    rig_free(&rig);
    buffer_free(&file);
}

static void messages_that_never_end_take_bounded_memory(UNUSED_STATE)
{
    static char datagram[WIRE_MAX_DATAGRAM_BYTES];
    struct rig rig = {.client.decoder.has_datagrams = true};
    const struct pieces *pieces = &rig.client.decoder.pieces;
    /* Many small ones, two that share the room, and one that passes it alone. */
    for (uint32_t i = 0; i < 2400; i++) {
        struct piece_header header = piece_header_make(1, i < 100 ? i : 100 + (i > 700), i, 65535);
        memcpy(datagram, &header, sizeof header);
        rig_feed(&rig, datagram, sizeof datagram);
        size_t held = 0;
        for (size_t j = 0; j < PIECES_MOST_MESSAGES; j++)
            held += pieces->assemblies[j].bytes.size;
        assert_true(held <= 64 * MIB);
    }
    assert_story(&rig, "damaged");
    rig_free(&rig);
}

/* Digits and brackets get past the parser to the checks behind it, where any byte would not. */
static void damage(struct buffer *bytes, uint64_t *seed)
{
    static const char marks[] = "0123456789-.e\"\\[]{},:\n";
    for (uint32_t left = 1 + random_below(seed, 6); left > 0 && bytes->size > 1; left--) {
        size_t at = random_below(seed, (uint32_t)bytes->size);
        size_t from = random_below(seed, (uint32_t)bytes->size);
        size_t length = random_below(seed, 24), room = bytes->size - MAX(at, from);
        length = MIN(length, room);
        uint32_t way = random_below(seed, 8);
        while (way >= 4 && at + 1 < bytes->size && (bytes->data[at] < '0' || bytes->data[at] > '9'))
            at++;
        if (way == 0)
            bytes->data[at] = (char)random_next(seed);
        else if (way == 1)
            memmove(bytes->data + at, bytes->data + from, length);
        else if (way == 2)
            memmove(bytes->data + at, bytes->data + at + length, (bytes->size -= length) - at);
        else
            bytes->data[at] = marks[random_below(seed, way == 3 ? sizeof marks - 1 : 10)];
    }
}

static void feed_damaged(struct rig *rig, const char *bytes, size_t size, uint64_t *seed)
{
    struct buffer copy = {0};
    buffer_append(&copy, bytes, size);
    damage(&copy, seed);
    rig_feed(rig, copy.data, copy.size);
    buffer_free(&copy);
}

static void damaged_streams_are_read_within_their_bounds(UNUSED_STATE)
{
    uint64_t seed = setting("SEED", 1), rounds = setting("ROUNDS", 300);
    for (size_t i = 0; i < COUNT_OF(stream_names); i++) {
        struct buffer file = rig_load_golden(stream_names[i]);
        uint64_t noticed = 0, survived = 0;
        for (uint64_t round = 0; round < rounds; round++) {
            struct rig rig = {.client.decoder.framing.is_recording = round % 2};
            feed_damaged(&rig, file.data, file.size, &seed);
            rig_end(&rig);
            noticed += strstr(buffer_text(&rig.story), "damaged") != NULL;
            survived += strstr(buffer_text(&rig.story), "frame:7") != NULL;
            rig_free(&rig);
        }
        assert_true(noticed > rounds / 4 && survived > rounds / 4);
        buffer_free(&file);
    }
}

static void damaged_datagrams_are_read_within_their_bounds(UNUSED_STATE)
{
    uint64_t seed = setting("SEED", 1), rounds = setting("ROUNDS", 300), noticed = 0;
    struct buffer file = rig_load_golden("pieces.udp");
    struct datagram datagrams[MOST_DATAGRAMS];
    size_t count = split_datagrams(&file, datagrams);
    for (uint64_t round = 0; round < rounds; round++) {
        struct rig rig = {.client.decoder.has_datagrams = true};
        for (size_t i = 0; i < count; i++) {
            uint32_t way = random_below(&seed, 32);
            if (way < 2) /* With a short slice, the damage falls on the header. */
                feed_damaged(&rig, datagrams[i].bytes, way ? datagrams[i].size : 20, &seed);
            if (way != 2)
                rig_feed(&rig, datagrams[i].bytes, datagrams[i].size);
        }
        noticed += strstr(buffer_text(&rig.story), "damaged") != NULL;
        rig_free(&rig);
    }
    assert_true(noticed > rounds / 4);
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_reads_the_same_in_each_encoding_wherever_it_is_cut),
        cmocka_unit_test(a_frame_that_is_torn_anywhere_is_never_given_and_the_next_run_is),
        cmocka_unit_test(pieces_may_come_in_any_order_and_again),
        cmocka_unit_test(a_lost_piece_costs_its_frame_and_shows_as_a_gap),
        cmocka_unit_test(messages_that_never_end_take_bounded_memory),
        cmocka_unit_test(damaged_streams_are_read_within_their_bounds),
        cmocka_unit_test(damaged_datagrams_are_read_within_their_bounds),
    };
    return cmocka_run_group_tests_name("streams", tests, NULL, NULL);
}
