#include "hpu/compute/counterexample.h"

#include "base/random.h"

#define WORK 4000000 /* Steps, and digits drawn. */
#define LEAST_RUNS 4
#define MOST_RUNS 256
#define ADDRESSES hpu_address(HPU_ADDRESS_DESTINATION + 1, 0)

enum { NAMED = 1, READ = 2, STARTS_OPERAND = 4 };

struct search {
    uint8_t *marks;                      /* For each address. */
    struct hpu_ports memory, results[2]; /* All that either program names, before and after. */
    size_t widest;
};

static void mark_ports(struct search *search, const struct hpu_ports *ports, uint8_t marks)
{
    for (size_t i = 0; i < ports->count; i++) {
        uint32_t address = ports->items[i].address;

        search->marks[address] |= marks;
        if (hpu_address_space(address) == HPU_ADDRESS_ABSOLUTE)
            continue;
        while (address % HPU_NUMBER_DIGITS > 0)
            search->marks[--address] |= NAMED;
        search->marks[address] |= STARTS_OPERAND;
    }
}

static void mark_starts(struct search *search, const struct hpu_operand_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        search->marks[list->items[i].first] |= STARTS_OPERAND;
}

static void list_memory(struct search *search)
{
    size_t digits = 0;

    for (uint32_t address = 0; address < ADDRESSES; address++) {
        uint8_t *marks = &search->marks[address];

        if (!(*marks & NAMED)) {
            digits = 0;
            continue;
        }
        digits = *marks & STARTS_OPERAND ? 1 : digits % HPU_NUMBER_DIGITS + 1;
        *marks |= digits == 1 ? STARTS_OPERAND : 0;
        search->widest = HPU_MAX(search->widest, digits);
        hpu_ports_add(&search->memory, address, 0);
        hpu_ports_add(&search->results[0], address, 0);
        hpu_ports_add(&search->results[1], address, 0);
    }
}

static size_t digits_at(const struct search *search, size_t first)
{
    size_t end = first + 1;

    while (end < search->memory.count &&
           !(search->marks[search->memory.items[end].address] & STARTS_OPERAND))
        end++;
    return end - first;
}

/* Each operand is drawn against the last that is read. One digit beside wider ones is a boolean. */
static void draw(struct search *search, uint64_t *random)
{
    hpu_number others[HPU_TRIALS] = {0}, numbers[HPU_TRIALS];

    for (size_t at = 0, digits; at < search->memory.count; at += digits) {
        struct hpu_port *first = &search->memory.items[at];

        digits = digits_at(search, at);

        const unsigned bits = digits == 1 && search->widest > 1 ? 1 : (unsigned)digits * 2;
        for (unsigned t = 0; t < HPU_TRIALS; t++) {
            const uint64_t turn = hpu_random(random);

            numbers[t] = hpu_number_draw(random, turn % 3 ? turn : 0, bits, others[t]);
        }
        hpu_numbers_put(first, digits, numbers);
        if (search->marks[first[digits - 1].address] & READ)
            memcpy(others, numbers, sizeof others);
    }
}

static void fetch(struct hpu_ports *to, const struct hpu_ports *from)
{
    for (size_t i = 0; i < to->count; i++) {
        const struct hpu_port *port = hpu_ports_find(from, to->items[i].address);

        if (port)
            to->items[i].digit = port->digit;
    }
}

static bool differ(const struct search *search, size_t first, size_t count, unsigned trial)
{
    for (size_t i = first; i < first + count; i++)
        if (search->results[0].items[i].digit.in_trial[trial] !=
            search->results[1].items[i].digit.in_trial[trial])
            return true;
    return false;
}

static void describe(const struct search *search, unsigned trial,
                     struct hpu_counterexample *example)
{
    example->operands = hpu_alloc(search->memory.count, sizeof *example->operands);
    for (size_t at = 0, digits; at < search->memory.count; at += digits) {
        struct hpu_counterexample_operand *operand = &example->operands[example->count++];

        digits = digits_at(search, at);
        operand->address = search->memory.items[at].address;
        operand->differs = differ(search, at, digits, trial);
        for (size_t i = 0; i < digits; i++)
            operand->read |= (search->marks[operand->address + i] & READ) != 0;
        hpu_number_get(&search->memory.items[at], digits, trial, &operand->given);
        for (size_t i = 0; i < 2; i++)
            operand->clean[i] =
                hpu_number_get(&search->results[i].items[at], digits, trial, &operand->results[i]);
    }
}

static void try_once(struct search *search, struct hpu_executor executors[2],
                     struct hpu_counterexample *example)
{
    for (size_t i = 0; i < 2; i++) {
        fetch(&executors[i].inputs, &search->memory);
        fetch(&executors[i].scalars, &search->memory);
        hpu_executor_run(&executors[i]);
        fetch(&search->results[i], &search->memory);
        fetch(&search->results[i], &executors[i].outputs);
    }
    for (unsigned t = 0; t < HPU_TRIALS && example->count == 0; t++, example->trials++)
        if (differ(search, 0, search->memory.count, t))
            describe(search, t, example);
}

struct hpu_counterexample hpu_counterexample_find(struct hpu_executor executors[2],
                                                  const struct hpu_operand_map *known)
{
    struct search search = {.marks = hpu_alloc(ADDRESSES, sizeof *search.marks)};
    struct hpu_counterexample example = {0};
    uint64_t random = 0;

    for (size_t i = 0; i < 2; i++) {
        mark_ports(&search, &executors[i].inputs, NAMED | READ);
        mark_ports(&search, &executors[i].scalars, NAMED | READ);
        mark_ports(&search, &executors[i].outputs, NAMED);
    }
    mark_starts(&search, &known->sources);
    mark_starts(&search, &known->destinations);
    list_memory(&search);

    const size_t work =
        executors[0].step_count + executors[1].step_count + HPU_TRIALS * search.memory.count + 1;
    for (size_t runs = HPU_MIN(HPU_MAX(WORK / work, LEAST_RUNS), MOST_RUNS);
         runs > 0 && example.count == 0; runs--) {
        draw(&search, &random);
        try_once(&search, executors, &example);
    }
    hpu_free(search.marks);
    hpu_free(search.memory.items);
    hpu_free(search.results[0].items);
    hpu_free(search.results[1].items);
    return example;
}
