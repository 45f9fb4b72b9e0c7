#include "daemon/explain/iop_words.h"

#define KEPT_WORDS 65536 /* A larger list is not kept for the slot's next IOp. */

struct listed {
    uint64_t opened_at; /* Of the IOp that has the slot. */
    uint32_t *words;
    size_t count, capacity;
    bool spoilt;
};

struct hpu_iop_words {
    const struct hpu_machine *machine;
    struct listed iops[HPU_IOP_SLOTS];
    struct hpu_dataflow graph; /* Of the latest IOp; kept for its memory. */
};

struct hpu_iop_words *hpu_iop_words_new(const struct hpu_machine *machine)
{
    struct hpu_iop_words *lists = hpu_alloc(1, sizeof *lists);

    lists->machine = machine;
    return lists;
}

void hpu_iop_words_free(struct hpu_iop_words *lists)
{
    for (size_t slot = 0; slot < HPU_IOP_SLOTS; slot++)
        hpu_free(lists->iops[slot].words);
    hpu_dataflow_fini(&lists->graph);
    hpu_free(lists);
}

static void forget(struct listed *listed)
{
    if (listed->capacity > KEPT_WORDS) {
        hpu_free(listed->words);
        listed->words = NULL;
        listed->capacity = 0;
    }
    listed->count = 0;
    listed->spoilt = false;
}

/* A replay that skips ahead hands slots to other IOps unannounced. */
static struct listed *list_of(struct hpu_iop_words *lists, const struct hpu_iop *iop)
{
    struct listed *listed = &lists->iops[iop - lists->machine->iops];

    if (listed->opened_at != iop->opened_at) {
        forget(listed);
        listed->opened_at = iop->opened_at;
    }
    return listed;
}

static void append(struct listed *listed, uint32_t word)
{
    if (listed->count == HPU_INSTRUCTION_LIMIT)
        return;
    if (listed->count == listed->capacity)
        listed->words = hpu_grow(listed->words, &listed->capacity, listed->count + 1, sizeof word);
    listed->words[listed->count++] = word;
}

void hpu_iop_words_event(struct hpu_iop_words *lists, const struct hpu_event *event,
                         const struct hpu_iop *iop)
{
    if (event->kind == HPU_ISSUE && iop && hpu_insn_unit(event->word) != HPU_UNIT_SYNC)
        append(list_of(lists, iop), event->word);
}

void hpu_iop_words_anomaly(struct hpu_iop_words *lists, enum hpu_anomaly anomaly,
                           const struct hpu_iop *iop)
{
    if (iop && (anomaly == HPU_NO_ISSUE || anomaly == HPU_NO_RETIRE))
        list_of(lists, iop)->spoilt = true;
}

void hpu_iop_words_merged(struct hpu_iop_words *lists, const struct hpu_iop *into,
                          const struct hpu_iop *from)
{
    struct listed *whole = list_of(lists, into), *part = list_of(lists, from);

    for (size_t i = 0; i < part->count; i++)
        append(whole, part->words[i]);
    whole->spoilt |= part->spoilt;
    forget(part);
}

struct hpu_shape hpu_iop_words_shape(struct hpu_iop_words *lists, const struct hpu_iop *iop)
{
    struct listed *listed = list_of(lists, iop);
    struct hpu_shape shape = {HPU_NONE, HPU_NONE, HPU_NONE};

    if (hpu_iop_complete(iop) && !listed->spoilt && !iop->mixed &&
        listed->count == iop->instructions) {
        hpu_dataflow_build(&lists->graph, listed->words, listed->count);
        shape = hpu_dataflow_shape(&lists->graph);
    }
    forget(listed);
    return shape;
}
