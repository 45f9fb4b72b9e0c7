/* The model and the writer of dialect M against the traces of upstream's simulator. */
#include <ctype.h>
#include <glob.h>
#include <zstd.h>

#include "clients/common/program_file.h"
#include "clients/mockup/encode.h"
#include "clients/mockup/workload.h"
#include "hpu/model/model.h"
#include "tests/support/answer.h"

SUITE(mockup_reference);

static const struct run {
    const char *folder, *trace, *programs[2], *params;
    bool opportunistic;
    uint64_t first_cycle;
} runs[] = {
    {"v80-tuniform", "BW_AND", {"d0"}, "tuniform_64b_pfail128_psi64", false, 2400000000},
    {"v80-tuniform", "ADD", {"e0"}, "tuniform_64b_pfail128_psi64", false, 2800000000},
    {"v80-tuniform", "CMP_GT", {"c0"}, "tuniform_64b_pfail128_psi64", false, 3200000000},
    {"v80-tuniform", "MUL", {"e4"}, "tuniform_64b_pfail128_psi64", false, 3600000000},
    {"v80-tuniform", "ERC_7984", {"80"}, "tuniform_64b_pfail128_psi64", false, 4000000000},
    {"v80-tuniform", "DIV", {"e5"}, "tuniform_64b_pfail128_psi64", false, 4400000000},
    {"v80-queued", "IF_THEN_ELSE", {"cb", "e2"}, "tuniform_64b_pfail128_psi64", false, 0},
    {"demo-timeouts", "CMP_GTE", {"c1"}, "gaussian_64b_pfail64_psi64", true, 0},
    {"default-fast", "SUBS", {"a1"}, "gaussian_64b_fast", true, 0},
};

static const char *read_reference(const struct run *run)
{
    const size_t room = 8 * HPU_MIB;
    glob_t found;
    size_t size;

    cr_assert_eq(
        glob(text("%s/%s/mockup_rpt/%-8s.json*", sample("mockup"), run->folder, run->trace), 0,
             NULL, &found),
        0);

    const char *content = read_file(found.gl_pathv[0], &size);
    globfree(&found);
    if (content[0] == '[')
        return content;

    char *plain = keep(hpu_alloc(room, 1), free);
    size = ZSTD_decompress(plain, room - 1, content, size);
    cr_assert(!ZSTD_isError(size));
    plain[size] = '\0';
    return plain;
}

static const char *simulate(const struct run *run)
{
    struct hpu_model_config config = hpu_model_defaults();
    struct hpu_encoder encoder = hpu_encoder_for(HPU_ENCODE_M);
    struct hpu_workload workload = {0};
    struct hpu_buf json = {0};
    struct hpu_error err;
    size_t count;

    for (size_t i = 0; i < 2 && run->programs[i]; i++) {
        struct hpu_program_text loaded = {0};
        const char *path = text("%s/%s/mockup_out/dop/dop_patched_%s.hex", sample("programs"),
                                run->folder, run->programs[i]);

        cr_assert_eq(hpu_program_file_load(&loaded, path, HPU_HEX_AUTO, &err), 0, "%s",
                     err.message);
        hpu_workload_add(&workload, loaded.program);
        free(loaded.lines);
    }
    cr_assert_eq(hpu_parse_hardware(run->params, &config.machine, &err), 0);
    config.opportunistic = run->opportunistic;
    config.first_cycle = run->first_cycle;
    config.iops = workload.count;
    config.queued = workload.count > 1;
    config.ground_truth = true;

    struct hpu_event *events = keep(hpu_model_run(&config, &workload, &count, &err), free);
    hpu_workload_fini(&workload);
    hpu_encode(&encoder, events, count, &json);
    hpu_encode_end(&encoder, &json);
    hpu_buf_text(&json);
    return keep(json.data, free);
}

/* We write no lock counts, and upstream's sync_id runs on from IOps that are not in the trace. */
static void drop_uncompared_numbers(char *element)
{
    char *from = strstr(element, "\"sync_id\""), *to = from;

    for (; from && *from; from++)
        if (!isdigit(*from))
            *to++ = *from;
    if (to)
        *to = '\0';
}

static int compare_elements(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorted, since upstream leaves the order of batches that start in one cycle to its event queue. */
static char **split_elements(const char *json, size_t *count)
{
    char **elements = keep(hpu_alloc(strlen(json) / 32, sizeof *elements), free);
    char *next = keep(hpu_strdup(json), free);

    *strrchr(next, ']') = '\0';
    for (*count = 0; next; ++*count) {
        elements[*count] = next + 1;
        next = strstr(next + 1, ",{\"timestamp\"");
        if (next)
            *next = '\0';
        drop_uncompared_numbers(elements[*count]);
    }
    qsort(elements, *count, sizeof *elements, compare_elements);
    return elements;
}

Test(mockup_reference, gives_upstreams_events_at_upstreams_cycles_in_upstreams_words)
{
    for (const struct run *run = runs; run < runs + HPU_COUNT(runs); run++) {
        size_t expected_count, count;
        char **expected = split_elements(read_reference(run), &expected_count);
        char **actual = split_elements(simulate(run), &count);

        cr_assert(count == expected_count && count > 100, "%s", run->trace);
        for (size_t i = 0; i < count; i++)
            if (strcmp(actual[i], expected[i]) != 0)
                assert_same(actual[i], expected[i]);
    }
}
