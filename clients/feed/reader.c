#include "clients/feed/reader.h"

#include <xxhash.h>

#include "clients/feed/events/program.h"

extern const struct hpu_reader hpu_binary_reader, hpu_p21_reader, hpu_p28_reader, hpu_b16_reader,
    hpu_w32_reader;
extern const struct hpu_reader hpu_capture_reader;
extern const struct hpu_reader hpu_ascend_reader, hpu_chrome_reader, hpu_mantis_reader,
    hpu_qnn_events_reader, hpu_qnn_layers_reader;
extern const struct hpu_reader hpu_hex_reader;
extern const struct hpu_reader hpu_json_reader, hpu_h0_reader, hpu_h1_reader, hpu_h2_reader,
    hpu_m_reader;

/* The first to detect the content reads it. */
/* clang-format off */
static const struct hpu_reader *const readers[] = {
    &hpu_capture_reader,
    &hpu_qnn_layers_reader, &hpu_mantis_reader, &hpu_chrome_reader,
    &hpu_ascend_reader, &hpu_qnn_events_reader,
    /* After the other JSON formats, since it also takes an array with no whole element. */
    &hpu_json_reader, &hpu_h0_reader, &hpu_h1_reader, &hpu_h2_reader, &hpu_m_reader,
    &hpu_hex_reader,
    &hpu_binary_reader, &hpu_p21_reader, &hpu_p28_reader, &hpu_b16_reader, &hpu_w32_reader,
    &hpu_program_reader,
};
/* clang-format on */

int hpu_parse_input_format(const char *text, void *target, struct hpu_error *err)
{
    const char *names[HPU_COUNT(readers) + 2] = {"auto"};

    for (size_t i = 0; i < HPU_COUNT(readers); i++)
        names[i + 1] = readers[i]->name;

    int index = hpu_parse_choice(text, names, err);
    if (index < 0)
        return -1;
    *(const struct hpu_reader **)target = index ? readers[index - 1] : NULL;
    return 0;
}

static const struct hpu_reader *detect(const struct hpu_source *head)
{
    for (size_t i = 0; i < HPU_COUNT(readers); i++)
        if (readers[i]->detect && readers[i]->detect(head))
            return readers[i];
    return NULL;
}

const struct hpu_reader *hpu_reader_of_file(const char *path, uint64_t *head_hash)
{
    const struct hpu_reader *reader = NULL;
    struct hpu_error ignored;
    struct hpu_source *source = hpu_source_open(path, &ignored);

    if (!source)
        return NULL;
    if (hpu_source_decompress(&source, &ignored) == 0 &&
        hpu_source_fill(source, HPU_HEAD_BYTES, &ignored) >= 0) {
        reader = detect(source);
        *head_hash = XXH3_64bits(source->data, HPU_MIN(source->size, HPU_HEAD_BYTES));
    }
    hpu_source_close(source);
    return reader;
}

static int read_input(struct hpu_input *input, struct hpu_error *err)
{
    const struct hpu_reader *reader = input->feed->format;

    if (hpu_source_decompress(&input->source, err) < 0)
        return -1;

    struct hpu_source *source = input->source;
    while (!reader) {
        if (hpu_source_peek(source, HPU_HEAD_BYTES, err) < 0)
            return -1;
        if ((reader = detect(source)))
            break;
        if (input->feed->with_programs && hpu_looks_like_program(source))
            return hpu_program_reader.read(input, err);
        if (source->ended || source->size >= HPU_HEAD_BYTES)
            return hpu_fail_as(err, HPU_FAULT_NOT_FOUND, "not a trace: it looks like %s",
                               hpu_describe_content(source));
        if (hpu_source_fill(source, source->size + 1, err) < 0)
            return -1;
    }
    return reader->read(input, err);
}

static int watch(void *context, struct hpu_error *err)
{
    const struct hpu_input *input = context;

    return input->feed->watch(input->feed, input->path, input->source->origin, err);
}

int hpu_feed_source(const struct hpu_feed *feed, const char *path, struct hpu_source *source,
                    struct hpu_error *err)
{
    struct hpu_input input = {.feed = feed, .path = path, .source = source};

    if (feed->watch)
        source->origin->on_read = (struct hpu_hook){watch, &input};
    return hpu_input_finish(&input, read_input(&input, err), err);
}

int hpu_feed_file(const struct hpu_feed *feed, const char *path, struct hpu_error *err)
{
    struct hpu_source *source = hpu_source_open(path, err);

    if (!source)
        return -1;
    return hpu_feed_source(feed, strcmp(path, "-") == 0 ? "standard input" : path, source, err);
}
