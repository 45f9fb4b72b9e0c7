/* This vouches for the optimiser, so it shares no code with it. */
#include "hpu/program/check.h"

#include "base/hash_index.h"
#include "base/sort.h"

#define OPERANDS 256
#define IN_PLACE_WORK_LIMIT (UINT64_C(1) << 26) /* Instructions run. */
#define TRANSFER_PLACE UINT32_MAX

/* An operation on two earlier symbols, or an input. Equal ones have one number. */
struct symbol {
    uint32_t operation, a, b;
};

enum { FROM_REGISTER = 1, FROM_SLOT, ZERO }; /* No instruction's word is this small. */

struct result {
    uint32_t transfers, place;
    uint32_t symbol; /* Or the word, for TRANSFER_PLACE. */
};

/* The caller gives TS[source] and TD[destination] the same content: as copies, or as one operand.
 */
struct call {
    enum { DISTINCT, COPIES, IN_PLACE } kind;
    uint32_t source, destination;
};

struct checker {
    const struct hpu_heap *heap;
    struct hpu_buf symbols;
    struct hpu_hash_index index;
    uint32_t era; /* Counts every transfer and every run, so that `places` need not be cleared. */
    struct place {
        uint32_t symbol, era;
        bool named;
    } * places;

    /* Of the run in hand. */
    struct call call;
    uint32_t first_era;
    uint32_t *made; /* If set, gets the symbol that each instruction puts in its first target. */
    struct hpu_buf stored; /* The results since the last transfer, as yet without their symbols. */
};

static uint32_t symbol_of(struct checker *c, uint32_t operation, uint32_t a, uint32_t b)
{
    const struct symbol symbol = {operation, a, b}, *known = (struct symbol *)c->symbols.data;
    const uint32_t hash = hpu_hash_pair(operation, (uint64_t)a << 32 | b);
    uint32_t id;

    for (uint32_t probes = 0; (id = hpu_hash_index_next(&c->index, hash, &probes)) != HPU_NO_ITEM;)
        if (memcmp(&known[id], &symbol, sizeof symbol) == 0)
            return id;
    id = (uint32_t)(c->symbols.size / sizeof symbol);
    hpu_hash_index_add(&c->index, hash, id);
    hpu_buf_append(&c->symbols, &symbol, sizeof symbol);
    return id;
}

/* The slot of the destination that the call matches this one with, or else itself. */
static uint32_t twin_of(const struct checker *c, uint32_t place)
{
    if (c->call.kind == DISTINCT || !hpu_place_is_operand(place) ||
        hpu_place_mode(place) != HPU_MEMORY_SOURCE ||
        hpu_template_operand(hpu_place_slot(place)) != c->call.source)
        return place;
    return hpu_memory_place(
        HPU_MEMORY_DESTINATION,
        hpu_template(c->call.destination, hpu_template_digit(hpu_place_slot(place))));
}

static bool is_result(const struct checker *c, uint32_t place)
{
    return place >= HPU_REGISTERS &&
           (hpu_place_mode(place) != HPU_MEMORY_HEAP || c->places[place].named);
}

static uint32_t input_at(struct checker *c, uint32_t place)
{
    return symbol_of(c, place < HPU_REGISTERS ? FROM_REGISTER : FROM_SLOT, twin_of(c, place),
                     is_result(c, place) ? c->era - c->first_era : 0);
}

static uint32_t get(struct checker *c, uint32_t place)
{
    place = c->call.kind == IN_PLACE ? twin_of(c, place) : place;
    return c->places[place].era >= (is_result(c, place) ? c->era : c->first_era)
               ? c->places[place].symbol
               : input_at(c, place);
}

static void put(struct checker *c, uint32_t place, uint32_t symbol)
{
    place = c->call.kind == IN_PLACE ? twin_of(c, place) : place;
    if (is_result(c, place) && c->places[place].era != c->era && twin_of(c, place) == place)
        hpu_buf_append(&c->stored,
                       &(struct result){.transfers = c->era - c->first_era, .place = place},
                       sizeof(struct result));
    c->places[place].symbol = symbol;
    c->places[place].era = c->era;
}

static int compare_results(const void *first, const void *second)
{
    const struct result *a = first, *b = second;

    if (a->transfers != b->transfers)
        return a->transfers < b->transfers ? -1 : 1;
    return HPU_ORDER(a->place, b->place);
}

/* A slot that ends as it began is no result. */
static void take_results(struct checker *c, struct hpu_buf *results)
{
    struct result *stored = (struct result *)hpu_buf_reserve(&c->stored, 0);
    const size_t count = c->stored.size / sizeof *stored;

    stored -= count;
    qsort(stored, count, sizeof *stored, compare_results);
    for (size_t i = 0; i < count; i++) {
        stored[i].symbol = get(c, stored[i].place);
        if (stored[i].symbol != input_at(c, stored[i].place))
            hpu_buf_append(results, &stored[i], sizeof *stored);
    }
    c->stored.size = 0;
}

static void execute(struct checker *c, uint32_t word)
{
    const struct hpu_operands operands = hpu_heap_operands(c->heap, word);
    const enum hpu_unit unit = hpu_insn_unit(word);
    const uint32_t a = get(c, operands.sources[0]);
    const uint32_t b = operands.source_count == 2 ? get(c, operands.sources[1]) : 0;
    uint32_t operation = hpu_insn_set(hpu_insn_set(word, HPU_FIELD_REG, 0), HPU_FIELD_A, 0);

    if (operands.source_count == 2)
        operation = hpu_insn_set(operation, HPU_FIELD_B, 0);
    if (unit == HPU_UNIT_LD || unit == HPU_UNIT_ST)
        put(c, operands.target, a);
    else if (unit == HPU_UNIT_PBS)
        for (uint32_t i = 0; i < operands.target_count; i++)
            put(c, operands.target + i, symbol_of(c, operation & ~HPU_FLUSH_BIT, a, i));
    else if (operation == HPU_WORD(HPU_OP_SUB) && a == b)
        put(c, operands.target, symbol_of(c, ZERO, 0, 0));
    else if (operation == HPU_WORD(HPU_OP_ADD))
        put(c, operands.target, symbol_of(c, operation, HPU_MIN(a, b), HPU_MAX(a, b)));
    else
        put(c, operands.target, symbol_of(c, operation, a, b));
}

/* Returns its results, in order. */
static struct hpu_buf run(struct checker *c, const struct hpu_program *program, struct call call)
{
    struct hpu_buf results = {0};

    c->call = call;
    c->first_era = ++c->era;
    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];

        if (hpu_insn_is_transfer(word)) {
            take_results(c, &results);
            hpu_buf_append(&results,
                           &(struct result){c->era++ - c->first_era, TRANSFER_PLACE, word},
                           sizeof(struct result));
        } else if (hpu_insn_unit(word) != HPU_UNIT_SYNC) {
            execute(c, word);
            if (c->made)
                c->made[i] = get(c, hpu_heap_operands(c->heap, word).target);
        }
    }
    take_results(c, &results);
    return results;
}

/* Frees both. */
static struct hpu_verdict compare(struct hpu_buf first, struct hpu_buf second)
{
    const struct result end = {.transfers = UINT32_MAX};
    struct hpu_verdict verdict = {.finding = HPU_SAME, .results = first.size / sizeof end};

    hpu_buf_append(&first, &end, sizeof end);
    hpu_buf_append(&second, &end, sizeof end);

    const struct result *a = (struct result *)first.data, *b = (struct result *)second.data;
    for (; a->transfers != end.transfers && memcmp(a, b, sizeof *a) == 0; a++)
        b++;
    a = compare_results(a, b) <= 0 ? a : b;
    if (a->transfers != end.transfers) {
        verdict.finding = a->place == TRANSFER_PLACE ? HPU_TRANSFER_DIFFERS : HPU_SLOT_DIFFERS;
        verdict.transfers = a->transfers;
        verdict.place = a->place;
    }
    hpu_buf_fini(&first);
    hpu_buf_fini(&second);
    return verdict;
}

static struct hpu_verdict try_in_place(struct checker *c, const struct hpu_program *program,
                                       uint32_t source, uint32_t destination)
{
    struct hpu_buf apart = run(c, program, (struct call){COPIES, source, destination});

    return compare(apart, run(c, program, (struct call){IN_PLACE, source, destination}));
}

/* An in-place call can go wrong only where a digit of one of the two operands is used after that
 * digit of the other was stored. Marks such pairs, by source and then by destination. */
static void find_risks(const struct hpu_program *program, const struct hpu_heap *heap,
                       bool (*risks)[OPERANDS])
{
    bool(*stored)[2][OPERANDS] = hpu_alloc(HPU_TEMPLATE_DIGITS, sizeof *stored);

    for (size_t i = 0; i < program->count; i++) {
        const uint32_t word = program->words[i];
        const enum hpu_unit unit = hpu_insn_unit(word);
        const uint32_t place = unit <= HPU_UNIT_ST ? hpu_heap_place(heap, word) : 0;

        if (!hpu_place_is_operand(place))
            continue;

        const bool is_source = hpu_place_mode(place) == HPU_MEMORY_SOURCE;
        const uint32_t own = hpu_template_operand(hpu_place_slot(place));
        bool(*of_digit)[OPERANDS] = stored[hpu_template_digit(hpu_place_slot(place))];

        for (uint32_t other = 0; other < OPERANDS; other++)
            *(is_source ? &risks[own][other] : &risks[other][own]) |= of_digit[!is_source][other];
        of_digit[is_source][own] |= unit == HPU_UNIT_ST;
    }
    hpu_free(stored);
}

static int check_in_place(struct checker *c, const struct hpu_program *first,
                          const struct hpu_program *second, struct hpu_verdict *verdict,
                          struct hpu_error *err)
{
    bool(*risks)[OPERANDS] = hpu_alloc(OPERANDS, sizeof *risks);
    uint64_t work = 0;

    find_risks(second, c->heap, risks);
    for (uint32_t pair = 0; pair < OPERANDS * OPERANDS && verdict->finding == HPU_SAME; pair++) {
        const uint32_t source = pair / OPERANDS, destination = pair % OPERANDS;

        if (!risks[source][destination])
            continue;
        if ((work += 2 * (first->count + second->count)) > IN_PLACE_WORK_LIMIT)
            break;

        struct hpu_verdict harm = try_in_place(c, second, source, destination);
        if (harm.finding != HPU_SAME &&
            try_in_place(c, first, source, destination).finding == HPU_SAME)
            *verdict = (struct hpu_verdict){.finding = HPU_IN_PLACE_DIFFERS,
                                            .results = verdict->results,
                                            .transfers = harm.transfers,
                                            .place = harm.place,
                                            .source = source,
                                            .destination = destination};
    }
    hpu_free(risks);
    if (work > IN_PLACE_WORK_LIMIT)
        return hpu_fail_as(err, HPU_FAULT_LIMIT,
                           "too many pairs of operands could clash in an in-place call to try all");
    return 0;
}

enum { MADE = 1, NEEDED = 2 };

/* The outputs of a PBS have consecutive symbols, and a store makes none. */
static uint32_t symbols_made(uint32_t word)
{
    return hpu_insn_unit(word) == HPU_UNIT_ST ? 0 : hpu_insn_operands(word).target_count;
}

/* A symbol comes after those that it is made of. */
static void mark_needed(const struct checker *c, const struct hpu_buf *results, uint8_t *marks)
{
    const struct symbol *symbols = (const struct symbol *)c->symbols.data;
    const struct result *result = (const struct result *)results->data;

    for (size_t i = 0; i < results->size / sizeof *result; i++)
        if (result[i].place != TRANSFER_PLACE)
            marks[result[i].symbol] |= NEEDED;
    for (size_t id = c->symbols.size / sizeof *symbols; id-- > 0;) {
        if (!(marks[id] & NEEDED) || symbols[id].operation <= ZERO)
            continue;
        marks[symbols[id].a] |= NEEDED;
        if (hpu_insn_operands(symbols[id].operation).source_count == 2)
            marks[symbols[id].b] |= NEEDED;
    }
}

/* Both programs have been run, so running them again adds no symbol. */
static void find_parting(struct checker *c, const struct hpu_program *const programs[2],
                         size_t parting[2])
{
    uint32_t *made[2];
    uint8_t *marks[2];

    for (size_t p = 0; p < 2; p++) {
        c->made = made[p] = hpu_alloc(programs[p]->count + 1, sizeof **made);
        marks[p] = hpu_alloc(c->symbols.size / sizeof(struct symbol), sizeof **marks);

        struct hpu_buf results = run(c, programs[p], (struct call){.kind = DISTINCT});
        mark_needed(c, &results, marks[p]);
        hpu_buf_fini(&results);
        for (size_t i = 0; i < programs[p]->count; i++)
            for (uint32_t k = 0; k < symbols_made(programs[p]->words[i]); k++)
                marks[p][made[p][i] + k] |= MADE;
    }
    for (size_t p = 0; p < 2; p++) {
        parting[p] = SIZE_MAX;
        for (size_t i = programs[p]->count; i-- > 0;)
            for (uint32_t k = 0; k < symbols_made(programs[p]->words[i]); k++)
                if (marks[p][made[p][i] + k] & NEEDED && !(marks[!p][made[p][i] + k] & MADE))
                    parting[p] = i;
    }
    for (size_t p = 0; p < 2; p++) {
        hpu_free(made[p]);
        hpu_free(marks[p]);
    }
    c->made = NULL;
}

int hpu_check(const struct hpu_program *first, const struct hpu_program *second,
              const struct hpu_heap *heap, struct hpu_verdict *verdict, struct hpu_error *err)
{
    struct checker c = {.heap = heap, .places = hpu_alloc(HPU_PLACES, sizeof *c.places)};

    for (size_t i = 0; i < first->count; i++)
        if (hpu_insn_is_transfer(first->words[i]))
            c.places[hpu_heap_place(heap, first->words[i])].named = true;

    struct hpu_buf results = run(&c, first, (struct call){.kind = DISTINCT});
    *verdict = compare(results, run(&c, second, (struct call){.kind = DISTINCT}));
    if (verdict->finding == HPU_SLOT_DIFFERS)
        find_parting(&c, (const struct hpu_program *const[]){first, second}, verdict->parting);

    int status = check_in_place(&c, first, second, verdict, err);

    hpu_free(c.places);
    hpu_buf_fini(&c.symbols);
    hpu_buf_fini(&c.stored);
    hpu_hash_index_fini(&c.index);
    return status;
}
