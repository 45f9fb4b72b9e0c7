#include "tests/support/named_samples.h"

#include <ctype.h>

#include "base/random.h"
#include "clients/common/program_file.h"
#include "hpu/compute/recognize.h"
#include "hpu/optimize/optimize.h"
#include "tests/support/harness.h"

const char *as_traced(const char *operation, unsigned bits)
{
    const bool ordered = strncmp(operation, "CMP_", 4) == 0 && operation[5] == 'T';

    return text("%s %u", !ordered ? operation : operation[6] ? "CMP_GTE/LTE" : "CMP_GT/LT", bits);
}

void scatter(uint64_t *seed, unsigned digits, unsigned *firsts, unsigned count)
{
    unsigned next = (unsigned)hpu_random_below(seed, 4000);

    for (unsigned i = 0; i < count; i++) {
        const uint64_t other = hpu_random_below(seed, i + 1);

        firsts[i] = firsts[other];
        firsts[other] = next;
        next += digits + (hpu_random(seed) % 2 ? 0 : (unsigned)hpu_random_below(seed, 100));
    }
}

struct hpu_program loaded(const char *path)
{
    struct hpu_program_text listing = {0};
    struct hpu_program program = {0};
    struct hpu_error err;

    cr_assert_eq(hpu_program_file_load(&listing, path, HPU_HEX_AUTO, &err), 0, "%s", err.message);
    hpu_program_assign(&program, &listing.program);
    hpu_program_text_fini(&listing);
    return program;
}

/* "cmp-gt-w64.hex" is CMP_GT of 64 bits. */
const char *operation_of_file(const char *path, unsigned *bits)
{
    char *name = keep(strdup(strrchr(path, '/') + 1), free), *width = strstr(name, "-w");

    *bits = (unsigned)strtoul(width + 2, NULL, 10);
    *width = '\0';
    for (char *c = name; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper(*c));
    return strcmp(name, "ERC") == 0 ? "ERC_7984" : name;
}

glob_t sample_programs(void)
{
    glob_t files;

    cr_assert_eq(glob(text("%s/*.hex", sample("firmware")), 0, NULL, &files), 0);
    cr_assert_eq(glob(text("%s/*.zst", sample("zhc")), GLOB_APPEND, NULL, &files), 0);
    cr_assert_eq(files.gl_pathc, 13 + 53);
    return files;
}

/* The firmware's files have addresses, and their operands lie in order. */
struct hpu_program templated_sample(const char *path)
{
    struct hpu_program program = loaded(path);

    if (strstr(path, ".hex")) {
        struct hpu_recognized found;

        cr_assert(hpu_recognize(&program, NULL, &(struct hpu_heap)HPU_V80_HEAP, &found), "%s",
                  path);
        hpu_operands_restore(&program, &found.operands, HPU_V80_LAST_SLOT);
    }
    return program;
}

void patch(struct hpu_program *program, uint64_t *seed, unsigned digits, bool in_place)
{
    unsigned firsts[6] = {0};

    scatter(seed, digits, firsts, 6);
    firsts[3] = in_place ? firsts[0] : firsts[3];
    for (uint32_t *word = program->words; word < program->words + program->count; word++) {
        const uint32_t mode = hpu_insn_get(*word, HPU_FIELD_MODE);
        uint32_t slot = hpu_insn_get(*word, HPU_FIELD_SLOT);

        if (hpu_insn_unit(*word) > HPU_UNIT_ST || mode == HPU_MEMORY_ABSOLUTE)
            continue;
        slot = mode == HPU_MEMORY_HEAP
                   ? HPU_V80_LAST_SLOT - slot
                   : firsts[slot / 256 + (mode == HPU_MEMORY_DESTINATION ? 3 : 0)] + slot % 256;
        *word = hpu_insn_set(hpu_insn_set(*word, HPU_FIELD_MODE, 0), HPU_FIELD_SLOT, slot);
    }
}

struct hpu_program optimized_copy(const struct hpu_program *program)
{
    const struct hpu_optimize_options options = {
        .model = (struct hpu_model_config[]){hpu_model_defaults()}};
    struct hpu_optimized optimized;
    struct hpu_error err;

    cr_assert_eq(hpu_optimize(program, &options, &optimized, &err), 0, "%s", err.message);
    return optimized.program;
}

const char *saved_as_hex(const char *name, const struct hpu_program *program)
{
    struct hpu_buf hex = {0};

    hpu_program_text_put_hex(&hex, program->words, program->count);

    const char *path = write_file(name, hex.data, hex.size);
    hpu_buf_fini(&hex);
    return path;
}
