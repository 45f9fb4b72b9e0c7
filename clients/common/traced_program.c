/* Refills come in the program's order, but a board logs stale words with them. Issues always have
 * the right words, in an order that respects every lock and so gives the same results. */
#include "clients/common/traced_program.h"

#include <inttypes.h>

#include "base/random.h"
#include "base/sort.h"
#include "clients/common/result.h"
#include "hpu/program/assembly.h"

struct stage {
    struct hpu_program program; /* Without SYNCs. */
    uint64_t digest;            /* Of the words, in any order. */
    size_t syncs;
};

struct stages {
    struct stage refills, issues;
};

struct recovery {
    int event, word, iop; /* Their columns; -1 where the table in hand has none. */
    const struct hpu_traced_iop *wanted;
    struct stages *stages; /* One for each of those. */
    size_t count;
};

static int compare_numbers(const void *number, const void *iop)
{
    return HPU_ORDER(*(const uint64_t *)number, ((const struct hpu_traced_iop *)iop)->number);
}

static int on_heading(void *context, const struct hpu_heading *heading, struct hpu_error *err)
{
    struct recovery *recovery = context;

    (void)err;
    recovery->event = hpu_heading_find(heading, "event");
    recovery->word = hpu_heading_find(heading, "word");
    recovery->iop = hpu_heading_find(heading, "iop");
    return 0;
}

static int on_event(void *context, const struct hpu_value *cells, struct hpu_error *err)
{
    struct recovery *recovery = context;

    if (recovery->event < 0 || recovery->word < 0 || recovery->iop < 0 ||
        cells[recovery->event].kind != HPU_TEXT || cells[recovery->word].kind != HPU_UINT ||
        cells[recovery->iop].kind != HPU_UINT)
        return 0;

    const struct hpu_traced_iop *iop = bsearch(&cells[recovery->iop].uint, recovery->wanted,
                                               recovery->count, sizeof *iop, compare_numbers);
    if (!iop)
        return 0;

    struct stages *stages = &recovery->stages[iop - recovery->wanted];
    const struct hpu_value kind = cells[recovery->event];
    const uint32_t word = hpu_assembly_spelt_bits((uint32_t)cells[recovery->word].uint);
    const bool issued = hpu_text_is(kind.text, hpu_event_name(HPU_ISSUE));
    struct stage *stage = issued ? &stages->issues : &stages->refills;
    if (!issued && !hpu_text_is(kind.text, hpu_event_name(HPU_REFILL)))
        return 0;
    if (hpu_insn_unit(word) == HPU_UNIT_SYNC) {
        stage->syncs++;
    } else if (hpu_insn_unit(word) != HPU_UNIT_UNKNOWN) {
        hpu_program_append(&stage->program, word);
        stage->digest += hpu_mix64(word);
    } else if (issued) {
        return hpu_fail(err, "instruction %zu: %08" PRIx32 " has an opcode that no unit runs",
                        stage->program.count, word);
    }
    return 0;
}

static int check_whole(const struct stage *issues, uint64_t instructions, struct hpu_error *err)
{
    if (issues->syncs > 1)
        return hpu_fail(err, "it works with other boards, and no trace holds the slots of its "
                             "NOTIFYs, nor any WAIT or LD_B2B");
    if (issues->program.count != instructions)
        return hpu_fail(err, "the capture holds the Issues of %zu of its %" PRIu64 " instructions",
                        issues->program.count, instructions);
    return 0;
}

int hpu_traced_programs(struct hpu_client *client, const struct hpu_request *subject,
                        struct hpu_traced_iop *iops, size_t count, struct hpu_error *err)
{
    struct recovery recovery = {.event = -1,
                                .wanted = iops,
                                .stages = hpu_alloc(count, sizeof *recovery.stages),
                                .count = count};
    struct hpu_request request = *subject;

    request.command = "events";
    request.details = true;

    int status = hpu_client_query(client, &request,
                                  &(struct hpu_receiver){.heading = on_heading, .row = on_event},
                                  &recovery, err);
    for (size_t i = 0; i < count; i++) {
        struct stage *refills = &recovery.stages[i].refills, *issues = &recovery.stages[i].issues;
        struct hpu_traced_iop *iop = &iops[i];

        if (status == 0 && check_whole(issues, iop->instructions, err) < 0)
            status =
                subject->iop == HPU_NONE ? hpu_error_wrap(err, "IOp %" PRIu64, iop->number) : -1;
        iop->own_order =
            refills->program.count == issues->program.count && refills->digest == issues->digest;
        iop->program = (iop->own_order ? refills : issues)->program;
        hpu_program_fini(&(iop->own_order ? issues : refills)->program);
    }
    hpu_free(recovery.stages);
    return status;
}

int hpu_traced_program(struct hpu_client *client, const struct hpu_request *subject,
                       uint64_t instructions, struct hpu_program *program, bool *own_order,
                       struct hpu_error *err)
{
    struct hpu_traced_iop iop = {.number = subject->iop, .instructions = instructions};
    const int status = hpu_traced_programs(client, subject, &iop, 1, err);

    *program = iop.program;
    *own_order = iop.own_order;
    return status;
}
