#include <math.h>
#include <string.h>

#include "test/client/rig.h"

#define FIELD(name, dtype, offset, length)                                                         \
    "{'name':'" name "','dtype':'" dtype "','offset':" #offset ",'length':" #length "}"
#define X FIELD("x", "<f8", 0, 1)
#define SHAPED(members) "{'name':'x','dtype':'<u2','offset':0,'length':6," members "}"
#define BOXES "'labels':[1,2],'boxes':[[0,0,3,2],[0,0,1,4]]," TWO
#define SECTION(members, fields) "{'name':'a'," members ",'fields':[" fields "]}"
#define ONE "'count':1,'offset':32,'stride':16"
#define TWO "'count':2,'offset':32,'stride':16"

/* `more` is further members, each with its comma. */
static void say_hello(struct rig *rig, int run, int layout, const char *more, const char *sections)
{
    rig_say(rig,
            "{'type':'hello','run':%d,'version':1,'layout':%d,%s'record_bytes':64,'rois':[%s]}",
            run, layout, more, sections);
}

static void say_frame(struct rig *rig, int run, int layout, int seq)
{
    rig_say(rig,
            "{'type':'frame','run':%d,'seq':%d,'layout':%d,'time_us':1,'mono_us':2,"
            "'rois':{'a':{'x':%d.5}}}",
            run, seq, layout, seq);
}

/* The list ends with -1. */
static void say_frames(struct rig *rig, const int *seqs)
{
    for (; *seqs >= 0; seqs++)
        say_frame(rig, 1, 1, *seqs);
}

static void a_hello_that_does_not_add_up_is_refused(UNUSED_STATE)
{
    static const struct {
        const char *sections, *reason;
    } cases[] = {
        {SECTION(ONE, FIELD("x", "<f8", 16, 1)), "within its ROI"},
        {SECTION(ONE, FIELD("x", "<f8", -8, 1)), "within its ROI"},
        {SECTION(ONE, FIELD("x", "<f8", 8, 2)), "within its ROI"},
        {SECTION(ONE, FIELD("x", "<f8", 0, 0)), "within its ROI"},
        {SECTION(ONE, FIELD("x", "<f8", 0, 2305843009213693953)), "within its ROI"},
        {SECTION(ONE, FIELD("x", "<f8", 4, 1)), "not aligned"},
        {SECTION("'count':1,'offset':36,'stride':16", X), "not aligned"},
        {SECTION("'grid':[2,1],'count':2,'offset':32,'stride':12", X), "not aligned"},
        {SECTION(ONE, X "," X "," X), "overlap"},
        {SECTION("'count':1,'offset':24,'stride':16", X), "within the record"},
        {SECTION("'count':1,'offset':56,'stride':16", X), "within the record"},
        {SECTION("'grid':[3,1],'count':3,'offset':32,'stride':16", X), "within the record"},
        {SECTION("'grid':[2,1]," TWO, X) "," SECTION(ONE, X), "within the record"},
        {SECTION("'count':65537,'offset':32,'stride':0", ""), "65536 ROIs"},
        {SECTION(TWO, X), "match its count"},
        {SECTION("'grid':[0,2]," TWO, X), "match its count"},
        {SECTION("'labels':[1]," TWO, X), "match its count"},
        {SECTION("'labels':[1,2,3]," TWO, X), "match its count"},
        {SECTION("'labels':[1,2],'boxes':[[0,0,1,1]]," TWO, X), "match its count"},
        {SECTION("'labels':[7,7]," TWO, X), "one name"},
        {SECTION(ONE, FIELD("\\u001b[2J", "<f8", 0, 1)), "no valid name"},
        {SECTION(ONE, FIELD("\\u009b2J", "<f8", 0, 1)), "no valid name"},
        {SECTION(ONE, FIELD("=x,y", "<f8", 0, 1)), "no valid name"},
        {SECTION(ONE, SHAPED("'shape':6")), "a shape is not"},
        {SECTION(ONE, SHAPED("'shape':[]")), "a shape is not"},
        {SECTION(ONE, SHAPED("'shape':[7]")), "a shape is not"},
        {SECTION(ONE, SHAPED("'shape':[6,0]")), "a shape is not"},
        {SECTION(ONE, SHAPED("'shape':[-2,-3]")), "a shape is not"},
        {SECTION(ONE, SHAPED("'shape':[4294967302]")), "a shape is not"},
        {SECTION(ONE, SHAPED("'shape':[6,1,1,1,1]")), "a shape is not"},
        {SECTION(BOXES, SHAPED("'shape':['width','height']")), "a shape is not"},
        {SECTION(ONE, SHAPED("'shape':[6],'box_shape':['width']")), "box_shape"},
        {SECTION(BOXES, SHAPED("'shape':[6],'box_shape':[]")), "box_shape"},
        {SECTION(BOXES, SHAPED("'shape':[6],'box_shape':['depth']")), "box_shape"},
        {SECTION(BOXES, SHAPED("'shape':[6],'box_shape':['height',2]")), "box_shape"},
        {SECTION(BOXES, SHAPED("'shape':[6],'box_shape':[65536,65536,65536,65536]")), "box_shape"},
        {SECTION(ONE, SHAPED("'unit':5")), "a unit is not"},
        {"{'name':'a'," ONE "}", "no list of fields"},
        {"7", "no valid name"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig = {0};
        say_hello(&rig, 1, 1, "", cases[i].sections);
        assert_story(&rig, "damaged");
        if (!strstr(roicast_error(&rig.client), cases[i].reason))
            fail_msg("%s: %s", cases[i].sections, roicast_error(&rig.client));
        assert_null(roicast_roi_name(&rig.client, 0));
        rig_free(&rig);
    }
}

static void a_field_has_the_shape_and_unit_of_each_hello(UNUSED_STATE)
{
    static const struct {
        const char *sections, *unit;
        size_t rank, length, shape[WIRE_MAX_AXES + 1];
    } cases[] = {
        {SECTION(BOXES, SHAPED("'shape':[1,2,1,3],'unit':'\\u00b5m'")), "µm", 4, 6, {1, 2, 1, 3}},
        {SECTION(BOXES, SHAPED("'shape':[6],'box_shape':['height','width']")), NULL, 2, 4, {4, 1}},
        {SECTION(BOXES, SHAPED("'shape':[6],'box_shape':['width',2]")), NULL, 2, 2, {1, 2}},
        {SECTION(BOXES, SHAPED("'unit':''")), NULL, 1, 6, {6}},
        {SECTION(BOXES, X), NULL, 0, 1},
        {SECTION(ONE, X), NULL, 0, 0},
    };
    struct rig rig = {0};
    struct roicast_field *x = roicast_field_create(&rig.client, "a.2", "x");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        say_hello(&rig, 1, (int)i, "", cases[i].sections);
        assert_story(&rig, "hello");
        assert_int_equal(roicast_field_rank(x), cases[i].rank);
        assert_int_equal(roicast_field_length(x), cases[i].length);
        for (size_t axis = 0; axis <= WIRE_MAX_AXES; axis++)
            assert_int_equal(roicast_field_shape(x, axis), cases[i].shape[axis]);
        if (cases[i].unit)
            assert_string_equal(roicast_field_unit(x), cases[i].unit);
        else
            assert_null(roicast_field_unit(x));
    }
    roicast_field_destroy(x);
    rig_free(&rig);
}

static void sizes_past_the_limits_are_refused_before_they_arrive(UNUSED_STATE)
{
    struct rig rig = {0};
    rig_say(&rig,
            "{'type':'hello','run':1,'version':1,'layout':1,'record_bytes':33554433,'rois':[]}");
    rig_say(&rig, "{'type':'hello','run':1,'version':2,'layout':1,'record_bytes':32,'rois':[]}");
    rig_feed(&rig, "ROIC\1\2\0\0\1\0\0\2\1\0\0\0", 16);
    rig_feed(&rig, "ROIC\1\1\0\0\1\0\0\20\1\0\0\0", 16);
    assert_story(&rig, "damaged damaged damaged damaged");
    rig_free(&rig);
}

static void a_frame_is_held_to_the_sizes_of_its_hello(UNUSED_STATE)
{
    struct rig rig = {0};
    say_hello(&rig, 1, 1, "", SECTION(ONE, X "," FIELD("y", "<f8", 8, 1)));
    rig_say(&rig, "{'type':'frame','run':1,'seq':0,'layout':1,'time_us':1,'mono_us':2,"
                  "'rois':{'a':{'y':9,'x':[1,2,3,4,5,6]}}}");
    assert_true(roicast_value(&rig.client, "a", "y") == 9);

    for (uint8_t size = 16; size <= 80; size += 16) {
        uint8_t message[96] = {'R', 'O', 'I', 'C', 1, 2, [8] = size, [12] = 1, [16] = 1, [40] = 1};
        rig_feed(&rig, message, 16U + size);
    }
    assert_story(&rig, "hello frame:0 damaged damaged damaged frame:1 damaged");
    rig_free(&rig);
}

static void what_a_later_daemon_adds_is_passed_over(UNUSED_STATE)
{
    struct rig rig = {0};
    say_hello(
        &rig, 1, 1, "'new':{'rois':[1]},",
        SECTION("'new':[]," ONE, FIELD("z", "<c16", 99, 9) "," X "," FIELD("n", "<i8", 8, 1)));
    rig_say(&rig, "{'type':'weather','seq':'high'}");
    rig_feed(&rig, "ROIC\1\7\0\0\2\0\0\0\1\0\0\0{\n", 18);
    rig_say(&rig, "{'type':'status','run':1}");
    rig_say(&rig, "{'rois': {'b':{'x':[]}, 'a': {'z':'?', 'n':9007199254740993, 'x':2.5}}, 'new':1,"
                  "'mono_us':2, 'time_us':1, 'layout':1, 'seq':4, 'run':1, 'type':'frame'}\r");
    assert_story(&rig, "hello status frame:4");
    assert_true(roicast_value(&rig.client, "a", "x") == 2.5);
    assert_true(isnan(roicast_value(&rig.client, "a", "z")));
    struct roicast_field *n = roicast_field_create(&rig.client, "a", "n");
    assert_int_equal(roicast_field_integer(n, 0), 9007199254740993);
    roicast_field_destroy(n);
    rig_free(&rig);
}

static void a_field_follows_its_name_and_never_gives_an_old_value(UNUSED_STATE)
{
    struct rig rig = {0};
    struct roicast_field *x = roicast_field_create(&rig.client, "a", "x");
    assert_int_equal(roicast_field_type(x), ROICAST_ABSENT);
    say_hello(&rig, 1, 1, "'width':640,", SECTION(ONE, X));
    assert_true(isnan(roicast_field_real(x, 0)) && !roicast_field_data(x));
    say_frame(&rig, 1, 1, 0);
    assert_true(roicast_field_real(x, 0) == 0.5 && isnan(roicast_field_real(x, 1)));
    assert_int_equal(roicast_integer(&rig.client, "hello.width"), 640);

    say_hello(&rig, 1, 2, "", SECTION(ONE, FIELD("x", "<f4", 12, 1)));
    assert_true(isnan(roicast_field_real(x, 0)));
    say_frame(&rig, 1, 2, 1);
    assert_true(roicast_field_real(x, 0) == 1.5 && roicast_field_type(x) == ROICAST_FLOAT);
    for (int seq = 2; seq < 4; seq++) {
        rig_say(&rig,
                "{'type':'frame','run':1,'seq':%d,'layout':2,'time_us':1,'mono_us':2,'rois':{}}",
                seq);
        assert_true(isnan(roicast_field_real(x, 0)));
    }

    say_hello(&rig, 2, 1, "", SECTION(ONE, FIELD("y", "<f8", 0, 1)));
    say_frame(&rig, 2, 1, 0);
    assert_true(roicast_field_length(x) == 0 && isnan(roicast_field_real(x, 0)));
    assert_story(&rig, "hello frame:0 hello frame:1 frame:2 frame:3 hello frame:0");
    roicast_field_destroy(x);
    rig_free(&rig);
}

static void damage_costs_its_message_and_shows_as_a_gap(UNUSED_STATE)
{
    struct rig rig = {0};
    say_frames(&rig, (int[]){0, 1, -1});
    say_hello(&rig, 1, 1, "'every':1,", SECTION(ONE, X));
    say_frame(&rig, 1, 1, 2);
    rig_say(&rig, "{'type':'frame','run':1,'seq':3,'layout':1,'time_us':1,'mono_us':2,"
                  "'rois':{'a':{'x':7,'x':'seven'}}}");
    assert_true(roicast_value(&rig.client, "a", "x") == 2.5);
    rig_say(&rig, "{'type':'frame','run':1,'seq':4,'lay");
    rig_say(&rig, "two lines\nof noise");
    say_frame(&rig, 1, 1, 5);
    assert_story(&rig, "damaged hello frame:2 damaged damaged damaged gap:3+2:unknown frame:5");

    rig_feed(&rig, "{\"type\":\"fra", 12);
    decoder_interrupt(&rig.client.decoder);
    say_hello(&rig, 1, 1, "'every':1,", SECTION(ONE, X));
    say_frame(&rig, 1, 1, 9);
    rig_feed(&rig, "ROIC\1\2\0\0\100\0\0\0\1\0\0\0cut", 19);
    rig_end(&rig);
    assert_story(&rig, "hello gap:6+3:disconnected frame:9 damaged");
    rig_free(&rig);
}

static void only_multiples_of_every_can_be_lost(UNUSED_STATE)
{
    struct rig rig = {.client.decoder.has_datagrams = true};
    say_hello(&rig, 1, 1, "'every':5,", SECTION(ONE, X));
    say_frames(&rig, (int[]){10, 15, 25, 40, -1});
    rig_say(&rig, "{'type':'gap','run':1,'seq':50,'count':6,'cause':'camera'}");
    say_frame(&rig, 1, 1, 60);
    assert_story(&rig,
                 "hello frame:10 frame:15 gap:20+1:network frame:25 gap:30+6:network frame:40 "
                 "gap:45+1:network gap:50+6:camera frame:60");
    rig_free(&rig);
}

static void no_loss_is_invented_where_hello_has_no_every_or_no_frames_are_sent(UNUSED_STATE)
{
    struct rig rig = {.client.decoder.has_datagrams = true};
    say_hello(&rig, 1, 1, "", SECTION(ONE, X));
    say_frames(&rig, (int[]){0, 3, 6, 12, -1});
    assert_story(&rig, "hello frame:0 frame:3 frame:6 gap:9+1:network frame:12");
    rig_free(&rig);

    rig = (struct rig){.client.decoder.has_datagrams = true};
    say_hello(&rig, 2, 1, "'every':1,", SECTION(ONE, X));
    rig_say(&rig, "{'type':'gap','run':2,'seq':5,'count':1,'cause':'camera'}");
    rig_say(&rig, "{'type':'gap','run':2,'seq':50,'count':1,'cause':'camera'}");
    rig_say(&rig, "{'type':'end','run':2,'frames':90}");
    assert_story(&rig, "hello gap:5+1:camera gap:50+1:camera end");
    rig_free(&rig);
}

static void datagrams_that_are_late_repeated_or_of_no_known_layout_are_dropped(UNUSED_STATE)
{
    struct rig rig = {.client.decoder.has_datagrams = true};
    say_frame(&rig, 1, 1, 0);
    for (int i = 0; i < 2; i++) {
        say_hello(&rig, 1, 1, "'every':1,", SECTION(ONE, X));
        say_frames(&rig, (int[]){1, 1, 3, 2, -1});
        rig_say(&rig, "{'type':'event','run':1,'rule':'a','state':'raised','seq':3}");
        rig_say(&rig, "{'type':'event','run':1,'rule':'b','state':'raised','seq':3}");
    }
    assert_story(&rig, "hello frame:1 gap:2+1:network frame:3 event event");

    say_frame(&rig, 1, 2, 4);
    say_hello(&rig, 1, 2, "'every':1,", SECTION(ONE, X));
    say_hello(&rig, 1, 1, "'every':1,", SECTION(ONE, X));
    say_frame(&rig, 7, 2, 900);
    say_frame(&rig, 1, 2, 5);
    assert_story(&rig, "hello gap:4+1:network frame:5");
    rig_free(&rig);
}

static void one_wild_seq_does_not_silence_a_stream_of_datagrams(UNUSED_STATE)
{
    struct rig rig = {.client.decoder.has_datagrams = true};
    say_hello(&rig, 1, 1, "'every':1,", SECTION(ONE, X));
    say_frame(&rig, 1, 1, 2000000000);
    for (int seq = 0; seq < 300; seq++)
        say_frame(&rig, 1, 1, seq);
    assert_non_null(strstr(buffer_text(&rig.story), "frame:298 frame:299"));
    rig_free(&rig);
}

static void what_is_missed_at_the_end_of_a_run_is_a_gap_once(UNUSED_STATE)
{
    struct rig rig = {.client.decoder.has_datagrams = true};
    say_hello(&rig, 1, 1, "'every':5,", SECTION(ONE, X));
    say_frame(&rig, 1, 1, 10);
    for (int i = 0; i < 2; i++)
        rig_say(&rig, "{'type':'end','run':1,'frames':25}");
    say_frame(&rig, 1, 1, 20);
    assert_story(&rig, "hello frame:10 gap:15+6:network end");
    rig_free(&rig);
}

static void what_is_missed_after_a_restart_is_a_gap_but_not_in_a_recording(UNUSED_STATE)
{
    for (int is_recording = 0; is_recording < 2; is_recording++) {
        struct rig rig = {.client.decoder.framing.is_recording = is_recording};
        for (int run = 1; run <= 2; run++) {
            if (!is_recording)
                decoder_interrupt(&rig.client.decoder);
            say_hello(&rig, run, 1, "'every':1,", SECTION(ONE, X));
            say_frame(&rig, run, 1, 7);
        }
        assert_story(&rig, is_recording ? "hello frame:7 hello frame:7"
                                        : "hello frame:7 hello gap:0+7:disconnected frame:7");
        rig_free(&rig);
    }
}

static void a_second_daemon_is_reported_once_and_followed_when_the_first_is_gone(UNUSED_STATE)
{
    struct rig rig = {.client.decoder.has_datagrams = true};
    for (int seq = 0; seq < 6; seq++) {
        for (int run = 1; run <= 2; run++) {
            say_hello(&rig, run, 1, "'every':1,", SECTION(ONE, X));
            say_frame(&rig, run, 1, seq);
        }
    }
    assert_story(&rig,
                 "hello frame:0 hello frame:0 damaged frame:1 frame:2 frame:3 frame:4 frame:5");
    assert_non_null(strstr(roicast_error(&rig.client), "a second daemon"));

    for (int seq = 6; seq <= 10; seq++) {
        say_hello(&rig, 1, 1, "'every':1,", SECTION(ONE, X));
        say_frame(&rig, 1, 1, seq);
    }
    assert_story(&rig, "hello gap:0+10:network frame:10");
    rig_free(&rig);
}

static void one_wild_layout_does_not_silence_a_stream_of_datagrams(UNUSED_STATE)
{
    struct rig rig = {.client.decoder.has_datagrams = true};
    say_hello(&rig, 1, 2000000000, "'every':1,", SECTION(ONE, X));
    for (int seq = 0; seq < 6; seq++) {
        say_hello(&rig, 1, 1, "'every':1,", SECTION(ONE, X));
        say_frame(&rig, 1, 1, seq);
    }
    assert_story(&rig, "hello hello frame:4 frame:5");
    rig_free(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hello_that_does_not_add_up_is_refused),
        cmocka_unit_test(a_field_has_the_shape_and_unit_of_each_hello),
        cmocka_unit_test(sizes_past_the_limits_are_refused_before_they_arrive),
        cmocka_unit_test(a_frame_is_held_to_the_sizes_of_its_hello),
        cmocka_unit_test(what_a_later_daemon_adds_is_passed_over),
        cmocka_unit_test(a_field_follows_its_name_and_never_gives_an_old_value),
        cmocka_unit_test(damage_costs_its_message_and_shows_as_a_gap),
        cmocka_unit_test(only_multiples_of_every_can_be_lost),
        cmocka_unit_test(no_loss_is_invented_where_hello_has_no_every_or_no_frames_are_sent),
        cmocka_unit_test(datagrams_that_are_late_repeated_or_of_no_known_layout_are_dropped),
        cmocka_unit_test(one_wild_seq_does_not_silence_a_stream_of_datagrams),
        cmocka_unit_test(what_is_missed_at_the_end_of_a_run_is_a_gap_once),
        cmocka_unit_test(what_is_missed_after_a_restart_is_a_gap_but_not_in_a_recording),
        cmocka_unit_test(a_second_daemon_is_reported_once_and_followed_when_the_first_is_gone),
        cmocka_unit_test(one_wild_layout_does_not_silence_a_stream_of_datagrams),
    };
    return cmocka_run_group_tests_name("decoder", tests, NULL, NULL);
}
