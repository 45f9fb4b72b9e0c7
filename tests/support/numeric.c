#include "tests/support/numeric.h"

#include "base/random.h"
#include "hpu/program/lut.h"
#include "tests/support/harness.h"

/* Memory: slots for `@`, the sources, the destinations, and then the top of the heap. */
#define DIGITS 8
#define ABSOLUTE_SLOTS 16
#define SOURCES ABSOLUTE_SLOTS
#define DESTINATIONS (SOURCES + NUMERIC_OPERANDS * DIGITS)
#define HEAP (DESTINATIONS + NUMERIC_OPERANDS * DIGITS)
#define HEAP_SLOTS 1024
#define RANDOM_HEAP_SLOTS 6

struct board {
    const struct hpu_hardware *machine;
    struct numeric_call call;
    uint64_t registers[HPU_REGISTERS], memory[HEAP + HEAP_SLOTS];
    bool shared[HEAP + HEAP_SLOTS];
    uint64_t digest;
};

static unsigned address_of(const struct board *board, unsigned mode, unsigned slot)
{
    const int operand = (int)(slot >> 8);
    const unsigned digit = slot & 255;

    if (mode == HPU_MEMORY_ABSOLUTE && slot < ABSOLUTE_SLOTS)
        return slot;
    if (mode <= HPU_MEMORY_HEAP) {
        uint64_t n = mode == HPU_MEMORY_HEAP ? slot : board->machine->heap.last - slot;

        if (n >= board->machine->heap.size || n >= HEAP_SLOTS)
            cr_assert_fail("slot %u of mode %u is outside the heap", slot, mode);
        return HEAP + (unsigned)n;
    }
    if (mode == HPU_MEMORY_SOURCE && board->call.in_place && operand == board->call.source)
        return DESTINATIONS + (unsigned)board->call.destination * DIGITS + digit;
    return (mode == HPU_MEMORY_SOURCE ? SOURCES : DESTINATIONS) + (unsigned)operand * DIGITS +
           digit;
}

static bool is_paired_source(const struct board *board, unsigned address)
{
    return address >= SOURCES && address < DESTINATIONS &&
           (int)(address - SOURCES) / DIGITS == board->call.source;
}

/* Shows the shared slots, and then lets the other side change them all. */
static void exchange(struct board *board, uint64_t noise)
{
    for (unsigned at = 0; at < HEAP + RANDOM_HEAP_SLOTS; at++) {
        unsigned like = at;

        if (!board->shared[at])
            continue;
        if (is_paired_source(board, at))
            like =
                DESTINATIONS + (unsigned)board->call.destination * DIGITS + (at - SOURCES) % DIGITS;
        else
            board->digest = hpu_mix64(board->digest ^ board->memory[at]);
        board->memory[at] = hpu_mix64(noise + like);
    }
}

static void execute(struct board *board, uint32_t word)
{
    uint64_t *r = board->registers;
    const unsigned d = word & 127, opcode = word >> 26, value = word >> 15 & 2047;
    const uint64_t a = r[word >> 7 & 127], b = r[word >> 14 & 127];
    const uint64_t scalar = word >> 14 & 1 ? hpu_mix64(board->call.seed ^ value) : value;

    if (opcode == HPU_OP_LD)
        r[d] = board->memory[address_of(board, word >> 8 & 3, word >> 10 & 0xffff)];
    else if (opcode == HPU_OP_ST)
        board->memory[address_of(board, word >> 8 & 3, word >> 10 & 0xffff)] = r[d];
    else if (opcode == HPU_OP_ADD)
        r[d] = a + b;
    else if (opcode == HPU_OP_SUB)
        r[d] = a - b;
    else if (opcode == HPU_OP_MAC)
        r[d] = a * (word >> 21 & 31) + b;
    else if (opcode == HPU_OP_ADDS)
        r[d] = a + scalar;
    else if (opcode == HPU_OP_SUBS)
        r[d] = a - scalar;
    else if (opcode == HPU_OP_SSUB)
        r[d] = scalar - a;
    else if (opcode == HPU_OP_MULS)
        r[d] = a * scalar;
    else if (opcode >= HPU_OP_PBS)
        for (unsigned i = 0; i < 1U << (opcode & 3); i++)
            r[d + i] = hpu_mix64(a + hpu_mix64((word >> 14 & 4095) * 8 + i + 1));
    else
        cr_assert_fail("cannot run %08x", word);
}

uint64_t numeric_run(const struct hpu_program *program, const struct hpu_hardware *machine,
                     struct numeric_call call)
{
    struct board board = {.machine = machine, .call = call};
    uint64_t random = call.seed;

    for (size_t r = 0; r < HPU_REGISTERS; r++)
        board.registers[r] = hpu_random(&random);
    for (size_t at = 0; at < HPU_COUNT(board.memory); at++) {
        board.memory[at] = hpu_random(&random);
        board.shared[at] = at < HEAP;
    }
    for (size_t i = 0; i < program->count; i++)
        if (hpu_insn_is_transfer(program->words[i]))
            board.shared[address_of(&board, program->words[i] >> 16 & 1,
                                    program->words[i] & 0xffff)] = true;
    exchange(&board, hpu_random(&random));

    for (size_t i = 0; i < program->count; i++) {
        if (hpu_insn_is_transfer(program->words[i])) {
            board.digest ^= program->words[i];
            exchange(&board, hpu_random(&random));
        } else {
            execute(&board, program->words[i]);
        }
    }
    exchange(&board, 0);
    return board.digest;
}

struct maker {
    uint64_t *seed;
    const struct hpu_hardware *machine;
    unsigned registers, pbs_percent, flush_percent, transfer_percent, digits;
    bool templated, groups, any_way; /* The last: sources are stored and destinations loaded. */
};

static unsigned draw(uint64_t *seed, uint64_t bound)
{
    return (unsigned)hpu_random_below(seed, bound);
}

static uint32_t random_access(const struct maker *m, enum hpu_opcode opcode, unsigned reg)
{
    const unsigned n = draw(m->seed, HPU_MIN(RANDOM_HEAP_SLOTS, m->machine->heap.size));
    const bool reads = m->any_way ? draw(m->seed, 2) : opcode == HPU_OP_LD;

    if (draw(m->seed, 4) == 0)
        return m->templated && draw(m->seed, 8)
                   ? hpu_word_memory_in(opcode, reg, HPU_MEMORY_HEAP, n)
                   : hpu_word_memory(opcode, reg, (unsigned)m->machine->heap.last - n);
    if (!m->templated)
        return hpu_word_memory(opcode, reg, draw(m->seed, ABSOLUTE_SLOTS));

    const unsigned operand = draw(m->seed, NUMERIC_OPERANDS);
    return hpu_word_memory_in(opcode, reg, reads ? HPU_MEMORY_SOURCE : HPU_MEMORY_DESTINATION,
                              hpu_template(operand, draw(m->seed, m->digits)));
}

static uint32_t random_word(const struct maker *m, bool may_store_results)
{
    static const enum hpu_opcode opcodes[] = {
        HPU_OP_LD,  HPU_OP_LD,   HPU_OP_ST,   HPU_OP_ST,   HPU_OP_ADD,  HPU_OP_ADD,   HPU_OP_SUB,
        HPU_OP_MAC, HPU_OP_ADDS, HPU_OP_SUBS, HPU_OP_SSUB, HPU_OP_MULS, HPU_OP_NOTIFY};
    static const enum hpu_opcode transfers[] = {HPU_OP_NOTIFY, HPU_OP_WAIT, HPU_OP_LD_B2B};
    static const unsigned luts[] = {1, 2, 5, 10, 18, 26, 129, 130};
    const unsigned a = draw(m->seed, m->registers), b = draw(m->seed, m->registers);
    const unsigned d = draw(m->seed, 2) ? a : draw(m->seed, m->registers);
    const enum hpu_opcode opcode = opcodes[draw(m->seed, HPU_COUNT(opcodes))];
    const unsigned lut = luts[draw(m->seed, m->groups ? HPU_COUNT(luts) : 4)];
    const unsigned outputs = hpu_lut_outputs(lut), small = draw(m->seed, 4);

    if (draw(m->seed, 100) < m->pbs_percent && (d | (outputs - 1)) < m->registers)
        return hpu_word_pbs(d & ~(outputs - 1), a, lut) |
               (draw(m->seed, 100) < m->flush_percent ? HPU_FLUSH_BIT : 0);
    if (opcode == HPU_OP_NOTIFY && draw(m->seed, 100) < m->transfer_percent)
        return hpu_word_transfer(transfers[draw(m->seed, 3)], 1, 1 + small, HPU_MEMORY_HEAP,
                                 small % (unsigned)m->machine->heap.size);
    if (opcode == HPU_OP_NOTIFY)
        return hpu_word_arith(HPU_OP_SUB, d, d, d, 0);
    if (opcode == HPU_OP_LD || opcode == HPU_OP_ST)
        return random_access(m, may_store_results ? opcode : HPU_OP_LD, d);
    if (opcode < HPU_OP_ADDS)
        return hpu_word_arith(opcode, d, a, b, opcode == HPU_OP_MAC ? 2 + small : 0);
    return hpu_insn_set(hpu_word_scalar(opcode, d, a, 2 + small), HPU_FIELD_IS_TI,
                        m->templated && draw(m->seed, 2));
}

struct hpu_program numeric_random_program(uint64_t *seed, const struct hpu_hardware *machine,
                                          size_t length)
{
    struct maker m = {.seed = seed, .machine = machine};
    struct hpu_program program = {0};

    m.registers = 2 + draw(seed, machine->registers - 1);
    m.pbs_percent = draw(seed, 70);
    m.flush_percent = draw(seed, 3) * 20;
    m.transfer_percent = draw(seed, 4) ? 0 : 50;
    m.digits = 1 + draw(seed, DIGITS);
    m.templated = draw(seed, 3);
    m.groups = draw(seed, 2);
    m.any_way = draw(seed, 5) == 0;

    /* With its stores at the end, a program is safe for in-place calls. */
    const bool stores_early = draw(seed, 3);
    for (unsigned r = draw(seed, 4) ? 0 : m.registers / 2; r < m.registers; r++)
        hpu_program_append(&program, random_access(&m, HPU_OP_LD, r));
    for (size_t i = 0; i < length; i++)
        hpu_program_append(&program, random_word(&m, stores_early));
    for (unsigned r = 0; r < m.registers + 2; r++)
        hpu_program_append(&program, random_access(&m, HPU_OP_ST, r % m.registers));
    return program;
}

struct hpu_hardware numeric_random_hardware(uint64_t *seed)
{
    struct hpu_hardware machine =
        draw(seed, 2) ? hpu_hardware_sets[draw(seed, 9)] : *hpu_hardware_v80(HPU_SCHEDULER_BOARD);

    if (draw(seed, 4) == 0)
        return machine;
    machine.params.batch_capacity = 1 + draw(seed, 24);
    machine.params.batch_timeout = 1000 + draw(seed, 200000);
    machine.batch_slope = 1000 + draw(seed, 30000);
    machine.batch_floor = machine.batch_slope * draw(seed, 14);
    machine.ld_cycles = 20 + draw(seed, 3000);
    machine.st_cycles = 20 + draw(seed, 3000);
    machine.alu_cycles = 20 + draw(seed, 6000);
    machine.pool_size = 2 + draw(seed, draw(seed, 2) ? 16 : 127);
    machine.registers = 2 + draw(seed, draw(seed, 2) ? 16 : 127);
    machine.heap.size = draw(seed, 4) ? HEAP_SLOTS : 1 + draw(seed, 12);
    return machine;
}
