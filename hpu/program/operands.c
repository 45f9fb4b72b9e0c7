#include "hpu/program/operands.h"

#include <ctype.h>

#define HEAP_SLOTS 16384

/* "I8@0x10", or "I8[2]@0x10" for two that lie side by side. */
static int parse_operand(char *text, struct hpu_operand_list *list, struct hpu_error *err)
{
    char *at = strchr(text, '@'), *bracket = strchr(text, '[');
    uint64_t bits, first, length = 1;

    if (toupper((unsigned char)*text) != 'I' || !at || (bracket && (bracket > at || at[-1] != ']')))
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' is not an operand such as I16@0x139", text);
    *at = '\0';
    if (bracket)
        *bracket = at[-1] = '\0';
    if (hpu_parse_positive(text + 1, &bits, err) < 0 || hpu_parse_count(at + 1, &first, err) < 0 ||
        (bracket && hpu_parse_positive(bracket + 1, &length, err) < 0))
        return hpu_error_wrap(err, "%s@%s", text, at + 1);
    if (bits > (uint64_t)HPU_DIGIT_BITS * HPU_TEMPLATE_DIGITS)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "%s is wider than %d bits", text,
                           HPU_DIGIT_BITS * HPU_TEMPLATE_DIGITS);

    const uint32_t digits = (uint32_t)(bits + HPU_DIGIT_BITS - 1) / HPU_DIGIT_BITS;
    for (; length > 0; length--, first += digits) {
        if (first > hpu_field_max(HPU_FIELD_SLOT) + 1 - digits)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "%s@%s ends beyond slot %u", text, at + 1,
                               hpu_field_max(HPU_FIELD_SLOT));
        if (list->count == HPU_MOST_OPERANDS)
            return hpu_fail_as(err, HPU_FAULT_USAGE, "more than %d operands", HPU_MOST_OPERANDS);
        list->items[list->count].first = (uint32_t)first;
        list->items[list->count++].digits = digits;
    }
    return 0;
}

/* From tfhe-rs 1.7, braces after an operand say which board has it and which IOp wrote it. */
static void blank_braces(char *text)
{
    for (char *end; (text = strchr(text, '{')) && (end = strchr(text, '}'));)
        memset(text, ' ', (size_t)(end + 1 - text));
}

static int parse_request(char *rest, struct hpu_operand_map *map, struct hpu_error *err)
{
    size_t groups = 0;

    while (strsep(&rest, "<") && rest) {
        char *group = strsep(&rest, ">"), *after;

        if (!strchr(group, '@'))
            continue;

        struct hpu_operand_list *list = groups++ == 0 ? &map->destinations : &map->sources;
        for (char *word = strtok_r(group, ", \t", &after); word;
             word = strtok_r(NULL, ", \t", &after))
            if (parse_operand(word, list, err) < 0)
                return -1;
    }
    if (groups != 2)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "give the destinations and then the sources, each with its width and "
                           "first slot, as in '<I8@0x8> <I8@0x0 I8@0x4>'");
    return 0;
}

int hpu_parse_operands(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_operand_map *map = target;
    char *copy = hpu_strdup(text);

    map->destinations.count = map->sources.count = 0;
    blank_braces(copy);

    const int status = parse_request(copy, map, err);
    hpu_free(copy);
    return status;
}

/* Returns how many operands hold the slot, and sets `*template` by the first. */
static unsigned find(const struct hpu_operand_list *list, uint32_t slot, bool *used,
                     uint32_t *template)
{
    unsigned found = 0;

    for (uint32_t i = 0; i < list->count; i++) {
        const uint32_t digit = slot - list->items[i].first;

        if (digit >= list->items[i].digits)
            continue;
        used[i] = true;
        if (found++ == 0)
            *template = hpu_template(i, digit);
    }
    return found;
}

static uint32_t readdress(uint32_t word, enum hpu_memory_mode mode, uint32_t slot)
{
    return hpu_insn_set(hpu_insn_set(word, HPU_FIELD_MODE, mode), HPU_FIELD_SLOT, slot);
}

/* A slot that is both source and destination is the source until it has been stored to. And a slot
 * that is loaded before any store is no scratch, but an operand that the map lacks. */
struct hpu_restored hpu_operands_restore(struct hpu_program *program,
                                         const struct hpu_operand_map *map, uint32_t last_slot)
{
    enum { UNSEEN, GIVEN, SCRATCH };
    struct {
        uint8_t role;
        bool stored;
    } *slots = hpu_alloc((size_t)hpu_field_max(HPU_FIELD_SLOT) + 1, sizeof *slots);
    bool sources_used[HPU_MOST_OPERANDS] = {0}, destinations_used[HPU_MOST_OPERANDS] = {0};
    struct hpu_restored restored = {0};

    for (size_t i = 0; i < program->count; i++) {
        uint32_t *word = &program->words[i], source = 0, destination = 0;

        if (!hpu_insn_is_absolute(*word))
            continue;

        const uint32_t slot = hpu_insn_get(*word, HPU_FIELD_SLOT);
        const unsigned sources = find(&map->sources, slot, sources_used, &source);
        const unsigned destinations =
            find(&map->destinations, slot, destinations_used, &destination);

        slots[slot].stored |= hpu_insn_unit(*word) == HPU_UNIT_ST;
        if (slots[slot].role == UNSEEN)
            slots[slot].role = slots[slot].stored ? SCRATCH : GIVEN;
        restored.shared += sources + destinations > 1;
        if (destinations && (slots[slot].stored || !sources))
            *word = readdress(*word, HPU_MEMORY_DESTINATION, destination);
        else if (sources)
            *word = readdress(*word, HPU_MEMORY_SOURCE, source);
        else if (slots[slot].role == SCRATCH && last_slot - slot < HEAP_SLOTS)
            *word = readdress(*word, HPU_MEMORY_HEAP, last_slot - slot);
    }
    for (size_t i = 0; i < map->sources.count; i++)
        restored.unused += !sources_used[i];
    for (size_t i = 0; i < map->destinations.count; i++)
        restored.unused += !destinations_used[i];
    hpu_free(slots);
    return restored;
}
