#include "clients/query/names/programs.h"

#include <fts.h>
#include <inttypes.h>

#include "base/log.h"
#include "clients/common/program_file.h"
#include "clients/query/names/dump.h"
#include "hpu/program/dataflow.h"

struct collection {
    struct hpu_text_table *shapes;
    struct hpu_dump dump;
    struct hpu_dataflow graph;
    uint64_t programs;
};

static bool is_program(const char *path)
{
    static const char *const endings[] = {".asm",    ".hex",     ".asm.gz",
                                          ".hex.gz", ".asm.zst", ".hex.zst"};

    for (size_t i = 0; i < HPU_COUNT(endings); i++)
        if (hpu_path_ends_with(path, endings[i]))
            return true;
    return false;
}

static void add_iop(struct collection *collection, const uint32_t *words, size_t count,
                    const char *label)
{
    bool templated = false;
    char fingerprint[HPU_FINGERPRINT_SIZE];

    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        templated |= hpu_insn_is_scalar(words[i]) && hpu_insn_get(words[i], HPU_FIELD_IS_TI);
    hpu_dataflow_build(&collection->graph, words, count);

    const struct hpu_shape shape = hpu_dataflow_shape(&collection->graph);
    char *line = hpu_format("%s %016" PRIx64 " %s",
                            templated ? "*" : hpu_fingerprint_text(shape.fingerprint, fingerprint),
                            shape.family, label);
    hpu_text_table_intern(collection->shapes, hpu_text_of(line));
    hpu_free(line);
    collection->programs++;
}

static int add_file(struct collection *collection, const char *path, struct hpu_error *err)
{
    struct hpu_program_text listing = {0};
    struct hpu_program *program = &listing.program;
    size_t count = 0;

    if (hpu_program_file_load(&listing, path, HPU_HEX_AUTO, err) < 0)
        return -1;

    /* A fingerprint holds no SYNC, and a trace no transfer. */
    const char *label = hpu_dump_name(&collection->dump, path, program->label);
    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];

        if (hpu_program_word_ends_iop(word)) {
            add_iop(collection, program->words, count, label);
            count = 0;
        } else if (hpu_insn_unit(word) != HPU_UNIT_SYNC && !hpu_insn_is_transfer(word)) {
            program->words[count++] = word;
        }
    }
    add_iop(collection, program->words, count, label);
    hpu_program_text_fini(&listing);
    return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int visit(struct collection *collection, FTS *tree, FTSENT *entry, struct hpu_error *err)
{
    const bool given = entry->fts_level == FTS_ROOTLEVEL;

    if (!given && entry->fts_name[0] == '.')
        return fts_set(tree, entry, FTS_SKIP);
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
        return hpu_fail(err, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
    if (entry->fts_info == FTS_F &&
        (given || (is_program(entry->fts_name) && !hpu_dump_is_call(entry->fts_path))))
        return add_file(collection, entry->fts_path, err);
    return 0;
}

/* One file that is no program does not spoil a directory. */
int hpu_programs_collect(const char *path, struct hpu_text_table *shapes, struct hpu_error *err)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    struct collection collection = {.shapes = shapes};
    int result = 0;

    if (!tree)
        return hpu_fail_errno(err, "cannot read %s", path);
    for (FTSENT *entry; result == 0 && (entry = fts_read(tree));) {
        result = visit(&collection, tree, entry, err);
        if (result < 0 && entry->fts_level > FTS_ROOTLEVEL) {
            hpu_warn("passed over %s", err->message);
            result = 0;
        }
    }
    fts_close(tree);
    hpu_dump_fini(&collection.dump);
    hpu_dataflow_fini(&collection.graph);
    if (result == 0 && collection.programs == 0)
        return hpu_fail(err, "%s holds no program in an .asm or .hex file", path);
    return result;
}
