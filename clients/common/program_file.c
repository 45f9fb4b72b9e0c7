#include "clients/common/program_file.h"

#include <strings.h>

#include "base/log.h"
#include "clients/common/bytes/source.h"
#include "clients/common/outfile.h"

#define MOST_NAMED 100

static int read_whole(struct hpu_source *source, size_t limit, struct hpu_buf *content,
                      struct hpu_error *err)
{
    do {
        if (hpu_source_fill(source, 64 * HPU_KIB, err) < 0)
            return -1;

        const size_t needed = content->size + source->size;
        if (needed > limit)
            return hpu_fail_as(err, HPU_FAULT_LIMIT, "larger than the limit of %d MiB",
                               (int)(limit / HPU_MIB));
        if (needed > content->capacity) { /* A buffer's own doubling would pass the limit. */
            content->capacity = HPU_MIN(2 * needed, limit);
            content->data = hpu_realloc(content->data, content->capacity, 1);
        }
        hpu_buf_append(content, source->data, source->size);
        hpu_source_consume(source, source->size);
    } while (!source->ended);

    /* The start of a trace is still worth reading. The start of a program is another program. */
    for (; source; source = source->below)
        if (source->damage_code)
            return hpu_fail(err, "%s", source->damage);
    return 0;
}

int hpu_text_file_load(const char *path, size_t limit, struct hpu_buf *content,
                       struct hpu_error *err)
{
    struct hpu_source *source = hpu_source_open(path, err);

    if (!source)
        return -1;

    int status = hpu_source_decompress(&source, err);
    if (status >= 0)
        status = read_whole(source, limit, content, err);
    hpu_source_close(source);
    return status < 0 ? hpu_error_wrap(err, "%s", path) : 0;
}

bool hpu_path_ends_with(const char *path, const char *extension)
{
    const size_t length = strlen(path), tail = strlen(extension);

    return length >= tail && strcasecmp(path + length - tail, extension) == 0;
}

static struct hpu_text stem(const char *path)
{
    const char *slash = strrchr(path, '/');
    struct hpu_text name = hpu_text_of(slash ? slash + 1 : path);
    const bool compressed = hpu_path_ends_with(path, ".zst") || hpu_path_ends_with(path, ".gz");

    for (int extensions = 1 + compressed; extensions > 0; extensions--) {
        const char *dot = memrchr(name.data, '.', name.size);

        if (dot && dot > name.data)
            name.size = (size_t)(dot - name.data);
    }
    return name;
}

int hpu_program_source_load(struct hpu_program_text *listing, struct hpu_source *source,
                            const char *path, enum hpu_hex_version version, struct hpu_error *err)
{
    struct hpu_buf content = {0};
    int status = read_whole(source, HPU_PROGRAM_TEXT_LIMIT, &content, err);

    if (status == 0)
        status = hpu_program_text_parse(listing, hpu_text_in(&content), version, err);
    hpu_buf_fini(&content);
    if (status < 0)
        return -1;
    hpu_text_copy(listing->program.label, sizeof listing->program.label, stem(path));
    return 0;
}

int hpu_program_file_load(struct hpu_program_text *listing, const char *path,
                          enum hpu_hex_version version, struct hpu_error *err)
{
    struct hpu_source *source = hpu_source_open(path, err);

    if (!source)
        return -1;

    int status = hpu_source_decompress(&source, err);
    if (status >= 0)
        status = hpu_program_source_load(listing, source, path, version, err);
    hpu_source_close(source);
    return status < 0 ? hpu_error_wrap(err, "%s", path) : 0;
}

struct breaches {
    const struct hpu_program_text *listing;
    const char *name;
    void (*tell)(void *context, const char *line);
    void *context;
    size_t count;
};

static void name_breach(void *context, size_t index, const char *why)
{
    struct breaches *breaches = context;
    char place[HPU_PLACE_TEXT_SIZE];

    if (breaches->count++ >= MOST_NAMED)
        return;

    char *line = hpu_format("%s: %s: %s", breaches->name,
                            hpu_program_text_place(breaches->listing, index, place), why);
    breaches->tell(breaches->context, line);
    hpu_free(line);
}

size_t hpu_program_name_breaches(const struct hpu_program_text *listing, const char *name,
                                 const struct hpu_limits *limits,
                                 void (*tell)(void *context, const char *line), void *context)
{
    struct breaches breaches = {.listing = listing, .name = name, .tell = tell, .context = context};

    if (hpu_limits_check(&listing->program, limits, name_breach, &breaches) > MOST_NAMED) {
        char *line = hpu_format("%s: and %zu more breaches of a board's limits", name,
                                breaches.count - MOST_NAMED);

        tell(context, line);
        hpu_free(line);
    }
    return breaches.count;
}

static void keep_as_error(void *context, const char *line)
{
    struct hpu_error *err = context;

    if (*err->message)
        hpu_log("%s", err->message);
    hpu_error_set(err, HPU_FAULT_FAILED, "%s", line);
}

int hpu_program_refuse_breaches(const struct hpu_program_text *listing, const char *name,
                                const struct hpu_limits *limits, struct hpu_error *err)
{
    *err->message = '\0';
    return hpu_program_name_breaches(listing, name, limits, keep_as_error, err) > 0 ? -1 : 0;
}

int hpu_program_file_save(const char *path, const struct hpu_buf *text, struct hpu_error *err)
{
    struct hpu_outfile file;
    int status = hpu_outfile_open(&file, path, err);

    hpu_buf_append(&file.out, text->data, text->size);
    if (status == 0 && hpu_outfile_commit(&file, err) < 0 && !file.abandoned)
        status = -1;
    hpu_outfile_close(&file);
    return status;
}

int hpu_parse_hex_version(const char *text, void *target, struct hpu_error *err)
{
    const int index =
        hpu_parse_choice(text, (const char *const[]){"auto", "1.6", "1.7", NULL}, err);

    *(enum hpu_hex_version *)target = (enum hpu_hex_version)HPU_MAX(index, 0);
    return index;
}
