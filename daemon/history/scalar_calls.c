/* Constants that were equal in every call that passed are taken for one digit. A new call is
 * trusted if each constant has a value that it has had before, and those of one digit are still
 * equal. Any other is tried, and so is a scalar of 0, for which a division is not defined. */
#include "daemon/history/scalar_calls.h"

#include "base/random.h"

#define VALUES 4            /* Of a digit. */
#define MOST_CONSTANTS 8192 /* A program with more is tried at each call. */

struct hpu_constant {
    uint16_t leader; /* The first constant that has always been equal to it. */
    uint16_t first;  /* Its value in the first call. */
    uint8_t seen;    /* A bit for each digit that it has been. */
    bool varies;
};

struct call {
    uint64_t key; /* Of where its constants stand. */
    size_t count;
    uint16_t values[MOST_CONSTANTS];
};

/* Orders the constants by the register that they write, since the order of issue varies and that of
 * one register's writes does not. Returns false if there are none, or too many. */
static bool read_call(struct call *call, const uint32_t *words, size_t count)
{
    uint32_t next[HPU_REGISTERS + 1] = {0}, scalars[MOST_CONSTANTS + 1];
    size_t found = 0;

    for (size_t i = 0; i < count && found <= MOST_CONSTANTS; i++) {
        scalars[found] = words[i];
        found += hpu_insn_is_scalar(words[i]);
    }
    call->count = found;
    if (found == 0 || found > MOST_CONSTANTS)
        return false;
    for (size_t i = 0; i < found; i++)
        next[hpu_insn_get(scalars[i], HPU_FIELD_REG) + 1]++;
    for (uint32_t reg = 0, before = 0; reg < HPU_REGISTERS; reg++)
        next[reg] = before += next[reg];
    for (size_t i = 0; i < found; i++) {
        const uint64_t at = next[hpu_insn_get(scalars[i], HPU_FIELD_REG)]++;

        call->values[at] = (uint16_t)hpu_insn_get(scalars[i], HPU_FIELD_VALUE);
        call->key += hpu_mix64(at << 32 | hpu_insn_set(scalars[i], HPU_FIELD_VALUE, 0));
    }
    return true;
}

static bool is_trusted(const struct hpu_scalar_program *program, const struct call *call)
{
    bool nonzero = false;

    for (size_t i = 0; i < call->count; i++) {
        const struct hpu_constant *constant = &program->constants[i];
        const unsigned value = call->values[i];

        if (value != call->values[constant->leader] ||
            (value < VALUES ? !(constant->seen >> value & 1) : value != constant->first))
            return false;
        nonzero |= constant->varies && value != 0;
    }
    return nonzero;
}

static void learn(struct hpu_scalar_program *program, const struct call *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (call->values[i] != program->constants[i].first &&
            HPU_MAX(call->values[i], program->constants[i].first) >= VALUES)
            return; /* That is no digit, so it is another program. */

    /* By the old leader and the value: the new leader, plus 1. */
    uint16_t(*leaders)[VALUES] = hpu_alloc(call->count, sizeof *leaders);
    for (uint16_t i = 0; i < call->count; i++) {
        struct hpu_constant *constant = &program->constants[i];
        const unsigned value = call->values[i];

        if (value >= VALUES) {
            constant->leader = i;
            continue;
        }

        uint16_t *leader = &leaders[constant->leader][value];
        *leader = *leader ? *leader : i + 1;
        constant->leader = *leader - 1;
        constant->seen |= (uint8_t)(1 << value);
        constant->varies |= value != constant->first;
    }
    hpu_free(leaders);
}

static struct hpu_scalar_program *find(struct hpu_scalar_calls *calls, uint64_t owner,
                                       const struct call *call)
{
    for (size_t i = 0; i < HPU_SCALAR_PROGRAMS; i++) {
        struct hpu_scalar_program *program = &calls->programs[i];

        if (program->key == call->key && program->owner == owner && program->count == call->count) {
            program->used = ++calls->uses;
            return program;
        }
    }
    return NULL;
}

/* In place of the one that has gone unused the longest. */
static struct hpu_scalar_program *add(struct hpu_scalar_calls *calls, const struct hpu_trial *trial,
                                      const struct call *call)
{
    struct hpu_scalar_program *program = calls->programs;

    for (size_t i = 1; i < HPU_SCALAR_PROGRAMS; i++)
        program = calls->programs[i].used < program->used ? &calls->programs[i] : program;
    hpu_free(program->constants);
    *program =
        (struct hpu_scalar_program){.owner = trial->owner,
                                    .key = call->key,
                                    .used = ++calls->uses,
                                    .constants = hpu_alloc(call->count, sizeof *program->constants),
                                    .count = call->count};
    stpcpy(program->operation, trial->operation);
    for (size_t i = 0; i < call->count; i++)
        program->constants[i].first = call->values[i];
    return program;
}

void hpu_scalar_calls_name(struct hpu_scalar_calls *calls, struct hpu_trial_memory *trials,
                           struct hpu_trial *trial, const uint32_t *words, size_t count,
                           const struct hpu_shape *shape, uint64_t layout)
{
    struct call call;

    call.key = shape->family + layout;

    const bool has_constants = read_call(&call, words, count);
    struct hpu_scalar_program *program = has_constants ? find(calls, trial->owner, &call) : NULL;
    if (program && is_trusted(program, &call)) {
        stpcpy(trial->operation, program->operation);
        return;
    }
    hpu_trial_run(trial, trials, words, count, shape);
    if (!has_constants || !trial->scalar_built_in)
        return;
    /* A rare scalar gives another name, such as "ADDS/SUBS 8", and must not stand for the rest. */
    if (program && strcmp(program->operation, trial->operation) != 0) {
        *program = (struct hpu_scalar_program){.constants = program->constants};
        program = NULL;
    }
    learn(program ? program : add(calls, trial, &call), &call);
}

void hpu_scalar_calls_fini(struct hpu_scalar_calls *calls)
{
    for (size_t i = 0; i < HPU_SCALAR_PROGRAMS; i++)
        hpu_free(calls->programs[i].constants);
    memset(calls, 0, sizeof *calls);
}
