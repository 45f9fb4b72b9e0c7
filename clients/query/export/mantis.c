/* The JSON that mantis saves: a run for each stream, a node for each name, and under it a pass for
 * each category with every duration in seconds. Durations arrive mixed, so each pass gathers its
 * own as text, and all of that moves to a spool whenever there is much of it. */
#include "base/json_writer.h"
#include "base/text_table.h"
#include "clients/common/spool.h"
#include "clients/query/export/writers.h"

#define HELD_BYTES (8 * HPU_MIB)

enum { NAME, TYPE, CATEGORY, DURATION, ROLE };
static const char *const columns[] = {"name", "type", "category", "duration", "role", NULL};

struct piece {
    uint64_t offset, size;
};

struct pass {
    uint32_t category;
    uint32_t next;         /* Of the same node, or 0. */
    struct hpu_buf pieces; /* In the spool; */
    struct hpu_buf held;   /* these durations follow them. */
};

struct node {
    uint32_t key, type;
    uint32_t first, last; /* Passes. */
};

struct run {
    struct hpu_export *job;
    struct hpu_json_writer *json;
    bool by_type;
    struct hpu_scale seconds;
    struct hpu_text_table nodes, passes; /* Their texts are pairs of ids. */
    struct hpu_text_table words, keys;
    size_t held_size;
    struct hpu_spool spool;
};

static uint32_t intern_pair(struct hpu_text_table *table, uint32_t first, uint32_t second)
{
    const uint32_t pair[] = {first, second};

    return hpu_text_table_intern(table, HPU_TEXT_OF_BYTES(pair));
}

static struct pass *pass_of(const struct run *run, uint32_t id)
{
    return hpu_text_table_item(&run->passes, id);
}

/* A name that comes with a second type needs a second key. */
static uint32_t new_key(struct run *run, struct hpu_text name)
{
    struct hpu_buf key = {0};

    hpu_buf_append(&key, name.data, name.size);
    for (unsigned suffix = 2; hpu_text_table_find(&run->keys, hpu_text_in(&key)); suffix++) {
        key.size = name.size;
        hpu_buf_printf(&key, "#%u", suffix);
    }

    const uint32_t id = hpu_text_table_add(&run->keys, hpu_text_in(&key));
    hpu_buf_fini(&key);
    return id;
}

static uint32_t intern_node(struct run *run, const struct hpu_value *cells)
{
    const struct hpu_text name = hpu_cell_text(&cells[run->by_type ? TYPE : NAME]);
    const struct hpu_text given = hpu_cell_text(&cells[TYPE]);
    const uint32_t type = hpu_text_table_intern(&run->words, given.size ? given : name);
    const uint32_t id = intern_pair(&run->nodes, hpu_text_table_intern(&run->words, name), type);
    struct node *node = hpu_text_table_item(&run->nodes, id);

    if (!node->key)
        *node = (struct node){.key = new_key(run, name), .type = type};
    return id;
}

static struct pass *find_pass(struct run *run, const struct hpu_value *cells)
{
    const struct hpu_text given = hpu_cell_text(&cells[CATEGORY]);
    const uint32_t category =
        hpu_text_table_intern(&run->words, given.size ? given : hpu_text_of("default"));
    const uint32_t node_id = intern_node(run, cells);
    const uint32_t id = intern_pair(&run->passes, node_id, category);
    struct node *node = hpu_text_table_item(&run->nodes, node_id);
    struct pass *pass = pass_of(run, id);

    if (!pass->category) {
        pass->category = category;
        *(node->last ? &pass_of(run, node->last)->next : &node->first) = id;
        node->last = id;
    }
    return pass;
}

static int spill(struct run *run, struct hpu_error *err)
{
    for (uint32_t id = 1; id <= run->passes.count; id++) {
        struct pass *pass = pass_of(run, id);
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

static void open_named(struct hpu_json_writer *json, struct hpu_text name)
{
    hpu_json_put_key(json, name);
    hpu_json_open_object(json, NULL);
}

static int write_pass(struct run *run, const struct pass *pass, struct hpu_error *err)
{
    const struct hpu_text name = hpu_text_table_text(&run->words, pass->category);
    const struct piece *pieces = (const struct piece *)pass->pieces.data;
    struct hpu_outfile *file = &run->job->file;

    hpu_json_break(run->json, 3);
    open_named(run->json, name);
    hpu_json_put_text(run->json, "pass_name", name);
    hpu_json_open_array(run->json, "durations");
    for (size_t i = 0; i < pass->pieces.size / sizeof *pieces; i++) {
        uint8_t *room = hpu_buf_reserve(&file->out, pieces[i].size);

        if (hpu_spool_read(&run->spool, pieces[i].offset, room, pieces[i].size, err) < 0)
            return -1;
        file->out.size += pieces[i].size;
        if (hpu_outfile_drain(file, err) < 0)
            return -1;
    }
    hpu_buf_append(&file->out, pass->held.data, pass->held.size);
    hpu_json_close_to(run->json, run->json->depth - 2);
    return hpu_outfile_drain(file, err);
}

static int write_nodes(struct run *run, struct hpu_error *err)
{
    struct hpu_json_writer *json = run->json;

    for (uint32_t id = 1; id <= run->nodes.count; id++) {
        const struct node *node = hpu_text_table_item(&run->nodes, id);
        const struct hpu_text key = hpu_text_table_text(&run->keys, node->key);

        hpu_json_break(json, 2);
        open_named(json, key);
        hpu_json_put_text(json, "node_type", hpu_text_table_text(&run->words, node->type));
        hpu_json_open_array(json, "node_id");
        hpu_json_put_string(json, NULL, NULL);
        hpu_json_put_text(json, NULL, key);
        hpu_json_close(json);
        hpu_json_open_object(json, "passes");
        for (uint32_t pass = node->first; pass; pass = pass_of(run, pass)->next)
            if (write_pass(run, pass_of(run, pass), err) < 0)
                return -1;
        hpu_json_close_to(json, json->depth - 2);
    }
    return 0;
}

static void release(struct run *run)
{
    for (uint32_t id = 1; id <= run->passes.count; id++) {
        hpu_buf_fini(&pass_of(run, id)->pieces);
        hpu_buf_fini(&pass_of(run, id)->held);
    }
    hpu_text_table_fini(&run->words);
    hpu_text_table_fini(&run->keys);
    hpu_text_table_fini(&run->nodes);
    hpu_text_table_fini(&run->passes);
    hpu_spool_fini(&run->spool);
}

int hpu_export_mantis(struct hpu_export *job, struct hpu_error *err)
{
    static const struct hpu_export_listing listing = {
        .command = "spans", .columns = columns, .receiver.row = add_span};
    struct hpu_json_writer json = {.out = &job->file.out, .layout = HPU_JSON_SPACED};
    int status = 0;

    hpu_json_open_object(&json, NULL);
    for (size_t i = 0; status == 0 && i < job->source->stream_count; i++) {
        const struct hpu_export_stream *stream = &job->source->streams[i];
        struct run run = {.job = job,
                          .json = &json,
                          .by_type = stream->hpu,
                          .seconds = hpu_export_scale(job, stream, HPU_IN_S),
                          .nodes = {.item_size = sizeof(struct node)},
                          .passes = {.item_size = sizeof(struct pass)}};

        if (i > 0)
            hpu_json_break(&json, 0);
        open_named(&json, hpu_text_of(stream->name));
        hpu_json_put_string(&json, "name", stream->name);
        hpu_json_open_object(&json, "nodes");
        status =
            hpu_export_list(job, stream, &listing, &run, err) < 0 ? -1 : write_nodes(&run, err);
        hpu_json_close_to(&json, 1);
        release(&run);
    }
    hpu_json_close(&json);
    hpu_buf_puts(json.out, "\n");
    return status;
}
