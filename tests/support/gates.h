/* Every built-in operation as a textbook circuit on single bits. It shares no logic with the code
 * that names programs. */
#pragma once

#include "hpu/program/operands.h"

__extension__ typedef unsigned __int128 wide;

struct gates_request {
    const char *operation;
    unsigned bits;
    unsigned sources[3], destinations[2]; /* First slots. */
    wide scalar;
    bool scalar_templated;
};

extern const char *const gates_operations[]; /* NULL ends them. */

/* The program has @ operands, and `map` says where. */
struct hpu_program gates_program(const struct gates_request *wanted, struct hpu_operand_map *map);
