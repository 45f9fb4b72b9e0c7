/* The JSON that mantis saves: a run for each stream, a node for each name, and under it a pass for
 * each category with every duration in seconds. Durations arrive mixed, so each pass gathers its
 * own as text, and all of that moves to a spool whenever there is much of it. */
#include "clients/common/render/quote.h"
#include "clients/common/spool.h"
#include "clients/query/export/numbering.h"
#include "clients/query/export/writers.h"

#define HELD_BYTES (8 * HPU_MIB)
#define NO_PASS UINT32_MAX

enum { NAME, TYPE, CATEGORY, DURATION, ROLE };
static const char *const columns[] = {"name", "type", "category", "duration", "role", NULL};

struct piece {
    uint64_t offset, size;
};

struct pass {
    uint32_t category;
    uint32_t next;         /* Of the same node. */
    struct hpu_buf pieces; /* In the spool; */
    struct hpu_buf held;   /* these durations follow them. */
};

struct node {
    uint32_t key, type;
    uint32_t first, last; /* Passes. */
};

struct run {
    struct hpu_export *job;
    bool by_type;
    struct hpu_scale seconds;
    struct hpu_text_table words, keys;
    struct hpu_text_table node_ids, pass_ids; /* Of pairs of numbers. They index the next two. */
    struct node *nodes;
    struct pass *passes;
    size_t node_capacity, pass_capacity, held_size;
    struct hpu_spool spool;
};

static uint32_t number_pair(struct hpu_text_table *text_table, uint32_t first, uint32_t second)
{
    const uint32_t pair[] = {first, second};

    return hpu_number_of(text_table, (struct hpu_text){(const char *)pair, sizeof pair});
}

/* A name that comes with a second type needs a second key. */
static uint32_t new_key(struct run *run, struct hpu_text name)
{
    const size_t fresh = run->keys.count;
    uint32_t key = hpu_number_of(&run->keys, name);
    struct hpu_buf other = {0};

    for (unsigned suffix = 2; key != fresh; suffix++) {
        other.size = 0;
        hpu_buf_append(&other, name.data, name.size);
        hpu_buf_printf(&other, "#%u", suffix);
        key = hpu_number_of(&run->keys, hpu_text_in(&other));
    }
    hpu_buf_fini(&other);
    return key;
}

static uint32_t number_node(struct run *run, const struct hpu_value *cells)
{
    const struct hpu_text name = hpu_cell_text(&cells[run->by_type ? TYPE : NAME]);
    const struct hpu_text given = hpu_cell_text(&cells[TYPE]);
    const uint32_t type = hpu_number_of(&run->words, given.size ? given : name);
    const size_t fresh = run->node_ids.count;
    const uint32_t node = number_pair(&run->node_ids, hpu_number_of(&run->words, name), type);

    if (node == fresh) {
        run->nodes = hpu_grow(run->nodes, &run->node_capacity, fresh + 1, sizeof *run->nodes);
        run->nodes[node] = (struct node){new_key(run, name), type, NO_PASS, NO_PASS};
    }
    return node;
}

static struct pass *find_pass(struct run *run, const struct hpu_value *cells)
{
    const struct hpu_text given = hpu_cell_text(&cells[CATEGORY]);
    const uint32_t category =
        hpu_number_of(&run->words, given.size ? given : hpu_text_of("default"));
    const uint32_t number = number_node(run, cells);
    const size_t fresh = run->pass_ids.count;
    const uint32_t pass = number_pair(&run->pass_ids, number, category);
    struct node *node = &run->nodes[number];

    if (pass == fresh) {
        run->passes = hpu_grow(run->passes, &run->pass_capacity, fresh + 1, sizeof *run->passes);
        run->passes[pass] = (struct pass){category, NO_PASS};
        *(node->last == NO_PASS ? &node->first : &run->passes[node->last].next) = pass;
        node->last = pass;
    }
    return &run->passes[pass];
}

static int spill(struct run *run, struct hpu_error *err)
{
    for (size_t i = 0; i < run->pass_ids.count; i++) {
        struct pass *pass = &run->passes[i];
        const struct piece piece = {run->spool.size, pass->held.size};

        if (piece.size == 0)
            continue;
        if (hpu_spool_append(&run->spool, pass->held.data, piece.size, err) < 0)
            return -1;
        hpu_buf_append(&pass->pieces, &piece, sizeof piece);
        hpu_buf_fini(&pass->held);
    }
    run->held_size = 0;
    return 0;
}

static int add_span(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct run *run = context;

    if (!hpu_export_is_work(&cells[ROLE]) || cells[DURATION].kind == HPU_NULL)
        return 0;

    struct pass *pass = find_pass(run, cells);
    const size_t before = pass->held.size;
    hpu_buf_append(&pass->held, ",", before > 0 || pass->pieces.size > 0);
    hpu_scale_put(&pass->held, &run->seconds, &cells[DURATION]);
    run->held_size += pass->held.size - before;
    return run->held_size > HELD_BYTES ? spill(run, err) : 0;
}

static void put_quoted(struct hpu_buf *out, const char *before, struct hpu_text text)
{
    hpu_buf_puts(out, before);
    hpu_quote_json(out, text);
}

static int write_pass(struct run *run, const struct pass *pass, struct hpu_error *err)
{
    const struct hpu_text name = hpu_numbered(&run->words, pass->category);
    const struct piece *pieces = (const struct piece *)pass->pieces.data;
    struct hpu_outfile *file = &run->job->file;

    put_quoted(&file->out, "\n   ", name);
    put_quoted(&file->out, ": {\"pass_name\": ", name);
    hpu_buf_puts(&file->out, ", \"durations\": [");
    for (size_t i = 0; i < pass->pieces.size / sizeof *pieces; i++) {
        uint8_t *room = hpu_buf_reserve(&file->out, pieces[i].size);

        if (hpu_spool_read(&run->spool, pieces[i].offset, room, pieces[i].size, err) < 0)
            return -1;
        file->out.size += pieces[i].size;
        if (hpu_outfile_drain(file, err) < 0)
            return -1;
    }
    hpu_buf_append(&file->out, pass->held.data, pass->held.size);
    hpu_buf_puts(&file->out, pass->next == NO_PASS ? "]}}}" : "]},");
    return hpu_outfile_drain(file, err);
}

static int write_nodes(struct run *run, struct hpu_error *err)
{
    struct hpu_buf *out = &run->job->file.out;

    for (size_t i = 0; i < run->node_ids.count; i++) {
        const struct node *node = &run->nodes[i];
        const struct hpu_text key = hpu_numbered(&run->keys, node->key);

        put_quoted(out, i ? ",\n  " : "\n  ", key);
        put_quoted(out, ": {\"node_type\": ", hpu_numbered(&run->words, node->type));
        put_quoted(out, ", \"node_id\": [null, ", key);
        hpu_buf_puts(out, "], \"passes\": {");
        for (uint32_t pass = node->first; pass != NO_PASS; pass = run->passes[pass].next)
            if (write_pass(run, &run->passes[pass], err) < 0)
                return -1;
    }
    return 0;
}

static void release(struct run *run)
{
    for (size_t i = 0; i < run->pass_ids.count; i++) {
        hpu_buf_fini(&run->passes[i].pieces);
        hpu_buf_fini(&run->passes[i].held);
    }
    free(run->passes);
    free(run->nodes);
    hpu_text_table_fini(&run->words);
    hpu_text_table_fini(&run->keys);
    hpu_text_table_fini(&run->node_ids);
    hpu_text_table_fini(&run->pass_ids);
    hpu_spool_fini(&run->spool);
}

int hpu_export_mantis(struct hpu_export *job, struct hpu_error *err)
{
    static const struct hpu_export_listing listing = {"spans", columns, .receiver.row = add_span};
    struct hpu_buf *out = &job->file.out;
    int status = 0;

    for (size_t i = 0; status == 0 && i < job->source->stream_count; i++) {
        const struct hpu_export_stream *stream = &job->source->streams[i];
        struct run run = {job, stream->hpu, hpu_export_scale(job, stream, HPU_IN_S)};

        put_quoted(out, i ? ",\n" : "{", hpu_text_of(stream->name));
        put_quoted(out, ": {\"name\": ", hpu_text_of(stream->name));
        hpu_buf_puts(out, ", \"nodes\": {");
        status =
            hpu_export_list(job, stream, &listing, &run, err) < 0 ? -1 : write_nodes(&run, err);
        hpu_buf_puts(out, "}}");
        release(&run);
    }
    hpu_buf_puts(out, "}\n");
    return status;
}
