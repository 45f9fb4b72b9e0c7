#include "hpu/model/hardware.h"

#include <ctype.h>
#include <string.h>

const char *const hpu_scheduler_names[HPU_SCHEDULERS + 1] = {
    [HPU_SCHEDULER_SIMULATOR] = "simulator", [HPU_SCHEDULER_BOARD] = "board"};

#define SIZES(mhz, capacity)                                                              \
    .params = {.freq_mhz = (mhz), .batch_capacity = (capacity), .batch_timeout = 100000}, \
    .pool_size = 64, .registers = HPU_V80_REGISTERS, .queue_size = 8, .pbs_places = 32,   \
    .heap = HPU_V80_HEAP, .max_operands = HPU_V80_OPERANDS

#define SET(text, mhz, capacity, memory, floor, slope)                                            \
    {                                                                                             \
        .name = (text), .scheduler = HPU_SCHEDULER_SIMULATOR, .batch_floor = (floor),             \
        .batch_slope = (slope), .ld_cycles = (memory), .st_cycles = (memory), .alu_cycles = 2050, \
        .pbs_read_cycles = 65, .query_cycles = 12, SIZES(mhz, capacity)                           \
    }

const struct hpu_hardware hpu_hardware_sets[] = {
    SET("tuniform_64b_pfail128_psi64", 400, 12, 515, 11 * 28257, 28257),
    SET("tuniform_64b_pfail64_psi64", 300, 12, 515, 11 * 26977, 26977),
    SET("gaussian_64b_pfail64_psi64", 300, 12, 515, 11 * 25857, 25857),
    SET("gaussian_64b_pfail64", 300, 12, 515, 6 * 51713, 51713),
    SET("gaussian_64b", 300, 12, 515, 10 * 34913, 34913),
    SET("gaussian_44b", 300, 16, 179, 10 * 34913, 34913),
    SET("tuniform_64b_fast", 300, 12, 515, 10 * 1473, 1473),
    SET("gaussian_64b_fast", 300, 12, 515, 10 * 1121, 1121),
    SET("gaussian_44b_fast", 300, 16, 179, 10 * 1121, 1121),
    /* Fits the published times of a V80's batches of 2, 9 and 12. The simulator charges about a
     * quarter more for a small one. */
    SET("v80_published", 400, 12, 515, 244400, 28250),
    /* A rotation is 878 iterations, each of 277 cycles or of a slot for each member. */
    {.name = "v80",
     .scheduler = HPU_SCHEDULER_BOARD,
     .batch_floor = 878 * 277,
     .batch_slope = 878 * HPU_SLOT_CYCLES,
     .ld_cycles = 340,
     .st_cycles = 400,
     .alu_cycles = 2080,
     .pbs_read_cycles = 66,
     .query_cycles = 13,
     SIZES(400, 12)},
    {.name = NULL},
};

const struct hpu_hardware *hpu_hardware_v80(enum hpu_scheduler_kind scheduler)
{
    const struct hpu_hardware *set = hpu_hardware_sets;

    while (set->scheduler != scheduler)
        set++;
    return set;
}

/* Upstream spells a set both as tuniform_64b_fast and as TUniform64bFast. */
static bool is_spelling_of(const char *text, const char *name)
{
    for (;; text++, name++) {
        text += strspn(text, "_-");
        name += strspn(name, "_");
        if (!*name || tolower((unsigned char)*text) != *name)
            return !*name && !*text;
    }
}

int hpu_parse_hardware(const char *text, void *target, struct hpu_error *err)
{
    const char *names[HPU_COUNT(hpu_hardware_sets)];

    for (size_t i = 0; i < HPU_COUNT(names); i++) {
        names[i] = hpu_hardware_sets[i].name;
        if (names[i] && is_spelling_of(text, names[i]))
            text = names[i];
    }

    int index = hpu_parse_choice(text, names, err);
    if (index < 0)
        return -1;
    *(struct hpu_hardware *)target = hpu_hardware_sets[index];
    return 0;
}

#define KEY(name, member, least, most)                           \
    {                                                            \
        name, offsetof(struct hpu_hardware, member), least, most \
    }
#define MOST_CYCLES 100000000

const struct hpu_hardware_key hpu_hardware_keys[] = {
    KEY("batch_capacity", params.batch_capacity, 1, HPU_BATCH_LIMIT),
    KEY("batch_timeout", params.batch_timeout, 1, UINT32_MAX),
    KEY("batch_floor", batch_floor, 0, MOST_CYCLES),
    KEY("batch_slope", batch_slope, 0, MOST_CYCLES),
    KEY("pool_size", pool_size, 1, HPU_POOL_LIMIT),
    KEY("registers", registers, 2, HPU_REGISTERS),
    KEY("ld_cycles", ld_cycles, 2, MOST_CYCLES),
    KEY("st_cycles", st_cycles, 2, MOST_CYCLES),
    KEY("alu_cycles", alu_cycles, 2, MOST_CYCLES),
    KEY("pbs_read_cycles", pbs_read_cycles, 1, MOST_CYCLES),
    KEY("query_cycles", query_cycles, 1, 1000),
    KEY("queue_size", queue_size, 0, HPU_POOL_LIMIT),
    KEY("pbs_places", pbs_places, 1, HPU_POOL_LIMIT),
    KEY("heap_last", heap.last, 0, UINT16_MAX),
    KEY("heap_size", heap.size, 0, UINT16_MAX + 1),
    KEY("max_operands", max_operands, 1, 256),
    {.name = NULL},
};

int hpu_hardware_check(const struct hpu_hardware *machine, struct hpu_error *err)
{
    struct hpu_hardware copy = *machine;

    for (const struct hpu_hardware_key *key = hpu_hardware_keys; key->name; key++) {
        const uint64_t value = *hpu_hardware_field(&copy, key);

        if (value < key->least || value > key->most)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "%s must be from %ju to %ju, not %ju",
                               key->name, (uintmax_t)key->least, (uintmax_t)key->most,
                               (uintmax_t)value);
    }
    if (machine->batch_floor == 0 && machine->batch_slope == 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "batch_floor and batch_slope cannot both be 0");
    if (machine->heap.size > machine->heap.last + 1)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "a heap_size of %ju does not fit below heap_last, %ju",
                           (uintmax_t)machine->heap.size, (uintmax_t)machine->heap.last);
    return 0;
}
