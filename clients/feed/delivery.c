#include "clients/feed/delivery.h"

#include <strings.h>

#include "base/log.h"
#include "clients/feed/progress.h"
#include "clients/feed/stop.h"
#include "proto/span.h"

static struct hpu_delivery *delivery_of(struct hpu_sink *sink)
{
    return HPU_OWNER(sink, struct hpu_delivery, sink);
}

static int checked(struct hpu_delivery *delivery, int result, struct hpu_error *err)
{
    if (result < 0) {
        *err = *hpu_writer_error(delivery->writer);
        delivery->failed = true;
    }
    return result;
}

int hpu_delivery_opened(struct hpu_delivery *delivery, const msgpack_object **opened,
                        struct hpu_error *err)
{
    struct hpu_buf *bytes = &delivery->opened_bytes;

    bytes->size = 0;

    int result = checked(delivery, hpu_writer_opened(delivery->writer, bytes), err);
    if (result > 0)
        result =
            hpu_message_next(&delivery->opened, bytes->data, bytes->size, HPU_MESSAGE_LIMIT, err);
    *opened = result > 0 ? delivery->opened.body : NULL;
    if (*opened && !hpu_get(*opened, "cursor"))
        return hpu_fail(err,
                        "the daemon is older than this program, and does not say where stream "
                        "%s ends; restart it",
                        delivery->name);
    return result;
}

int hpu_delivery_close(struct hpu_delivery *delivery, struct hpu_error *err)
{
    int result = 0;

    if (delivery->writer && !delivery->failed)
        result = checked(delivery, hputrace_close(delivery->writer), err);
    hputrace_free(delivery->writer);
    hpu_free(delivery->name);
    hpu_message_fini(&delivery->opened);
    hpu_buf_fini(&delivery->opened_bytes);
    delivery->opened = (struct hpu_message){0};
    delivery->writer = NULL;
    delivery->name = NULL;
    delivery->has_records = delivery->needs_break = false;
    return result;
}

static int send_params(struct hpu_delivery *delivery, struct hpu_params params,
                       struct hpu_error *err)
{
    hpu_params_apply(&params, &delivery->params);
    if (delivery->pace.mode == HPU_PACE_REALTIME && delivery->type != HPU_RECORD_SPAN &&
        params.freq_mhz > 0 && params.freq_mhz * 1e6 != delivery->pace.per_second) {
        delivery->pace.per_second = params.freq_mhz * 1e6;
        delivery->pace.start_ns = 0;
    }
    if (params.freq_mhz == 0 &&
        !(params.threshold | params.batch_capacity | params.batch_timeout | params.pbs_mode))
        return 0;

    struct hpu_mark mark = {.kind = HPU_MARK_PARAMS, .params = params};
    return checked(delivery, hpu_writer_mark(delivery->writer, &mark), err);
}

/* Takes the name. */
static int open_stream(struct hpu_delivery *delivery, char *name, enum hpu_record_type type,
                       struct hpu_error *err)
{
    delivery->name = name;
    delivery->type = type;
    delivery->writer = hpu_writer_new(name, type);
    if (delivery->writer)
        hpu_writer_keep_opened(delivery->writer);
    if (delivery->writer)
        hpu_writer_set_source(delivery->writer, delivery->source);
    if (delivery->writer && delivery->configure)
        delivery->configure(delivery->writer);
    if (delivery->pace.mode == HPU_PACE_REALTIME)
        delivery->pace.per_second =
            type == HPU_RECORD_SPAN ? 1e9 : hpu_default_params.freq_mhz * 1e6;
    if (checked(delivery, hputrace_set_socket(delivery->writer, delivery->socket), err) < 0 ||
        checked(delivery, hputrace_open(delivery->writer), err) < 0)
        return -1;
    return send_params(delivery, (struct hpu_params){0}, err);
}

/* Real time starts afresh with whatever does not continue what came before. */
static void restart_clock(struct hpu_delivery *delivery)
{
    if (delivery->pace.mode == HPU_PACE_REALTIME)
        delivery->pace.start_ns = 0;
    delivery->latest_end = 0;
}

static int begin(struct hpu_sink *sink, const struct hpu_target *target, struct hpu_error *err)
{
    struct hpu_delivery *delivery = delivery_of(sink);
    const char *base = delivery->stream ? delivery->stream
                       : target->name   ? target->name
                                        : delivery->default_name;
    char *name = target->part ? hpu_format("%s.%s", base, target->part) : hpu_strdup(base);

    restart_clock(delivery);
    if (delivery->writer && strcmp(name, delivery->name) == 0) {
        hpu_free(name);
        if (target->type != delivery->type)
            return hpu_fail(err, "it holds %s records, but stream %s holds %s records",
                            hpu_record_name(target->type), delivery->name,
                            hpu_record_name(delivery->type));
        delivery->needs_break = delivery->has_records;
        return 0;
    }
    if (hpu_delivery_close(delivery, err) < 0) {
        hpu_free(name);
        return -1;
    }
    return open_stream(delivery, name, target->type, err);
}

/* The break waits for something to follow it, so that an empty input leaves no trace. */
static int send_break(struct hpu_delivery *delivery, struct hpu_error *err)
{
    if (!delivery->needs_break)
        return 0;
    delivery->needs_break = delivery->has_records = false;
    return checked(delivery, hputrace_break(delivery->writer), err);
}

/* How many of the records are due. A span is due when it ends. */
static size_t admit(struct hpu_delivery *delivery, const void *records, size_t count)
{
    const struct hpu_span *span = records;

    if (delivery->type == HPU_RECORD_EVENT || delivery->pace.mode == HPU_PACE_MAX)
        return hpu_pace_admit(&delivery->pace, records, count);
    if ((span->flags & HPU_SPAN_HAS_START) && span->start >= 0)
        delivery->latest_end =
            HPU_MAX(delivery->latest_end, (uint64_t)span->start + span->duration);
    return hpu_pace_admit(&delivery->pace, &(struct hpu_event){.time = delivery->latest_end}, 1);
}

static int send_records(struct hpu_sink *sink, const void *records, size_t count,
                        struct hpu_error *err)
{
    struct hpu_delivery *delivery = delivery_of(sink);
    const size_t skipped = HPU_MIN(delivery->skip, count);
    const char *next = (const char *)records + skipped * hpu_record_size(delivery->type);

    delivery->needs_break &= skipped == 0;
    delivery->skip -= skipped;
    count -= skipped;
    if (send_break(delivery, err) < 0)
        return -1;
    delivery->has_records = true;
    while (count > 0) {
        size_t due = admit(delivery, next, count);

        if (checked(delivery, hpu_writer_records(delivery->writer, next, due), err) < 0)
            return -1;
        next += due * hpu_record_size(delivery->type);
        count -= due;
        if (delivery->source && hpu_stop_requested())
            delivery->pace.mode = HPU_PACE_MAX;
        else if (count > 0 && hpu_stop_check(err) < 0)
            return -1;
    }
    return 0;
}

static void print_note(const struct hpu_mark *note)
{
    hpu_progress_clear();
    if (note->count > 1)
        hpu_warn("%.*s (%ju in all) [%.*s]", (int)note->text.size, note->text.data,
                 (uintmax_t)note->count, (int)note->code.size, note->code.data);
    else
        hpu_warn("%.*s [%.*s]", (int)note->text.size, note->text.data, (int)note->code.size,
                 note->code.data);
}

static int send_mark(struct hpu_sink *sink, const struct hpu_mark *mark, struct hpu_error *err)
{
    struct hpu_delivery *delivery = delivery_of(sink);

    if (delivery->failed)
        return hpu_fail(err, "%s", hputrace_error(delivery->writer));
    if (delivery->skip > 0)
        return 0;
    if (mark->kind == HPU_MARK_NOTE && !delivery->quiet)
        print_note(mark);
    if (mark->kind != HPU_MARK_NOTE && mark->kind != HPU_MARK_CURSOR &&
        send_break(delivery, err) < 0)
        return -1;
    if (mark->kind == HPU_MARK_BREAK || mark->kind == HPU_MARK_LOSS)
        restart_clock(delivery);
    if (mark->kind == HPU_MARK_CLOCK) {
        struct hpu_mark clock = {.kind = HPU_MARK_CLOCK, .tie = mark->tie};

        if (send_params(delivery, mark->params, err) < 0)
            return -1;
        return checked(delivery, hpu_writer_mark(delivery->writer, &clock), err);
    }
    if (mark->kind == HPU_MARK_PARAMS)
        return send_params(delivery, mark->params, err);
    return checked(delivery, hpu_writer_mark(delivery->writer, mark), err);
}

void hpu_delivery_init(struct hpu_delivery *delivery)
{
    *delivery = (struct hpu_delivery){.sink = {begin, send_records, send_mark}};
}

static size_t without_extension(const char *name, size_t size)
{
    const char *dot = memrchr(name, '.', size);

    if (!dot || dot == name)
        return size;
    if (strncasecmp(dot, ".zst", size - (size_t)(dot - name)) == 0 ||
        strncasecmp(dot, ".gz", size - (size_t)(dot - name)) == 0)
        return without_extension(name, (size_t)(dot - name));
    return (size_t)(dot - name);
}

char *hpu_stream_name_of(const char *path)
{
    char name[HPU_STREAM_NAME_SIZE / 2], *inside = hpu_format("%s/.", path);
    char *directory = realpath(inside, NULL);
    struct hpu_text stem = hpu_text_of(basename(directory ? directory : path));

    if (!directory)
        stem.size = without_extension(stem.data, stem.size);
    while (stem.size > 0 && stem.data[stem.size - 1] == ' ')
        stem.size--;
    hpu_text_copy(name, sizeof name, stem);
    hpu_free(directory);
    hpu_free(inside);
    return hpu_strdup(strcmp(path, "-") == 0 ? "stdin" : *name ? name : "trace");
}
