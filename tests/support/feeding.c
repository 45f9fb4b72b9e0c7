#include "tests/support/feeding.h"

static int collect_begin(struct hpu_sink *sink, const struct hpu_target *target,
                         struct hpu_error *err)
{
    struct reading *reading = HPU_OWNER(sink, struct reading, sink);

    (void)err;
    reading->type = target->type;
    hpu_text_copy(reading->name, sizeof reading->name,
                  hpu_text_of(target->name ? target->name : ""));
    return 0;
}

static int collect_records(struct hpu_sink *sink, const void *records, size_t count,
                           struct hpu_error *err)
{
    struct reading *reading = HPU_OWNER(sink, struct reading, sink);

    (void)err;
    hpu_buf_append(&reading->records, records, count * hpu_record_size(reading->type));
    reading->events = (struct events){(void *)reading->records.data, reading->events.count + count};
    return 0;
}

static int collect_mark(struct hpu_sink *sink, const struct hpu_mark *mark, struct hpu_error *err)
{
    struct reading *reading = HPU_OWNER(sink, struct reading, sink);

    (void)err;
    if (mark->kind == HPU_MARK_NOTE) {
        hpu_buf_printf(&reading->codes, "%.*s ", (int)mark->code.size, mark->code.data);
        hpu_buf_printf(&reading->notes, "%.*s\n", (int)mark->text.size, mark->text.data);
        return 0;
    }
    hpu_buf_printf(&reading->marks, "%s@%zu", hpu_mark_type(mark->kind), reading->events.count);
    if (mark->text.size > 0)
        hpu_buf_printf(&reading->marks, "=%.*s", (int)mark->text.size, mark->text.data);
    if (mark->kind == HPU_MARK_PARAMS)
        hpu_buf_printf(&reading->marks, "=%g", mark->params.freq_mhz);
    if (mark->kind == HPU_MARK_LOSS) {
        hpu_buf_printf(&reading->marks, "=%ju", (uintmax_t)mark->count);
        reading->lost += mark->count;
    }
    hpu_buf_puts(&reading->marks, " ");
    return 0;
}

static const struct hpu_sink collector = {collect_begin, collect_records, collect_mark};

void read_bytes_into(struct reading *reading, struct hpu_feed options, const void *bytes,
                     size_t size, size_t step)
{
    *reading = (struct reading){.sink = collector};
    options.sink = &reading->sink;
    reading->result =
        hpu_feed_source(&options, "input", hpu_source_of_memory(bytes, size, step), &reading->err);
}

void reading_fini(struct reading *reading)
{
    hpu_buf_fini(&reading->records);
    hpu_buf_fini(&reading->marks);
    hpu_buf_fini(&reading->codes);
    hpu_buf_fini(&reading->notes);
}

static void release_reading(void *reading)
{
    reading_fini(reading);
    free(reading);
}

struct reading *read_bytes_with(struct hpu_feed options, const void *bytes, size_t size)
{
    struct reading *reading = keep(hpu_alloc(1, sizeof *reading), release_reading);

    read_bytes_into(reading, options, bytes, size, SIZE_MAX);
    return reading;
}

struct reading *read_bytes(const void *bytes, size_t size)
{
    return read_bytes_with((struct hpu_feed){0}, bytes, size);
}

struct reading *read_string(const char *string)
{
    return read_bytes(string, strlen(string));
}

struct reading *read_path(const char *path)
{
    struct reading *reading = keep(hpu_alloc(1, sizeof *reading), release_reading);

    reading->sink = collector;
    reading->result =
        hpu_feed_path(&(struct hpu_feed){.sink = &reading->sink}, path, &reading->err);
    return reading;
}

/* Criterion's assertions are slow even when they pass, and this runs for every byte of a file. */
void assert_read(struct reading *reading, struct events expected, const char *codes)
{
    if (reading->result != 0)
        cr_assert_fail("%s", reading->err.message);
    if (strcmp(hpu_buf_text(&reading->codes), codes) != 0)
        cr_assert_fail("expected notes \"%s\", got \"%s\": %s", codes,
                       hpu_buf_text(&reading->codes), hpu_buf_text(&reading->notes));
    if (reading->events.count != expected.count)
        cr_assert_fail("%zu events, not %zu", reading->events.count, expected.count);
    for (size_t i = 0; i < expected.count; i++) {
        const struct hpu_event *a = &reading->events.at[i], *b = &expected.at[i];

        if (memcmp(a, b, sizeof *a) != 0)
            cr_assert_fail("event %zu is %ju %08x %u %u %u, not %ju %08x %u %u %u", i,
                           (uintmax_t)a->time, a->word, a->kind, a->flags, a->sync_id,
                           (uintmax_t)b->time, b->word, b->kind, b->flags, b->sync_id);
    }
}

struct events model_events(struct hpu_model_config config, const char *name, uint64_t bits,
                           uint64_t iops)
{
    struct hpu_workload workload;
    struct events events;
    struct hpu_error err;

    config.iops = iops;
    cr_assert_eq(hpu_workload_generate(&workload, name, bits, config.seed, &err), 0, "%s",
                 err.message);
    events.at = keep(hpu_model_run(&config, &workload, &events.count, &err), free);
    hpu_workload_fini(&workload);
    cr_assert(events.at, "%s", err.message);
    return events;
}

struct hpu_text encode_events(struct events events, enum hpu_record_layout encoding)
{
    struct hpu_encoder encoder = hpu_encoder_for(encoding);
    struct hpu_buf out = {0};

    hpu_encode(&encoder, events.at, events.count, &out);
    hpu_encode_end(&encoder, &out);
    hpu_buf_text(&out);
    return (struct hpu_text){keep(out.data, free), out.size};
}

struct events few_events(void)
{
    struct hpu_model_config config = hpu_model_defaults();

    config.first_cycle = UINT32_MAX - 500000;
    return model_events(config, "add", 2, 3);
}
