#include "daemon/commands/events/groups.h"

#include "hpu/program/lut.h"

int hpu_grouping_of(const struct hpu_request *request, enum hpu_grouping fallback,
                    struct hpu_error *err)
{
    static const char *const names[] = {"opcode", "unit", "lut", "batch-size", NULL};

    if (request->batch_size != HPU_NONE)
        return HPU_BY_BATCH_SIZE;
    return request->by ? hpu_query_choice("--by", request->by, names, err) : (int)fallback;
}

struct hpu_column hpu_grouping_column(enum hpu_grouping grouping)
{
    static const struct hpu_column columns[] = {
        {"opcode", HPU_TYPE_TEXT},
        {"unit", HPU_TYPE_TEXT},
        {"lut", HPU_TYPE_TEXT},
        {"batch_size", HPU_TYPE_INTEGER},
    };

    return columns[grouping];
}

static void visit_named(const char *name, const struct hpu_histogram *latency,
                        hpu_group_visitor *visit, void *context)
{
    if (latency->count > 0)
        visit(context, &(struct hpu_group){.key = hpu_string(name), .latency = latency});
}

void hpu_groups_visit(const struct hpu_stats *stats, enum hpu_grouping grouping, uint64_t only_size,
                      hpu_group_visitor *visit, void *context)
{
    char spare[HPU_LUT_NAME_SIZE];

    switch (grouping) {
    case HPU_BY_OPCODE:
        for (unsigned opcode = 0; opcode < HPU_OPCODES; opcode++)
            visit_named(hpu_opcode_name(opcode), &stats->opcodes[opcode], visit, context);
        break;
    case HPU_BY_UNIT:
        for (enum hpu_unit unit = 0; unit < HPU_UNITS; unit++) {
            struct hpu_histogram merged = {0};

            hpu_stats_merge_unit(stats, unit, &merged);
            visit_named(hpu_unit_name(unit), &merged, visit, context);
            hpu_histogram_fini(&merged);
        }
        break;
    case HPU_BY_LUT:
        for (unsigned lut = 0; lut < stats->lut_count; lut++)
            visit_named(hpu_lut_name(lut, spare), &stats->luts[lut], visit, context);
        break;
    case HPU_BY_BATCH_SIZE:
        for (size_t i = 0; i < stats->size_count; i++) {
            const struct hpu_size_stats *entry = &stats->sizes[i];

            if (only_size == HPU_NONE || only_size == entry->size)
                visit(context, &(struct hpu_group){hpu_uint(entry->size), &entry->latency, entry});
        }
        break;
    }
}
