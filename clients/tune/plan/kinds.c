#include "clients/tune/plan/kinds.h"

#include "base/sort.h"
#include "clients/tune/search.h"
#include "hpu/program/join.h"

#define MOST_OPTIMIZED_KINDS 64

/* Without a known operation, each run of adjacent slots is taken for one operand. */
static bool guess_operands(const struct hpu_plan_list *places, struct hpu_operand_list *operands)
{
    operands->count = 0;
    for (size_t i = 0; i < places->count; i++) {
        const uint32_t place = (uint32_t)places->items[i];

        if (hpu_place_mode(place) != HPU_MEMORY_ABSOLUTE)
            continue;
        if (operands->count == 0 || place != places->items[i - 1] + 1 ||
            operands->items[operands->count - 1].digits == HPU_TEMPLATE_DIGITS) {
            if (operands->count == HPU_MOST_OPERANDS)
                return false;
            operands->items[operands->count].first = hpu_place_slot(place);
            operands->items[operands->count++].digits = 0;
        }
        operands->items[operands->count - 1].digits++;
    }
    return true;
}

static void pass_over(void *context, size_t index, const char *why)
{
    (void)context;
    (void)index;
    (void)why;
}

/* Returns false for a program that `optimize` would refuse, or would leave nothing of. */
static bool make_template(const struct hpu_tune *tune, struct hpu_plan_kind *kind)
{
    const struct hpu_plan_call *call = kind->example;
    const struct hpu_limits limits = hpu_hardware_limits(&tune->model.machine);
    struct hpu_recognized known;

    if (call->outputs.count == 0 || hpu_limits_check(&call->program, &limits, pass_over, NULL) > 0)
        return false;
    if (hpu_recognize(&call->program, NULL, &tune->model.machine.heap, &known))
        memcpy(kind->name, known.name, sizeof kind->name);
    else if (!guess_operands(&call->inputs, &known.operands.sources) ||
             !guess_operands(&call->outputs, &known.operands.destinations))
        return false;
    hpu_program_assign(&kind->template, &call->program);
    hpu_operands_restore(&kind->template, &known.operands, (uint32_t)tune->last_slot);
    return true;
}

/* Returns false if a board would not take so many operands. */
static bool join(const struct hpu_tune *tune, const struct hpu_plan_kind *kind, size_t copies,
                 struct hpu_program *whole)
{
    struct hpu_program *parts = hpu_alloc(copies, sizeof *parts);
    const struct hpu_join_request request = {
        .parts = parts, .part_count = copies, .limits = hpu_hardware_limits(&tune->model.machine)};
    struct hpu_joined joined;
    struct hpu_error unused;

    for (size_t i = 0; i < copies; i++)
        parts[i] = kind->template;

    const bool fits = hpu_join(&request, &joined, &unused) == 0;
    if (fits)
        hpu_joined_append_to(&joined, whole);
    hpu_joined_fini(&joined);
    hpu_free(parts);
    return fits;
}

static struct hpu_plan_list *list_of(struct hpu_plan_version *version, uint32_t place)
{
    return hpu_place_mode(place) == HPU_MEMORY_SOURCE ? &version->sources : &version->destinations;
}

static bool add_version(const struct hpu_tune *tune, struct hpu_plan_kind *kind, size_t copies)
{
    struct hpu_tune_input whole = {.name = kind->name};
    const struct hpu_program *program = &whole.listing.program;
    struct hpu_optimized result;
    struct hpu_error unused;
    const bool made = join(tune, kind, copies, &whole.listing.program) &&
                      hpu_tune_search(tune, &whole, &tune->model, 0, 1, &result, &unused) == 0;

    if (made) {
        struct hpu_plan_version version = {
            .copies = copies, .program = result.program, .changed = result.changed};

        for (size_t i = 0; i < program->count; i++) {
            const uint32_t place = hpu_heap_place(&tune->model.machine.heap, program->words[i]);

            if (hpu_insn_unit(program->words[i]) <= HPU_UNIT_ST && hpu_place_is_operand(place))
                hpu_plan_list_add(list_of(&version, place), place);
        }
        hpu_plan_list_settle(&version.sources);
        hpu_plan_list_settle(&version.destinations);
        HPU_APPEND(kind->versions, kind->version_count, kind->version_capacity, version);
    }
    hpu_program_fini(&whole.listing.program);
    return made;
}

const struct hpu_plan_version *hpu_plan_kind_version(const struct hpu_plan_kind *kind,
                                                     size_t copies)
{
    const struct hpu_plan_version *best = NULL;

    for (size_t i = 0; i < kind->version_count; i++)
        if (kind->versions[i].copies <= copies &&
            (!best || kind->versions[i].copies > best->copies))
            best = &kind->versions[i];
    return best;
}

void hpu_plan_kind_join(const struct hpu_tune *tune, struct hpu_plan_kind *kind, size_t copies)
{
    for (copies = HPU_MIN(copies, kind->most_copies); copies > 0; kind->most_copies = --copies) {
        const struct hpu_plan_version *made = hpu_plan_kind_version(kind, copies);

        if ((made && made->copies == copies) || add_version(tune, kind, copies))
            return;
    }
}

/* The n-th template of a part stands for the n-th of its call's slots. Operands that lie in another
 * order are thus exchanged, which changes only which loads wait for the IOp before. */
static uint32_t fill_place(const struct hpu_plan_version *version,
                           const struct hpu_plan_call *const *calls, uint64_t place)
{
    const bool source = hpu_place_mode((uint32_t)place) == HPU_MEMORY_SOURCE;
    const struct hpu_plan_list *templates = source ? &version->sources : &version->destinations;
    const uint64_t *found =
        bsearch(&place, templates->items, templates->count, sizeof place, hpu_compare_numbers);
    const size_t rank = (size_t)(found - templates->items);
    const size_t each = templates->count / version->copies;
    const struct hpu_plan_list *slots =
        source ? &calls[rank / each]->inputs : &calls[rank / each]->outputs;

    return (uint32_t)(slots->count ? slots->items[rank % each % slots->count] : place);
}

void hpu_plan_version_fill(const struct hpu_plan_version *version, const struct hpu_heap *heap,
                           const struct hpu_plan_call *const *calls, struct hpu_program *filled)
{
    hpu_program_assign(filled, &version->program);
    for (uint32_t *word = filled->words; word < filled->words + filled->count; word++) {
        const uint32_t place = hpu_heap_place(heap, *word);

        if (hpu_insn_unit(*word) <= HPU_UNIT_ST && hpu_place_is_operand(place))
            *word = hpu_insn_set(*word, HPU_FIELD_ADDRESS,
                                 fill_place(version, calls, place) - HPU_REGISTERS);
    }
}

static int longest_first(const void *left, const void *right)
{
    const struct hpu_plan_kind *a = left, *b = right;

    return a->own != b->own ? HPU_ORDER(b->own, a->own) : HPU_ORDER(a->example, b->example);
}

/* Adds the kind if it is new. */
static size_t kind_of(struct hpu_plan_kinds *kinds, const struct hpu_plan_call *call)
{
    for (size_t i = 0; i < kinds->count; i++)
        if (kinds->items[i].example->key == call->key)
            return i;

    const struct hpu_plan_kind kind = {.example = call};
    HPU_APPEND(kinds->items, kinds->count, kinds->capacity, kind);
    return kinds->count - 1;
}

void hpu_plan_kinds_find(struct hpu_tune *tune, const struct hpu_plan_sample *sample,
                         struct hpu_plan_kinds *kinds)
{
    uint64_t left = 0, left_own = 0;

    *kinds = (struct hpu_plan_kinds){.of_call = hpu_alloc(sample->count, sizeof *kinds->of_call)};
    for (size_t i = 0; i < sample->count; i++) {
        const size_t kind = kind_of(kinds, &sample->calls[i]);

        kinds->items[kind].own += sample->calls[i].own;
    }
    hpu_sort(kinds->items, kinds->count, sizeof *kinds->items, longest_first);
    for (size_t i = 0; i < sample->count; i++)
        kinds->of_call[i] = kind_of(kinds, &sample->calls[i]);

    for (size_t i = 0; i < kinds->count; i++) {
        struct hpu_plan_kind *kind = &kinds->items[i];

        if (i < MOST_OPTIMIZED_KINDS && make_template(tune, kind))
            kind->most_copies = HPU_OPTIMIZE_LIMIT / kind->template.count;
        hpu_plan_kind_join(tune, kind, 1);
        left += kind->version_count == 0;
        left_own += kind->version_count == 0 ? kind->own : 0;
    }
    if (left)
        hpu_tune_warn(tune, "kinds-left", left,
                      "kinds of IOp with %.1f%% of the busy time are neither optimised nor joined: "
                      "the optimiser cannot take them, or they are not among the %d longest",
                      100 * (double)left_own / (double)HPU_MAX(sample->sampled_busy, 1),
                      MOST_OPTIMIZED_KINDS);
}

void hpu_plan_kinds_fini(struct hpu_plan_kinds *kinds)
{
    for (size_t i = 0; i < kinds->count; i++) {
        struct hpu_plan_kind *kind = &kinds->items[i];

        for (size_t j = 0; j < kind->version_count; j++) {
            hpu_program_fini(&kind->versions[j].program);
            hpu_free(kind->versions[j].sources.items);
            hpu_free(kind->versions[j].destinations.items);
        }
        hpu_free(kind->versions);
        hpu_program_fini(&kind->template);
    }
    hpu_free(kinds->items);
    hpu_free(kinds->of_call);
}
