/* Cells that several listings share. `iop` may be NULL, which gives null. */
#pragma once

#include "daemon/analysis/clocks.h"
#include "proto/table.h"

static inline struct hpu_value hpu_iop_cell(const struct hpu_iop *iop)
{
    return iop ? hpu_uint(iop->number) : hpu_null();
}

/* `time` less `since`; null if either is unknown, or if they are out of order. */
static inline struct hpu_value hpu_elapsed_cell(uint64_t since, uint64_t time)
{
    return time == HPU_NONE || since > time ? hpu_null() : hpu_uint(time - since);
}

static inline struct hpu_value hpu_reltime_cell(const struct hpu_iop *iop, uint64_t time)
{
    return iop ? hpu_elapsed_cell(iop->start, time) : hpu_null();
}

/* Retimes the cells of a row that hold cycles, and returns the row. */
static inline struct hpu_value *hpu_retime_row(struct hpu_value *cells,
                                               const struct hpu_column *columns, size_t count,
                                               double ratio)
{
    for (size_t i = 0; ratio != 1 && i < count; i++)
        if (columns[i].type == HPU_TYPE_CYCLES && cells[i].kind == HPU_UINT)
            cells[i].uint = hpu_retime(cells[i].uint, ratio);
    return cells;
}

/* The total of a column's known cells. It is null, and not 0, if there are only unknown ones. */
struct hpu_sum {
    uint64_t total;
    bool known, unknown;
};

static inline void hpu_sum_add(struct hpu_sum *sum, struct hpu_value cell)
{
    sum->total = hpu_add_times(sum->total, cell.kind == HPU_UINT ? cell.uint : 0);
    sum->known |= cell.kind == HPU_UINT;
    sum->unknown |= cell.kind != HPU_UINT;
}

static inline struct hpu_value hpu_sum_cell(const struct hpu_sum *sum)
{
    return sum->unknown && !sum->known ? hpu_null() : hpu_uint(sum->total);
}

/* Whether the text of its instruction depends on its word alone, which can then be its code. */
static inline bool hpu_word_is_enough(const struct hpu_event *event)
{
    return hpu_insn_unit(event->word) != HPU_UNIT_SYNC;
}

/* Whether its word is an instruction. */
static inline bool hpu_event_is_named(const struct hpu_event *event)
{
    return event->kind == HPU_REFILL ? !(event->flags & HPU_EVENT_STALE)
                                     : event->kind >= HPU_ISSUE && event->kind <= HPU_RETIRE;
}
