/* Naming programs by what they compute. */
#include "hpu/compute/recognize.h"

#include <glob.h>
#include <stdio.h>

#include "base/random.h"
#include "clients/common/program_file.h"
#include "clients/mockup/integer.h"
#include "hpu/compute/numbers.h"
#include "hpu/optimize/optimize.h"
#include "tests/support/answer.h"
#include "tests/support/gates.h"
#include "tests/support/named_samples.h"
#include "tests/support/numeric.h"
#include "tests/support/random_program.h"

SUITE(recognize);

static const struct hpu_heap heap = HPU_V80_HEAP;
static struct hpu_recognized found;

static const char *name_of(const struct hpu_program *program)
{
    const bool known = hpu_recognize(program, NULL, &heap, &found);

    cr_assert_eq(known, *found.name != '\0');
    return found.name;
}

static struct gates_request scattered(uint64_t *seed, const char *operation, unsigned bits)
{
    struct gates_request request = {.operation = operation, .bits = bits};
    unsigned firsts[5] = {0};

    scatter(seed, bits / 2, firsts, 5);
    memcpy(request.sources, firsts, sizeof request.sources);
    memcpy(request.destinations, firsts + 3, sizeof request.destinations);
    request.scalar = ((wide)hpu_random(seed) << 64 | hpu_random(seed)) >> (128 - bits) | 1;
    if (strstr(operation, "S_"))
        request.scalar %= bits;
    return request;
}

static void assert_named(const struct gates_request *request, struct hpu_program *program,
                         struct hpu_operand_map *map)
{
    *program = gates_program(request, map);
    cr_assert_str_eq(name_of(program), as_traced(request->operation, request->bits),
                     "%s %u, scalar %ju: '%s'", request->operation, request->bits,
                     (uintmax_t)request->scalar, found.name);
}

static bool is_quadratic(const char *operation)
{
    return strstr(operation, "MUL") || strstr(operation, "DIV") || strstr(operation, "MOD");
}

Test(recognize, every_operation_is_named_patched_in_place_and_templated)
{
    static const unsigned widths[] = {4, 6, 8, 14, 128};
    uint64_t seed = 1;

    for (const char *const *operation = gates_operations; *operation; operation++)
        for (size_t w = 0; w < HPU_COUNT(widths) - (is_quadratic(*operation) ? 1 : 0); w++) {
            struct gates_request request = scattered(&seed, *operation, widths[w]);
            struct hpu_operand_map map;
            struct hpu_program program;

            assert_named(&request, &program, &map);
            cr_assert_eq(found.operands.sources.count, map.sources.count);
            cr_assert_arr_eq(found.operands.destinations.items, map.destinations.items,
                             map.destinations.count * sizeof *map.destinations.items);
            hpu_program_fini(&program);
            if (widths[w] > 16)
                continue;

            request.destinations[0] = request.sources[0];
            assert_named(&request, &program, &map);
            hpu_program_fini(&program);

            request = scattered(&seed, *operation, widths[w]);
            request.scalar_templated = true;
            program = gates_program(&request, &map);
            hpu_operands_restore(&program, &map, HPU_V80_LAST_SLOT);
            assert_same(name_of(&program), text("%s %u", *operation, widths[w]));
            cr_assert(found.templated && !found.scalar_built_in);
            hpu_program_fini(&program);
        }
}

/* a - 1 is a + 255, a * 4 is a shift, and a + 0 a copy. */
Test(recognize, a_scalars_value_does_not_change_the_name)
{
    static const char *const operations[] = {"ADDS",     "SUBS",     "SSUB",   "MULS",
                                             "SHIFTS_L", "SHIFTS_R", "ROTS_L", "ROTS_R",
                                             "OVF_ADDS", "OVF_SUBS", "MODS",   "DIVS"};
    static const unsigned scalars[] = {0, 1, 2, 4, 7, 128, 255};
    uint64_t seed = 2;

    for (size_t i = 0; i < HPU_COUNT(operations); i++)
        for (size_t s = i >= 10; s < HPU_COUNT(scalars) - (strstr(operations[i], "S_") ? 2 : 0);
             s++) {
            struct gates_request request = scattered(&seed, operations[i], 8);
            struct hpu_operand_map map;
            struct hpu_program program;

            request.scalar = scalars[s];
            assert_named(&request, &program, &map);
            cr_assert(found.scalar_built_in);
            hpu_program_fini(&program);
        }
}

Test(recognize, one_operand_may_be_both_sources)
{
    for (const char *const *operation = ARGS("ADD", "MUL"); *operation; operation++) {
        const struct gates_request request = {
            .operation = *operation, .bits = 8, .sources = {5, 5}, .destinations = {20}};
        struct hpu_operand_map map;
        struct hpu_program program;

        assert_named(&request, &program, &map);
        cr_assert(found.source_repeated);
        hpu_program_fini(&program);
    }
}

static void append_operands(struct hpu_operand_list *to, const struct hpu_operand_list *from)
{
    memcpy(to->items + to->count, from->items, from->count * sizeof *from->items);
    to->count += from->count;
}

static struct hpu_program side_by_side(const char *operation, const char *last,
                                       struct hpu_operand_map *all)
{
    struct hpu_program joined = {0};
    unsigned firsts[60] = {0};

    *all = (struct hpu_operand_map){0};
    scatter(&(uint64_t){3}, 8, firsts, 60);
    for (unsigned copy = 0; copy < 12; copy++) {
        const unsigned *own = firsts + 5 * copy;
        struct hpu_operand_map map;
        struct hpu_program part =
            gates_program(&(struct gates_request){.operation = copy < 11 ? operation : last,
                                                  .bits = 16,
                                                  .sources = {own[0], own[1], own[2]},
                                                  .destinations = {own[3], own[4]}},
                          &map);

        for (size_t i = 0; i < part.count; i++)
            hpu_program_append(&joined, part.words[i]);
        append_operands(&all->sources, &map.sources);
        append_operands(&all->destinations, &map.destinations);
        hpu_program_fini(&part);
    }
    return joined;
}

Test(recognize, twelve_copies_are_a_simd_operation)
{
    struct hpu_operand_map map;

    for (const char *const *operation = ARGS("ADD", "ERC_7984"); *operation; operation++) {
        struct hpu_program program = side_by_side(*operation, *operation, &map);

        assert_same(name_of(&program), text("%s_SIMD 16", *operation));
        cr_assert_eq(found.operands.sources.count, map.sources.count);
        hpu_operands_restore(&program, &found.operands, HPU_V80_LAST_SLOT);
        assert_same(name_of(&program), text("%s_SIMD 16", *operation));
        hpu_program_fini(&program);

        program = side_by_side(*operation, "SUB", &map);
        assert_same(name_of(&program), "");
        hpu_program_fini(&program);
    }
}

static struct hpu_program in_issue_order(const struct hpu_program *program)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_workload workload = {0};
    struct hpu_program copy = {0}, issued = {0};
    struct hpu_error err;

    config.iops = 1;
    hpu_program_assign(&copy, program);
    hpu_workload_add(&workload, copy);

    struct hpu_model *model = hpu_model_new(&config, &workload, &err);
    for (struct hpu_model_block block; hpu_model_next(model, &block);)
        for (size_t i = 0; i < block.count; i++)
            if (block.events[i].kind == HPU_ISSUE)
                hpu_program_append(&issued, block.events[i].word);
    hpu_model_free(model);
    hpu_workload_fini(&workload);
    return issued;
}

Test(recognize, upstreams_programs_are_named_at_any_address_before_and_after_optimising)
{
    glob_t files = sample_programs();
    uint64_t seed = 4;

    for (char **path = files.gl_pathv; *path; path++) {
        unsigned bits;
        const char *operation = operation_of_file(*path, &bits);
        struct hpu_program program = templated_sample(*path);
        struct hpu_program optimized = optimized_copy(&program);

        for (int after = 0; after < 2; after++) {
            struct hpu_program *own = after ? &optimized : &program;

            cr_assert_str_eq(name_of(own), text("%s %u", operation, bits), "%s: '%s'", *path,
                             found.name);
            patch(own, &seed, bits / 2, false);

            struct hpu_program issued = in_issue_order(own);
            cr_assert_str_eq(name_of(&issued), as_traced(operation, bits), "%s: '%s'", *path,
                             found.name);
            hpu_program_fini(&issued);
            hpu_program_fini(own);
        }
    }
    globfree(&files);
}

static uint32_t mutated(uint32_t word, uint64_t *seed)
{
    const enum hpu_unit unit = hpu_insn_unit(word);
    const uint32_t value = (uint32_t)hpu_random(seed);

    switch (hpu_random_below(seed, 3)) {
    case 0:
        return hpu_insn_set(word, HPU_FIELD_REG, value % 64);
    case 1:
        return unit <= HPU_UNIT_ST ? word ^ hpu_insn_set(0, HPU_FIELD_SLOT, 1U << value % 3)
                                   : hpu_insn_set(word, HPU_FIELD_A, value % 64);
    default:
        return unit <= HPU_UNIT_ST        ? hpu_insn_set(word, HPU_FIELD_REG, value % 64)
               : unit == HPU_UNIT_PBS     ? hpu_insn_set(word, HPU_FIELD_LUT, value % 76)
               : hpu_insn_is_scalar(word) ? hpu_insn_set(word, HPU_FIELD_VALUE, value % 16)
                                          : hpu_insn_set(word, HPU_FIELD_B, value % 64);
    }
}

/* On uniform inputs, of which a divisor is not 0, and a boolean is 0 or 1. */
static bool changes_one_result_in_ten(const struct hpu_program *programs, uint64_t *seed)
{
    struct hpu_executor runs[2];
    struct hpu_error err;
    size_t fault, changed = 0;

    if (hpu_executor_init(&runs[1], &programs[1], NULL, &heap, &fault, &err) < 0)
        return false;
    cr_assert_eq(hpu_executor_init(&runs[0], &programs[0], NULL, &heap, &fault, &err), 0);
    for (int round = 0; round < 4; round++) {
        const uint64_t salt = hpu_random(seed);

        for (struct hpu_executor *run = runs; run < runs + 2; run++) {
            for (size_t i = 0; i < run->inputs.count; i++) {
                struct hpu_port *port = &run->inputs.items[i];
                const bool alone =
                    port->address % 256 == 0 && !hpu_ports_find(&runs->inputs, port->address + 1);

                for (unsigned t = 0; t < HPU_TRIALS; t++)
                    port->digit.in_trial[t] =
                        (uint8_t)hpu_mix64(salt + port->address * 64 + t) & (alone ? 1 : 3);
            }
            hpu_executor_run(run);
        }
        for (unsigned t = 0; t < HPU_TRIALS; t++) {
            bool differs = false;

            for (size_t i = 0; i < runs->outputs.count; i++) {
                const struct hpu_port *port = &runs->outputs.items[i];
                const struct hpu_port *other = hpu_ports_find(&runs[1].outputs, port->address);

                differs |= !other || other->digit.in_trial[t] != port->digit.in_trial[t];
            }
            changed += differs;
        }
    }
    hpu_executor_fini(&runs[0]);
    hpu_executor_fini(&runs[1]);
    return changed * 10 >= 4 * HPU_TRIALS;
}

/* Output k of n is the entry 16k/n further, negated past the table's end. */
Test(recognize, both_look_ups_give_each_entry_of_each_table)
{
    for (unsigned lut = 0; lut < 256; lut++) {
        const unsigned outputs = hpu_lut_outputs(lut);

        /* The source is each of the outputs in turn, and then none of them. */
        for (unsigned source = 0; outputs > 0 && source <= outputs; source++) {
            const uint8_t *table = hpu_lut_values(NULL, lut);
            struct hpu_program program = {0};
            struct hpu_executor run;
            struct hpu_error err;
            size_t fault, wrong = 0;

            hpu_program_append(&program, hpu_word_memory(HPU_OP_LD, source, 100));
            hpu_program_append(&program, hpu_word_pbs(0, source, lut));
            for (unsigned k = 0; k < outputs; k++)
                hpu_program_append(&program, hpu_word_memory(HPU_OP_ST, k, k));
            cr_assert_eq(hpu_executor_init(&run, &program, NULL, &heap, &fault, &err), 0);
            for (unsigned t = 0; t < HPU_TRIALS; t++)
                run.inputs.items->digit.in_trial[t] = (uint8_t)(t * 37);
            for (int plain = 0; plain < 2; plain++) {
                run.plain = plain;
                hpu_executor_run(&run);
                for (unsigned i = 0; i < outputs * HPU_TRIALS; i++) {
                    const unsigned k = i / HPU_TRIALS, t = i % HPU_TRIALS;
                    const unsigned at = (t * 37 + 16 * k / outputs) % 32;

                    wrong += run.outputs.items[k].digit.in_trial[t] !=
                             (at < 16 ? table[at] : 32 - table[at - 16]) % 32;
                }
            }
            cr_assert_eq(wrong, 0, "table %u, source R%u", lut, source);
            hpu_executor_fini(&run);
            hpu_program_fini(&program);
        }
    }
}

Test(recognize, any_wrong_digit_of_a_counted_trial_is_seen)
{
    struct hpu_port ports[HPU_NUMBER_DIGITS];
    hpu_number numbers[HPU_TRIALS];
    struct hpu_digit counted;
    uint64_t seed = 1;

    memset(&counted, 1, sizeof counted);
    for (unsigned digits = 1; digits <= HPU_NUMBER_DIGITS; digits++) {
        size_t wrong = 0;

        for (unsigned t = 0; t < HPU_TRIALS; t++)
            numbers[t] = hpu_number_draw(&seed, 0, 2 * digits, 0);
        hpu_numbers_put(ports, digits, numbers);
        for (unsigned t = 0; t < HPU_TRIALS; t++) {
            for (unsigned i = 0; i < digits; i++)
                wrong += ports[i].digit.in_trial[t] != (numbers[t] >> 2 * i & 3);

            uint8_t *digit = &ports[t % digits].digit.in_trial[t];
            *digit ^= (uint8_t)(1 << t % 5);
            wrong += hpu_numbers_match(ports, digits, numbers, &counted);
            counted.in_trial[t] = 0;
            wrong += !hpu_numbers_match(ports, digits, numbers, &counted);
            counted.in_trial[t] = 1;
            *digit ^= (uint8_t)(1 << t % 5);
        }
        cr_assert_eq(wrong, 0, "%u digits", digits);
    }
}

/* MULS is left out: with a digit of its scalar changed, it is still MULS. */
Test(recognize, no_mutant_keeps_its_name)
{
    glob_t files = sample_programs();
    uint64_t seed = 5;
    size_t mutants = 0;

    for (char **path = files.gl_pathv; *path; path++) {
        struct hpu_program programs[2] = {templated_sample(*path)};
        const char *name = text("%s", name_of(&programs[0]));

        for (int left = strstr(*path, "muls") || programs->count > 3000 ? 0 : 17;
             left > 0 && programs->count > 0;) {
            const uint64_t at = hpu_random_below(&seed, programs->count);

            hpu_program_assign(&programs[1], &programs[0]);
            programs[1].words[at] = mutated(programs->words[at], &seed);
            if (!changes_one_result_in_ten(programs, &seed))
                continue;
            cr_assert_str_neq(name_of(&programs[1]), name, "%s, instruction %ju", *path,
                              (uintmax_t)at);
            mutants++;
            left--;
        }
        hpu_program_fini(&programs[0]);
        hpu_program_fini(&programs[1]);
    }
    globfree(&files);
    cr_assert_geq(mutants, 1000);
}

/* Uniform inputs would never show it. */
Test(recognize, a_comparison_that_ignores_any_one_bit_gets_no_name)
{
    for (const char *const *operation = ARGS("CMP_EQ", "CMP_GT"); *operation; operation++) {
        const struct gates_request request = {
            .operation = *operation, .bits = 128, .sources = {0, 64}, .destinations = {200}};
        struct hpu_operand_map map;
        struct hpu_program program = gates_program(&request, &map);
        size_t splits = 0;

        for (uint32_t *word = program.words; word < program.words + program.count; word++) {
            const uint32_t right = *word;

            if (hpu_insn_unit(right) != HPU_UNIT_PBS || hpu_insn_lut(right) != 71)
                continue;
            *word = hpu_insn_set(right, HPU_FIELD_LUT, 72); /* The low bit of 2 becomes 1. */
            assert_same(name_of(&program), "");
            *word = right;
            splits++;
        }
        cr_assert_eq(splits, 128);
        hpu_program_fini(&program);
    }
}

Test(recognize, no_random_program_gets_a_name)
{
    const struct hpu_model_config model = hpu_model_defaults();
    uint64_t seed = 6;

    for (size_t i = 0; i < 2000; i++) {
        struct hpu_program program =
            i % 2 ? hpu_program_random(&seed, 20 + i / 4)
                  : numeric_random_program(&seed, &model.machine, 20 + i / 4);

        cr_assert_str_empty(name_of(&program), "%zu: %s", i, found.name);
        hpu_program_fini(&program);
    }
    assert_same(name_of(&(struct hpu_program){0}), "");
}

Test(recognize, the_mockups_workloads_compute_what_they_are_called)
{
    static const char *const names[] = {"ADD", "CMP_GT/LT", "MUL", "DIV"};
    static const unsigned widths[] = {2, 4, 6, 8, 10, 12, 16, 22, 32, 64, 128};

    for (enum hpu_integer_op op = 0; op < HPU_COUNT(names); op++)
        for (size_t w = 0; w < HPU_COUNT(widths); w++) {
            struct hpu_program program = hpu_integer_program(op, widths[w]);

            assert_same(name_of(&program), text("%s %u", names[op], widths[w]));
            hpu_program_fini(&program);
        }
}

Test(recognize, the_tables_have_upstreams_values)
{
    const char *line = strchr(read_file(sample("../formats/pbs-luts.tsv"), NULL), '\n');
    size_t tables = 0;

    for (char *rest; line[1]; line = rest, tables++) {
        const uint8_t *values = hpu_lut_values(NULL, (unsigned)strtoul(line, &rest, 10));

        for (int column = 0; column < 5; column++)
            rest = strchr(rest, '\t') + 1;
        for (size_t i = 0; i < HPU_LUT_ENTRIES; i++)
            cr_assert_eq(values[i], strtoul(rest, &rest, 10));
    }
    cr_assert_eq(tables, 79);
}
