/* Runs a program on clear digits, for many inputs at once. A register or a slot holds a number
 * modulo 32: two bits of message, two of carry and one of padding. */
#pragma once

#include "hpu/program/heap_slots.h"
#include "hpu/program/lut.h"
#include "hpu/program/program.h"

#define HPU_TRIALS 64 /* In one run. */

#define HPU_LANES 16 /* Trials in one vector. */
#define HPU_VECTORS (HPU_TRIALS / HPU_LANES)

typedef uint8_t hpu_lanes __attribute__((vector_size(HPU_LANES)));

/* What one register or slot holds. */
struct hpu_digit {
    union {
        uint8_t in_trial[HPU_TRIALS];
        hpu_lanes lanes[HPU_VECTORS];
    };
};

/* Names a slot outside the heap, or a digit of a scalar. An operand's digits have consecutive
 * addresses, and that of an @ slot is its number. */
enum hpu_address_space {
    HPU_ADDRESS_ABSOLUTE = HPU_MEMORY_ABSOLUTE,
    HPU_ADDRESS_SCALAR = HPU_MEMORY_HEAP,
    HPU_ADDRESS_SOURCE = HPU_MEMORY_SOURCE,
    HPU_ADDRESS_DESTINATION = HPU_MEMORY_DESTINATION,
};

static inline uint32_t hpu_address(enum hpu_address_space space, uint32_t slot)
{
    return (uint32_t)space << 16 | slot;
}

static inline enum hpu_address_space hpu_address_space(uint32_t address)
{
    return address >> 16;
}

static inline uint32_t hpu_address_slot(uint32_t address)
{
    return address & UINT16_MAX;
}

/* Of the operand that starts there: "TS[1]", "TI[0]" or "@0x40". Returns `out`. */
#define HPU_OPERAND_NAME_SIZE 16
char *hpu_operand_name(uint32_t address, char out[HPU_OPERAND_NAME_SIZE]);

/* A digit that goes into the program or comes out of it. */
struct hpu_port {
    uint32_t address, cell;
    struct hpu_digit digit;
};

struct hpu_ports {
    struct hpu_port *items; /* By address. */
    size_t count, capacity;
};

/* An instruction, with its operands as cells. A constant is in the cell HPU_CONSTANT_CELL + it. */
struct hpu_executor_step {
    uint32_t word, target, a, b;
    const uint8_t *table;
};

#define HPU_CONSTANT_CELL HPU_REGISTERS

struct hpu_executor {
    /* The caller fills the digits of the first two, and a run those of the third. */
    struct hpu_ports inputs; /* Slots outside the heap that are loaded before any store. */
    struct hpu_ports scalars;
    struct hpu_ports outputs; /* Slots outside the heap that are stored to. */
    size_t input_loads;

    struct hpu_executor_step *steps;
    size_t step_count;
    struct hpu_digit *cells; /* The registers, the constants, then the slots that it names. */
    size_t cell_count;
    /* uint32_t: cells of registers and of the heap that are read before they are written. Each run
     * puts something new in them, so a result that depends on one is not steady. */
    struct hpu_buf unwritten;
    uint64_t random;
    bool plain; /* A test may set it, to look tables up as a processor with no byte shuffle does. */
};

/* `own` may be NULL, and must outlive the executor. SYNCs are passed over. Fails, with the index of
 * the word in `*fault`, on one whose effect is not known; there is then nothing to free. */
int hpu_executor_init(struct hpu_executor *executor, const struct hpu_program *program,
                      const struct hpu_own_luts *own, const struct hpu_heap *heap, size_t *fault,
                      struct hpu_error *err);
void hpu_executor_fini(struct hpu_executor *executor);

void hpu_executor_run(struct hpu_executor *executor);

void hpu_ports_add(struct hpu_ports *ports, uint32_t address, uint32_t cell);
/* NULL if there is none. */
struct hpu_port *hpu_ports_find(const struct hpu_ports *ports, uint32_t address);
