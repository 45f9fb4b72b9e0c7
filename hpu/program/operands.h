/* Where an IOp's operands lay in memory, and turning addresses back into templates with that. */
#pragma once

#include "base/parse.h"
#include "hpu/program/heap_slots.h"
#include "hpu/program/program.h"

#define HPU_MOST_OPERANDS 256

struct hpu_operand_list {
    struct {
        uint32_t first, digits;
    } items[HPU_MOST_OPERANDS];
    size_t count;
};

struct hpu_operand_map {
    struct hpu_operand_list destinations, sources;
};

/* struct hpu_operand_map: upstream's IOp request, "<I8@0x8> <I8@0x0 I8@0x4>", destinations first.
 * The request's name, alignment and scalars may stand around those, and an operand may be a vector.
 */
hpu_parser hpu_parse_operands;

/* What the caller should know about a restored program. */
struct hpu_restored {
    size_t shared; /* Loads and stores of a slot that lies in two operands. */
    size_t unused; /* Operands that nothing names. */
};

/* Rewrites absolute addresses as TS, TD and, counting down from `last_slot`, TH. One that fits none
 * of them stays. */
struct hpu_restored hpu_operands_restore(struct hpu_program *program,
                                         const struct hpu_operand_map *map, uint32_t last_slot);
