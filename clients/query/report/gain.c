/* Both programs run on the same model, so that the model's error is no part of the saving. */
#include "clients/query/report/gain.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/random.h"
#include "clients/common/hardware_options.h"
#include "clients/common/render/quote.h"
#include "clients/common/traced_program.h"
#include "hpu/optimize/optimize.h"

/* On upstream's firmware this finds all but a point of what the usual effort does. */
#define EFFORT 0.1
/* Recovering and checking a program cannot be interrupted, so this bounds their time. */
#define MOST_INSTRUCTIONS 100000
#define MOST_BATCHES 3000

struct hpu_gain_outcome {
    struct hpu_buf key;     /* All that it depends on. */
    struct hpu_buf members; /* Of the JSON object. */
};

int hpu_gain_parse_params(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_gain_options *options = target;

    options->params = text;
    return hpu_parse_params(text, &options->machine, err);
}

struct search {
    uint64_t deadline_ns;
    bool cut_short;
};

static bool may_go_on(void *context, double done, uint64_t span)
{
    struct search *search = context;

    (void)span;
    search->cut_short |= done < 1 && hpu_now_ns() >= search->deadline_ns;
    return !search->cut_short;
}

static void put_batch(struct hpu_json_writer *json, const struct hpu_batch *batch)
{
    hpu_json_open_array(json, NULL);
    hpu_json_put_uint(json, NULL, batch->start);
    hpu_json_put_uint(json, NULL, batch->first_retire - batch->start);
    hpu_json_put_uint(json, NULL, batch->size);
    hpu_json_put_uint(json, NULL, batch->start - batch->ready);
    hpu_json_close(json);
}

/* Each row is [start, service, size, timeout_lost]. The optimiser has run this program on this
 * model, so it can run. */
static void put_schedule(struct hpu_json_writer *json, const char *key,
                         const struct hpu_model_config *config, const struct hpu_program *program)
{
    struct hpu_model_timing timing;
    struct hpu_buf kept = {0};
    struct hpu_error unused;

    hpu_model_time_batches(config, program, &timing, &kept, &unused);
    hpu_json_open_object(json, key);
    hpu_json_put_uint(json, "span", timing.span);
    hpu_json_open_array(json, "rows");

    const struct hpu_batch *batches = (const struct hpu_batch *)kept.data;
    for (size_t i = 0; i < HPU_MIN(timing.batches, MOST_BATCHES); i++)
        if (batches[i].start != HPU_NONE)
            put_batch(json, &batches[i]);
    hpu_json_close(json);
    hpu_json_put_uint(json, "batches", timing.batches);
    hpu_json_close(json);
    hpu_buf_fini(&kept);
}

/* What makes hputrace-tune search in the same way. */
static void put_options(struct hpu_json_writer *json, const char *set,
                        const struct hpu_params *params)
{
    const struct hpu_params *usual = &HPU_DEFAULT_HARDWARE->params;

    hpu_json_open_array(json, "options");
    hpu_buf_printf(hpu_json_put(json, NULL), "\"--effort\",\"%g\"", EFFORT);
    if (set) {
        hpu_json_put_string(json, NULL, "--params");
        hpu_json_put_string(json, NULL, set);
    }
    if (!set && params->batch_capacity != usual->batch_capacity)
        hpu_buf_printf(hpu_json_put(json, NULL), "\"--set\",\"batch_capacity=%" PRIu64 "\"",
                       params->batch_capacity);
    if (!set && params->batch_timeout != usual->batch_timeout)
        hpu_buf_printf(hpu_json_put(json, NULL), "\"--set\",\"batch_timeout=%" PRIu64 "\"",
                       params->batch_timeout);
    hpu_json_close(json);
}

static int put_search(struct hpu_json_writer *json, const struct hpu_gain_options *given,
                      const struct hpu_program *program, const struct hpu_params *params,
                      uint64_t deadline_ns, struct hpu_error *err)
{
    struct hpu_model_config config = {.machine = *HPU_DEFAULT_HARDWARE};
    struct search search = {.deadline_ns = deadline_ns};
    const struct hpu_optimize_options options = {
        .model = &config, .effort = EFFORT, .progress = may_go_on, .context = &search};
    struct hpu_optimized best;

    if (given->params)
        config.machine = given->machine;
    else
        hpu_params_apply(&config.machine.params, params);
    if (hpu_optimize(program, &options, &best, err) < 0)
        return -1;
    if (best.before == HPU_NONE) {
        hpu_program_fini(&best.program);
        return hpu_fail(err, "it uses more registers than the model's machine has");
    }
    put_schedule(json, "before", &config, program);
    put_schedule(json, "after", &config, &best.program);
    put_options(json, given->params, &config.machine.params);
    hpu_json_put_uint(json, "dead", best.dead);
    hpu_json_put_bool(json, "cut_short", search.cut_short);
    hpu_program_fini(&best.program);
    return 0;
}

static int check(const struct hpu_table *iop, struct hpu_error *err)
{
    const struct hpu_value complete = hpu_table_cell(iop, 0, "complete");

    if (complete.kind != HPU_BOOL || !complete.boolean)
        return hpu_fail(err, "it is incomplete, so instructions may be missing from its program");
    if (hpu_table_count(iop, 0, "instructions") > MOST_INSTRUCTIONS)
        return hpu_fail_as(err, HPU_FAULT_LIMIT, "the page optimises no more than %d instructions",
                           MOST_INSTRUCTIONS);
    return 0;
}

struct call {
    uint64_t iop;
    const char *fingerprint;
    const struct hpu_params *params;
    struct hpu_program program;
    bool own_order;
};

/* Calls of one program differ in where their operands lie, so those slots are numbered in the order
 * of their first use. Where the trace hides the program's order, they differ in their order too,
 * and any one of them is as good a guess: the fingerprint and the words alone then count. */
static struct hpu_buf key_of(const struct hpu_gain_options *given, const struct call *call)
{
    const struct hpu_heap *heap =
        given->params ? &given->machine.heap : &HPU_DEFAULT_HARDWARE->heap;
    uint32_t *numbers = hpu_alloc(hpu_field_max(HPU_FIELD_SLOT) + 1, sizeof *numbers), count = 0;
    const bool ordered = call->own_order || !*call->fingerprint;
    struct hpu_buf key = {0};
    uint64_t digest = 0;

    hpu_buf_printf(&key, "%" PRIu64 " %" PRIu64 " %s %d", call->params->batch_capacity,
                   call->params->batch_timeout, call->fingerprint, ordered);
    for (size_t i = 0; i < call->program.count; i++) {
        uint32_t word = call->program.words[i];

        if (hpu_insn_unit(word) <= HPU_UNIT_ST) {
            const uint32_t place = hpu_heap_place(heap, word);
            uint32_t slot = hpu_place_slot(place);

            if (hpu_place_mode(place) == HPU_MEMORY_ABSOLUTE) {
                numbers[slot] = numbers[slot] ? numbers[slot] : ++count;
                slot = ordered ? numbers[slot] - 1 : 0;
            }
            word = hpu_insn_set(hpu_insn_set(word, HPU_FIELD_MODE, hpu_place_mode(place)),
                                HPU_FIELD_SLOT, slot);
        }
        if (ordered)
            hpu_buf_append(&key, &word, sizeof word);
        digest += hpu_mix64(word);
    }
    hpu_buf_printf(&key, " %" PRIu32 " %" PRIu64, count, digest);
    hpu_free(numbers);
    return key;
}

static void free_outcome(struct hpu_gain_outcome *outcome)
{
    hpu_buf_fini(&outcome->key);
    hpu_buf_fini(&outcome->members);
}

static int search_anew(struct hpu_gain_search *search, const struct call *call,
                       struct hpu_buf *members, struct hpu_error *err)
{
    struct hpu_json_writer json = {.out = members, .depth = 1, .comma_due = true};
    const uint64_t started_ns = hpu_now_ns(), allowed_ns = search->options->optimize_ns;

    if (search->spent_ns >= allowed_ns)
        return hpu_fail_as(err, HPU_FAULT_LIMIT,
                           "other IOps used up the time that --optimize-for allows");

    const uint64_t left_ns = HPU_MIN(allowed_ns - search->spent_ns, HPU_NONE - started_ns);
    const int status =
        put_search(&json, search->options, &call->program, call->params, started_ns + left_ns, err);
    hpu_json_put_uint(&json, "searched_iop", call->iop);
    search->spent_ns += hpu_now_ns() - started_ns;
    return status;
}

/* Each program is searched once. */
static int put_outcome(struct hpu_buf *out, struct hpu_gain_search *search, const struct call *call,
                       struct hpu_error *err)
{
    struct hpu_gain_outcome fresh = {.key = key_of(search->options, call)};

    for (size_t i = 0; i < search->outcome_count; i++) {
        const struct hpu_gain_outcome *known = &search->outcomes[i];

        if (known->key.size == fresh.key.size &&
            memcmp(known->key.data, fresh.key.data, fresh.key.size) == 0) {
            hpu_buf_append(out, known->members.data, known->members.size);
            free_outcome(&fresh);
            return 0;
        }
    }
    if (search_anew(search, call, &fresh.members, err) < 0) {
        free_outcome(&fresh);
        return -1;
    }
    hpu_buf_append(out, fresh.members.data, fresh.members.size);
    HPU_APPEND(search->outcomes, search->outcome_count, search->outcome_capacity, fresh);
    return 0;
}

void hpu_gain_search_fini(struct hpu_gain_search *search)
{
    for (size_t i = 0; i < search->outcome_count; i++)
        free_outcome(&search->outcomes[i]);
    hpu_free(search->outcomes);
}

struct hpu_params hpu_gain_params(const struct hpu_result *explained)
{
    if (explained->table_count == 0)
        return (struct hpu_params){0};

    const struct hpu_value capacity = hpu_table_total(explained->tables, "batch_capacity"),
                           timeout = hpu_table_total(explained->tables, "batch_timeout");
    return (struct hpu_params){.batch_capacity = capacity.kind == HPU_UINT ? capacity.uint : 0,
                               .batch_timeout = timeout.kind == HPU_UINT ? timeout.uint : 0};
}

void hpu_gain_put(struct hpu_buf *out, struct hpu_gain_search *search,
                  const struct hpu_request *subject, const struct hpu_table *iop,
                  const struct hpu_params *params)
{
    struct hpu_json_writer *json = &(struct hpu_json_writer){.out = out};
    struct call call = {.iop = subject->iop,
                        .fingerprint = hpu_table_text(iop, 0, "fingerprint"),
                        .params = params};
    struct hpu_error err;

    hpu_json_open_object(json, NULL);
    hpu_json_put_value(json, "freq_mhz", hpu_real(iop->heading.freq_mhz));
    if (check(iop, &err) < 0 ||
        hpu_traced_program(search->client, subject, hpu_table_count(iop, 0, "instructions"),
                           &call.program, &call.own_order, &err) < 0 ||
        put_outcome(out, search, &call, &err) < 0) {
        hpu_json_put_string(json, "refused", err.message);
        hpu_json_put_bool(json, "only_here", err.fault == HPU_FAULT_LIMIT);
    }
    hpu_json_put_bool(json, "own_order", call.own_order);
    hpu_json_close(json);
    hpu_program_fini(&call.program);
}
