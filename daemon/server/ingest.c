#include "daemon/server/ingest.h"

#include "base/clock.h"
#include "daemon/analysis/machine.h"
#include "daemon/server/health.h"
#include "proto/span.h"

#define malformed(err, ...) hpu_fail_as(err, HPU_FAULT_PROTOCOL, __VA_ARGS__)

static struct hpu_stream *claim_stream(struct hpu_connection *connection, const char *name,
                                       enum hpu_record_type type, uint64_t id,
                                       struct hpu_error *err)
{
    struct hpu_streams *streams = &connection->server->streams;
    struct hpu_stream *stream = hpu_streams_find(streams, name, err);

    if (!stream)
        return hpu_streams_create(streams, name, type, connection->user, err);
    if (hpu_streams_authorise(stream, connection->user, err) < 0)
        return NULL;
    if (stream->ledger.analysis->record_type != type) {
        hpu_error_set(err, HPU_FAULT_FAILED,
                      "stream %s holds %s records, not %s ones: choose another name", name,
                      hpu_record_name(stream->ledger.analysis->record_type), hpu_record_name(type));
        return NULL;
    }
    /* A writer may be back before its old connection is seen to have gone. */
    if (stream->writer &&
        (stream->writer->input_ended || (id && id == stream->ledger.writers[0].id)))
        hpu_connection_close(stream->writer, NULL);
    if (stream->writer) {
        hpu_error_set(err, HPU_FAULT_BUSY, "stream %s has a writer already (process %d)", name,
                      (int)stream->writer->process);
        return NULL;
    }
    return stream;
}

static void describe_end(struct hpu_map opened, const struct hpu_stream *stream)
{
    const struct hpu_analysis *analysis = stream->ledger.analysis;
    const struct hpu_machine *machine = hpu_analysis_machine(analysis);

    hpu_map_uint(opened, "position", analysis->position);
    hpu_map_uint(opened, "time", machine->time);
    hpu_map_uint(opened, "watched_ns", hpu_incidents_heard_ns(&analysis->incidents));
    hpu_mark_pack_whole(hpu_map_key(opened, "tie"),
                        &(struct hpu_mark){.kind = HPU_MARK_CLOCK, .tie = machine->tie});
    if (analysis->ring) {
        const struct hpu_mark ring = hpu_ring_map_mark(analysis->ring);

        hpu_mark_pack_whole(hpu_map_key(opened, "ring"), &ring);
    }
}

static void describe_cursor(struct hpu_map opened, const struct hpu_analysis *analysis)
{
    hpu_map_uint(opened, "source", analysis->source);
    hpu_map_uint(opened, "cursor", analysis->cursor);
    hpu_map_text(opened, "cursor_text", analysis->cursor_text);
    hpu_map_uint(opened, "past_cursor", analysis->position - analysis->cursor_position);
}

static int open_stream(struct hpu_connection *connection, struct hpu_error *err)
{
    const msgpack_object *body = connection->message.body;
    struct hpu_text given = {0}, record = hpu_text_of("hpu");
    char name[HPU_STREAM_NAME_SIZE];
    struct hpu_buf reply = {0};
    uint64_t id = 0, source = 0, position = HPU_NONE;
    bool resume = false;

    if (connection->stream)
        return malformed(err, "a connection writes one stream");
    if (hpu_get_text(body, "stream", &given, err) < 0 ||
        hpu_get_text(body, "record", &record, err) < 0 ||
        hpu_get_uint(body, "writer", &id, err) < 0 ||
        hpu_get_uint(body, "source", &source, err) < 0 ||
        hpu_get_bool(body, "resume", &resume, err) < 0 ||
        (resume && hpu_get_uint(body, "position", &position, err) < 0))
        return -1;
    if (resume && hpu_record_named(record) != HPU_RECORD_EVENT)
        return malformed(err, "only a stream of HPU events can be resumed");
    if (given.size >= sizeof name || hpu_text_copy(name, sizeof name, given) == 0)
        return malformed(err, "a stream's name has 1 to %zu bytes", sizeof name - 1);

    struct hpu_stream *stream = claim_stream(connection, name, hpu_record_named(record), id, err);
    if (!stream)
        return -1;
    connection->stream = stream;
    stream->writer = connection;
    hpu_state_copies_await(&connection->server->copies, stream->ledger.analysis);

    struct hpu_map opened = hpu_message_begin(&reply, "opened");
    if (resume)
        describe_end(opened, stream);
    if (resume && position == HPU_NONE)
        position = stream->ledger.analysis->position;
    hpu_stream_switch_writer(stream, id, position, source);
    hpu_map_uint(opened, "seq", stream->ledger.writers[0].sequence);
    hpu_map_uint(opened, "unrecorded", stream->settlement.unrecorded);
    describe_cursor(opened, stream->ledger.analysis);
    hpu_map_bool(opened, "recording", stream->archive != NULL);
    hpu_message_end(opened);
    hpu_connection_send(connection, &reply);
    return 0;
}

/* A record in the plain form is an array of its fields, in order. Later ones may be left out. */
struct field {
    uint8_t offset, size;
};

#define FIELD(type, member)                                                  \
    {                                                                        \
        offsetof(struct type, member), sizeof(((struct type *)NULL)->member) \
    }

static const struct field event_fields[] = {
    FIELD(hpu_event, time),  FIELD(hpu_event, word),    FIELD(hpu_event, kind),
    FIELD(hpu_event, flags), FIELD(hpu_event, sync_id), {0},
};
static const struct field span_fields[] = {
    FIELD(hpu_span, start),    FIELD(hpu_span, duration), FIELD(hpu_span, self),
    FIELD(hpu_span, items),    FIELD(hpu_span, name),     FIELD(hpu_span, type),
    FIELD(hpu_span, category), FIELD(hpu_span, track),    FIELD(hpu_span, detail),
    FIELD(hpu_span, step),     FIELD(hpu_span, epoch),    FIELD(hpu_span, depth),
    FIELD(hpu_span, role),     FIELD(hpu_span, flags),    {0},
};

static bool parse_plain(const msgpack_object *item, bool is_span, uint8_t *record)
{
    const struct field *fields = is_span ? span_fields : event_fields;

    if (item->type != MSGPACK_OBJECT_ARRAY || item->via.array.size < 3)
        return false;
    for (size_t i = 0; i < item->via.array.size && fields[i].size; i++) {
        const msgpack_object *value = &item->via.array.ptr[i];
        bool fits = value->type == MSGPACK_OBJECT_POSITIVE_INTEGER &&
                    (fields[i].size == 8 || value->via.u64 >> 8 * fields[i].size == 0);

        if (fits || (is_span && i == 0 && value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER))
            memcpy(record + fields[i].offset, &value->via.u64, fields[i].size);
        else if (value->type != MSGPACK_OBJECT_NIL)
            return false;
    }
    return true;
}

static int take_plain(struct hpu_stream *stream, uint64_t sequence, msgpack_object_array items,
                      struct hpu_error *err)
{
    static const struct hpu_span blank = {.step = HPU_SPAN_NO_STEP, .epoch = HPU_SPAN_NO_STEP};
    enum hpu_record_type type = stream->ledger.analysis->record_type;
    size_t size = hpu_record_size(type), parsed = 0;

    if (items.size > HPU_FRAME_RECORD_BYTES / size)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "more than %zu records in one message",
                           HPU_FRAME_RECORD_BYTES / size);

    uint8_t *records = hpu_alloc(items.size, size);
    while (parsed < items.size && parse_plain(&items.ptr[parsed], type != HPU_RECORD_EVENT,
                                              memcpy(records + parsed * size, &blank, size)))
        parsed++;
    if (parsed == items.size)
        hpu_stream_records(stream, sequence, records, parsed);
    hpu_free(records);
    if (parsed < items.size)
        return malformed(err,
                         "record %zu is not an array of three or more integers that fit their "
                         "fields",
                         parsed);
    return 0;
}

static int take_records(struct hpu_stream *stream, uint64_t sequence, const msgpack_object *body,
                        struct hpu_error *err)
{
    enum hpu_record_type type = stream->ledger.analysis->record_type;
    const msgpack_object *data = hpu_get(body, "data");
    struct hpu_text record = hpu_text_of(hpu_record_name(type));
    uint64_t size = hpu_record_size(type);

    if (hpu_get_text(body, "record", &record, err) < 0 ||
        hpu_get_uint(body, "size", &size, err) < 0)
        return -1;
    if (hpu_record_named(record) != type || size != hpu_record_size(type))
        return malformed(err, "the stream takes %s records of %zu bytes", hpu_record_name(type),
                         hpu_record_size(type));
    if (data && data->type == MSGPACK_OBJECT_ARRAY)
        return take_plain(stream, sequence, data->via.array, err);
    if (!data || data->type != MSGPACK_OBJECT_BIN || data->via.bin.size % size != 0)
        return malformed(err, "'data' must be an array, or a bin of whole records");
    hpu_stream_records(stream, sequence, data->via.bin.ptr, data->via.bin.size / size);
    return 0;
}

/* Spans are summed in cycles, so another clock would change the times of those that are there. A
 * private daemon takes it, since a capture of an earlier release may hold such a change. */
static int check_clock(const struct hpu_stream *stream, double mhz, struct hpu_error *err)
{
    const struct hpu_analysis *analysis = stream->ledger.analysis;
    const double was_mhz = analysis->params.freq_mhz;

    if (analysis->record_type != HPU_RECORD_CYCLE_SPAN || analysis->position == 0 || mhz == 0 ||
        was_mhz == 0 || mhz == was_mhz || stream->streams->config->is_private)
        return 0;
    return hpu_fail(err, "stream %s counts cycles of %g MHz, not of %g: choose another name",
                    stream->ledger.name, was_mhz, mhz);
}

static int take(struct hpu_stream *stream, const struct hpu_message *message, struct hpu_error *err)
{
    uint64_t sequence = 0;
    struct hpu_mark mark;

    if (hpu_text_is(message->type, "heartbeat")) {
        hpu_health_log_change(stream); /* A stall is in the log before any query can see it. */
        return 0;
    }
    if (hpu_text_is(message->type, "flush")) {
        hpu_stream_flush(stream, true);
        return 0;
    }
    if (hpu_get_uint(message->body, "seq", &sequence, err) < 0)
        return -1;
    if (sequence && sequence <= stream->ledger.writers[0].sequence)
        return 0; /* Sent again after a reconnection. */
    if (hpu_text_is(message->type, "records"))
        return take_records(stream, sequence, message->body, err);

    int known = hpu_mark_unpack(message->body, &mark, err);
    if (known == 0)
        return malformed(err, "there is no message of type '%.*s'",
                         (int)HPU_MIN(message->type.size, 64), message->type.data);
    if (known < 0 || check_clock(stream, mark.params.freq_mhz, err) < 0)
        return -1;
    mark.resumable = mark.kind == HPU_MARK_END && stream->ledger.analysis->ring;
    hpu_stream_mark(stream, sequence, &mark);
    if (mark.kind == HPU_MARK_END)
        hpu_stream_flush(stream, true);
    return 0;
}

int hpu_ingest_message(struct hpu_connection *connection, struct hpu_error *err)
{
    const struct hpu_message *message = &connection->message;

    if (hpu_text_is(message->type, "open"))
        return open_stream(connection, err);
    if (!connection->stream)
        return malformed(err, "expected 'query' or 'open', not '%.*s'",
                         (int)HPU_MIN(message->type.size, 64), message->type.data);
    return take(connection->stream, message, err);
}

static void report_settlement(struct hpu_stream *stream, struct hpu_buf *bytes)
{
    struct hpu_settlement *settlement = &stream->settlement;
    char problem[HPU_NOTE_TEXT_SIZE];

    if (!settlement->due)
        return;
    settlement->due = false;

    struct hpu_map message = hpu_message_begin(bytes, settlement->on_disk ? "ack" : "unrecorded");
    hpu_map_uint(message, "seq", settlement->sequence);
    hpu_map_uint(message, "unrecorded", settlement->unrecorded);
    if (stream->problem) {
        hpu_text_copy(problem, sizeof problem, hpu_text_of(stream->problem));
        hpu_map_text(message, "message", problem);
    }
    hpu_message_end(message);
}

void hpu_ingest_report(struct hpu_connection *connection)
{
    struct hpu_buf bytes = {0};

    if (connection->queued_bytes > 0)
        return;
    report_settlement(connection->stream, &bytes);
    if (bytes.size > 0)
        hpu_connection_send(connection, &bytes);
}

bool hpu_ingest_must_wait(const struct hpu_connection *connection)
{
    return connection->stream->jobs > 0 &&
           hpu_recorder_is_behind(connection->server->streams.recorder);
}

bool hpu_ingest_input_ended(struct hpu_connection *connection)
{
    struct hpu_stream *stream = connection->stream;

    /* A writer with no id cannot come back, so this is its end. */
    if (stream->ledger.writers[0].id == 0 && !stream->ledger.analysis->ended)
        hpu_stream_mark(stream, 0, &(struct hpu_mark){.kind = HPU_MARK_END});
    hpu_stream_flush(stream, false);
    return stream->jobs > 0;
}

void hpu_ingest_detach(struct hpu_connection *connection)
{
    connection->stream->writer = NULL;
    connection->stream->settlement.due = false;
    connection->stream = NULL;
}
