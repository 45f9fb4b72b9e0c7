#include "base/file.h"
#include "daemon/analysis/fields.h"
#include "hpu/event.h"
#include "tests/support/peer.h"

SUITE(checkpoint);

/* Goes on as the fixtures' writer, with the events from `from` on. */
static void send_events(const char *stream, size_t from)
{
    size_t size;
    const char *events = read_file("tests/fixtures/in-flight.events", &size);
    struct hpu_buf message = {0};
    int fd = peer_greeted();

    peer_send(fd, text("{`type`: `open`, `stream`: `%s`, `writer`: 7}", stream));
    assert_contains(peer_receive(fd), "opened");
    if (from == 0)
        peer_send(fd, "{`type`: `label`, `text`: `first`}");

    struct hpu_map map = hpu_message_begin(&message, "records");
    from *= sizeof(struct hpu_event);
    hpu_pack_bin(hpu_map_key(map, "data"), events + from, size - from);
    hpu_message_end(map);
    cr_assert_eq(hpu_file_write_all(fd, message.data, message.size), 0);
    hpu_buf_fini(&message);
    peer_send(fd, "{`type`: `end`}");
    assert_contains(peer_receive(fd), "ack");
}

/* Each stream of a fixture got as many events of in-flight.events as its name says, and was pruned,
 * so only a checkpoint knows what is in flight. The fixtures are never made again. */
static void assert_goes_on_exactly(const char *fixture)
{
    RUN_OK("cp", "-r", fixture, scratch("data"));
    start_daemon(NULL);

    yajl_val streams = QUERY("streams");
    cr_assert_eq(row_count(streams), 4);
    send_events("whole", 0);
    for (size_t i = 0; i < row_count(streams); i++) {
        const char *name = scalar_text(cell(streams, i, "name"));

        cr_assert_gt(row_count(QUERY("--stream", name, "inflight")), 0);
        send_events(name, strtoul(name, NULL, 10));
        for (const char *const *option = ARGS("--unit=cycles", "--batch-size"); *option; option++) {
            yajl_val live = QUERY("--stream", name, "latency", *option);

            assert_same(rows_text(live, NULL),
                        rows_text(QUERY("--stream", "whole", "latency", *option), NULL));
            assert_same(warning_codes(live), "");
        }
        assert_contains(rows_text(QUERY("--stream", "whole", "events"), NULL),
                        rows_text(QUERY("--stream", name, "events"), NULL));

        yajl_val batches = QUERY("--stream", name, "batches");
        cr_assert_gt(row_count(batches), 0);
        for (const char *const *column = ARGS("size", "latency", "service", "cause"); *column;
             column++)
            assert_contains(column_text(QUERY("--stream", "whole", "batches"), *column),
                            column_text(batches, *column));
    }
}

Test(checkpoint, of_version_1_keeps_what_was_in_flight)
{
    assert_goes_on_exactly("tests/fixtures/in-flight-1");
}

Test(checkpoint, of_version_2_does_too)
{
    assert_goes_on_exactly("tests/fixtures/in-flight-2");
}

struct before {
    uint32_t issued, retired;
};
#define BEFORE(X, type) X(type, NUMBER, issued, NULL) X(type, NUMBER, retired, NULL)
HPU_DESCRIBE(before, BEFORE);

struct after {
    uint64_t retired, added;
    uint16_t issued;
};
#define AFTER(X, type)             \
    X(type, NUMBER, retired, NULL) \
    X(type, NUMBER, added, .optional = true) X(type, NUMBER, issued, NULL)
HPU_DESCRIBE(after, AFTER);

static bool convert(const struct hpu_stored_field *from, const void *source,
                    const struct hpu_stored_field *to, void *target)
{
    struct hpu_buf packed = {0};
    msgpack_unpacked unpacked = {0};
    struct hpu_error err;

    hpu_fields_pack(&packed, from, source);
    cr_assert_eq(hpu_unpack(&unpacked, packed.data, packed.size, &err), 0);

    bool read = hpu_fields_unpack(&unpacked.data, to, target);
    msgpack_unpacked_destroy(&unpacked);
    hpu_buf_fini(&packed);
    return read;
}

Test(checkpoint, another_layout_reads_the_same_values_or_refuses)
{
    struct after after = {0};

    cr_assert(convert(before_fields, &(struct before){3, 4620}, after_fields, &after));
    cr_assert(after.issued == 3 && after.retired == 4620 && after.added == 0);

    cr_assert_not(convert(before_fields, &(struct before){65536, 1}, after_fields, &after));
    cr_assert_not(convert(after_fields, &after, before_fields, &(struct before){0}));
    cr_assert_not(convert(before_fields + 1, &(struct before){3, 4}, after_fields, &after));
}
