/* Folded stacks: a line for each stack, with the self time spent in it.
 *
 * Spans are listed as they end, so a span's parents are not known when it arrives. They go to a
 * spool, which is then read backwards: parents now come first, and only the spans under way need be
 * kept. Those of a track are no single stack, since siblings may cross and chains interleave.
 * Equal stacks are added up in memory. If they outgrow it, they are written and adding
 * starts afresh, since readers of the format add repeated lines. */
#include <inttypes.h>

#include "base/sort.h"
#include "base/text_table.h"
#include "clients/common/render/quote.h"
#include "clients/common/spool.h"
#include "clients/query/export/writers.h"

#define BLOCK_SPANS 4096
#define MOST_STACKS 250000
#define STACK_BYTES (15 * HPU_MIB)

#define LISTS 4096
#define CROWD 256 /* In a list this long, a span whose time is all its own is taken for a leaf. */

enum { NAME, TYPE, CATEGORY, TRACK, START, DURATION, SELF, DEPTH, ROLE, RANK, CHAIN };
static const char *const columns[] = {"name", "type",  "category", "track", "start", "duration",
                                      "self", "depth", "role",     "rank",  "chain", NULL};

struct span {
    int64_t start, end; /* Both 0 if it has no start. */
    uint64_t self;
    uint32_t depth, chain;
    uint32_t root, frames; /* Ids in the tables of the same names. */
};

struct node {
    struct span span;
    struct node *parent;
    struct node *next; /* In its list, while it is under way. */
    size_t references; /* From that list and its children. */
};

struct folder {
    struct hpu_export *job;
    const struct hpu_export_stream *stream;
    struct hpu_buf text;
    struct hpu_text_table roots, frames;
    struct hpu_text_table stacks; /* Each with its sum. */
    struct hpu_spool spool;
    struct span block[BLOCK_SPANS];
    size_t block_count;
    struct node *lists[LISTS]; /* By root and chain. */
    uint32_t *path;
    size_t path_capacity;
};

static void put_frame(struct hpu_buf *out, struct hpu_text name)
{
    if (name.size == 0)
        return;
    hpu_buf_append(out, ";", out->size > 0);

    const size_t start = out->size;
    hpu_quote_plain(out, name);
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ';')
            out->data[i] = ':';
}

static uint32_t intern_root(struct folder *folder, const struct hpu_value *cells)
{
    const struct hpu_text track = hpu_cell_text(&cells[TRACK]);

    folder->text.size = 0;
    if (folder->job->source->stream_count > 1)
        put_frame(&folder->text, hpu_text_of(folder->stream->name));
    if (folder->stream->ranks > 1 && cells[RANK].kind == HPU_UINT)
        hpu_buf_printf(&folder->text, "%srank %" PRIu64, folder->text.size ? ";" : "",
                       cells[RANK].uint);
    put_frame(&folder->text, track.size ? track : hpu_cell_text(&cells[CATEGORY]));
    return hpu_text_table_intern(&folder->roots, hpu_text_in(&folder->text));
}

/* An instruction's operands would split the picture into slivers, so its opcode stands for it. */
static uint32_t intern_frames(struct folder *folder, const struct hpu_value *cells)
{
    const struct hpu_text type = hpu_cell_text(&cells[TYPE]), name = hpu_cell_text(&cells[NAME]);
    const bool same = type.size == name.size && memcmp(type.data, name.data, name.size) == 0;

    folder->text.size = 0;
    put_frame(&folder->text, type);
    if (!folder->stream->hpu && !same)
        put_frame(&folder->text, name);
    if (folder->text.size == 0)
        hpu_buf_puts(&folder->text, "(unnamed)");
    return hpu_text_table_intern(&folder->frames, hpu_text_in(&folder->text));
}

static int hold_span(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct folder *folder = context;

    if (!hpu_export_is_work(&cells[ROLE]))
        return 0;
    if (folder->block_count == BLOCK_SPANS) {
        if (hpu_spool_append(&folder->spool, folder->block, sizeof folder->block, err) < 0)
            return -1;
        folder->block_count = 0;
    }

    const int64_t start = cells[START].kind == HPU_NULL ? 0 : cells[START].negative;
    int64_t end = 0;

    if (cells[START].kind != HPU_NULL &&
        __builtin_add_overflow(start, hpu_cell_count(&cells[DURATION]), &end))
        end = INT64_MAX;
    folder->block[folder->block_count++] = (struct span){
        .start = start,
        .end = end,
        .self = hpu_cell_count(&cells[SELF]),
        .depth = (uint32_t)hpu_cell_count(&cells[DEPTH]),
        .chain = (uint32_t)hpu_cell_count(&cells[CHAIN]),
        .root = intern_root(folder, cells),
        .frames = intern_frames(folder, cells),
    };
    return 0;
}

static int compare_stacks(const void *left, const void *right, void *stacks)
{
    const struct hpu_text a = hpu_text_table_text(stacks, *(const uint32_t *)left);
    const struct hpu_text b = hpu_text_table_text(stacks, *(const uint32_t *)right);
    const int order = memcmp(a.data, b.data, HPU_MIN(a.size, b.size));

    return order ? order : HPU_ORDER(a.size, b.size);
}

static int write_stacks(struct folder *folder, struct hpu_error *err)
{
    struct hpu_outfile *file = &folder->job->file;
    const size_t count = folder->stacks.count;
    uint32_t *order = hpu_alloc(count + 1, sizeof *order);
    int status = 0;

    for (uint32_t i = 0; i < count; i++)
        order[i] = i + 1;
    qsort_r(order, count, sizeof *order, compare_stacks, &folder->stacks);
    for (size_t i = 0; status == 0 && i < count; i++) {
        const struct hpu_text stack = hpu_text_table_text(&folder->stacks, order[i]);
        const uint64_t *sum = hpu_text_table_item(&folder->stacks, order[i]);

        hpu_buf_append(&file->out, stack.data, stack.size);
        hpu_buf_printf(&file->out, " %" PRIu64 "\n", *sum);
        status = hpu_outfile_drain(file, err);
    }
    hpu_free(order);
    hpu_text_table_fini(&folder->stacks);
    return status;
}

static void release(struct node *node)
{
    while (node && --node->references == 0) {
        struct node *parent = node->parent;

        hpu_free(node);
        node = parent;
    }
}

/* Whether no span from this one on can be its child. One that ends earlier is of another run. */
static bool is_over(const struct span *open, const struct span *span)
{
    return open->start > span->end || open->end < span->end ||
           (open->start == open->end && open->depth >= span->depth && open->chain == span->chain);
}

/* The deepest that contains it, and of those the last to start. Depth alone would not do: a filter
 * may have taken the true parent away. */
static bool is_better_parent(const struct span *open, const struct node *best,
                             const struct span *span)
{
    if (open->chain != span->chain || open->depth >= span->depth || open->start > span->start)
        return false;
    return !best || (open->depth != best->span.depth ? open->depth > best->span.depth
                                                     : open->start > best->span.start);
}

/* Returns its parent, or NULL. */
static struct node *enter(struct folder *folder, const struct span *span)
{
    struct node **list = &folder->lists[(span->root * 61 + span->chain) % LISTS], *parent = NULL;
    size_t length = 0;

    for (struct node **link = list, *node; (node = *link);) {
        if (node->span.root == span->root && is_over(&node->span, span)) {
            *link = node->next;
            release(node);
            continue;
        }
        if (node->span.root == span->root && is_better_parent(&node->span, parent, span))
            parent = node;
        link = &node->next;
        length++;
    }
    if (length < CROWD || span->self != (uint64_t)span->end - (uint64_t)span->start) {
        struct node *node = hpu_alloc(1, sizeof *node);

        *node = (struct node){*span, parent, *list, 1};
        *list = node;
        if (parent)
            parent->references++;
    }
    return parent;
}

static int add_span(struct folder *folder, const struct span *span, struct hpu_error *err)
{
    const struct hpu_text root = hpu_text_table_text(&folder->roots, span->root);
    const struct node leaf = {.span = *span, .parent = enter(folder, span)};
    struct hpu_buf *text = &folder->text;
    size_t count = 0;

    if (span->self == 0)
        return 0;
    for (const struct node *node = &leaf; node; node = node->parent)
        HPU_APPEND(folder->path, count, folder->path_capacity, node->span.frames);
    text->size = 0;
    hpu_buf_append(text, root.data, root.size);
    while (count > 0) {
        const struct hpu_text frames = hpu_text_table_text(&folder->frames, folder->path[--count]);

        hpu_buf_append(text, ";", text->size > 0);
        hpu_buf_append(text, frames.data, frames.size);
    }

    uint64_t *sum = hpu_text_table_get(&folder->stacks, hpu_text_in(text), MOST_STACKS);
    *sum += span->self;
    if (folder->stacks.count < MOST_STACKS && folder->stacks.texts.size < STACK_BYTES)
        return 0;
    return write_stacks(folder, err);
}

static int fold_backwards(struct folder *folder, struct hpu_error *err)
{
    uint64_t unread = folder->spool.size;
    int status = 0;

    while (status == 0 && (folder->block_count > 0 || unread > 0)) {
        if (folder->block_count > 0) {
            const struct span *span = &folder->block[--folder->block_count];

            status = add_span(folder, span, err);
        } else {
            unread -= sizeof folder->block;
            folder->block_count = BLOCK_SPANS;
            status =
                hpu_spool_read(&folder->spool, unread, folder->block, sizeof folder->block, err);
        }
    }
    for (size_t i = 0; i < LISTS; i++) {
        for (struct node *node = folder->lists[i], *next; node; node = next) {
            next = node->next;
            release(node);
        }
    }
    hpu_free(folder->path);
    return status < 0 ? -1 : write_stacks(folder, err);
}

static int fold_stream(struct hpu_export *job, const struct hpu_export_stream *stream,
                       struct hpu_error *err)
{
    static const struct hpu_export_listing listing = {
        .command = "spans", .columns = columns, .details = true, .receiver.row = hold_span};
    struct folder *folder = hpu_alloc(1, sizeof *folder);

    folder->job = job;
    folder->stream = stream;
    folder->stacks.item_size = sizeof(uint64_t);

    const int status =
        hpu_export_list(job, stream, &listing, folder, err) < 0 ? -1 : fold_backwards(folder, err);
    hpu_buf_fini(&folder->text);
    hpu_text_table_fini(&folder->roots);
    hpu_text_table_fini(&folder->frames);
    hpu_text_table_fini(&folder->stacks);
    hpu_spool_fini(&folder->spool);
    hpu_free(folder);
    return status;
}

int hpu_export_folded(struct hpu_export *job, struct hpu_error *err)
{
    const struct hpu_export_stream *streams = job->source->streams;

    for (size_t i = 0; i < job->source->stream_count; i++) {
        if (streams[i].time_type != streams->time_type)
            return hpu_fail_as(err, HPU_FAULT_USAGE,
                               "%s and %s count time in different units; fold them apart",
                               streams->name, streams[i].name);
        if (fold_stream(job, &streams[i], err) < 0)
            return -1;
    }
    return 0;
}
