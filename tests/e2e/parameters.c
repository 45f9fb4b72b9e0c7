/* --params and --set, as the mockup takes them. */
#include <string.h>

#include "hpu/model/hardware_text.h"
#include "tests/support/answer.h"

SUITE(parameters);

#define MOCKUP(...) RUN("hputrace-mockup", "--iops=1", "--output", scratch("trace"), __VA_ARGS__)

static const char *saved(const char *name, const char *content)
{
    return write_file(name, content, strlen(content));
}

/* Of one flushed PBS, less the few queries around it. */
static int64_t thousands_of_cycles(const char *first, const char *second)
{
    succeeded(MOCKUP("--program",
                     saved("one.asm", "PBS_F R0 R1 PbsNone\nADD R2 R3 R3\nADD R4 R3 R3\n"), first,
                     second));
    return cell_int(QUERY("--file", scratch("trace"), "iops"), 0, "span") / 1000;
}

Test(parameters, set_wins_over_params_in_either_order)
{
    const char *file = text("--params=%s", saved("board", "\xef\xbb\xbf# Ours\r\n\r\n"
                                                          "Batch-Floor\t= 70000 ; fitted\r\n"
                                                          "scheduler = simulator\r\n"
                                                          "batch_slope=1000"));

    cr_assert_eq(thousands_of_cycles(file, "--seed=0"), 70);
    cr_assert_eq(thousands_of_cycles(file, "--set=batch_slope=90000"), 90);
    cr_assert_eq(thousands_of_cycles("--set=batch_slope=90000", file), 90);
    cr_assert_eq(thousands_of_cycles("--set=freq_mhz=312.5", "--params=v80_published"), 244);
}

static struct hpu_hardware read_text(const char *content)
{
    struct hpu_hardware machine;
    struct hpu_error err;

    cr_assert_eq(hpu_hardware_parse(&machine, hpu_text_of(content), &err), 0, "%s", err.message);
    return machine;
}

/* Release 1.1.0's calibrate wrote query_cycles, and no scheduler. */
Test(parameters, a_file_takes_what_it_leaves_out_from_its_schedulers_v80)
{
    cr_assert_eq(read_text("pool_size = 32").alu_cycles, 2080);
    cr_assert_eq(read_text("pool_size = 32\nscheduler = simulator").alu_cycles, 2050);
    cr_assert_eq(read_text("query_cycles = 12").scheduler, HPU_SCHEDULER_SIMULATOR);
    cr_assert_eq(read_text("query_cycles = 7\nscheduler = board").alu_cycles, 2080);
}

Test(parameters, what_is_printed_reads_back)
{
    for (const struct hpu_hardware *set = hpu_hardware_sets; set->name; set++) {
        struct hpu_hardware written = *set, read = {0};
        struct hpu_buf file = {0};
        struct hpu_error err;

        written.params.freq_mhz += 0.125;
        hpu_hardware_print(&file, &written, NULL);
        cr_assert_eq(hpu_hardware_parse(&read, hpu_text_in(&file), &err), 0, "%s", err.message);
        read.name = set->name;
        cr_assert_arr_eq(&read, &written, sizeof read);
        hpu_buf_fini(&file);
    }
}

Test(parameters, nonsense_is_a_usage_error_with_its_place)
{
    static const char *const files[][2] = {
        {"\nregisters = 1\n", "bad: line 2: registers: 1 is not from 2 to 128"},
        {"batch_floor = 1,000", "bad: line 1: batch_floor: '1,000' is not a whole number"},
        {"pool = 4", "bad: line 1: 'pool' is not one of freq_mhz, scheduler"},
        {"pool_size 4", "bad: line 1: 'pool_size 4' is not of the form key = value"},
        {"pool_size=4\npool_size=5", "bad: line 2: pool_size is already set on line 1"},
        {"batch_floor=0\nbatch_slope=0", "bad: batch_floor and batch_slope cannot both be 0"},
        {"# Nothing\n", "bad: it sets no parameter"},
    };
    static const char *const options[][2] = {
        {"--set=freq_mhz=0", "not a number above 0"},
        {"--set=pool_size", "KEY=VALUE"},
        {"--set=pool_size=8,16", "several values"},
        {"--set=heap_last=9", "does not fit"},
        {"--params=v81", "v80_published"},
        {"--params=absent.params", "absent.params"},
    };

    for (size_t i = 0; i < HPU_COUNT(files) + HPU_COUNT(options); i++) {
        const bool is_file = i < HPU_COUNT(files);
        const char *const *row = is_file ? files[i] : options[i - HPU_COUNT(files)];
        const struct process *run =
            MOCKUP(is_file ? text("--params=%s", saved("bad", row[0])) : row[0]);

        cr_assert_eq(run->status, 2, "%s", row[0]);
        assert_contains(run->err, row[1]);
    }
}

/* The generated programs flush every batch, so their batches are the same at any cost. */
Test(parameters, a_stream_of_very_short_batches_is_analysed_rightly)
{
    static const char *const floors[] = {"310827", "4000", "900"};
    const char *expected = NULL;

    DAEMON(NULL);
    for (size_t i = 0; i < HPU_COUNT(floors); i++) {
        RUN_OK("hputrace-mockup", "--workload=mul", "--iops=2", "--rate=max", "--stream", floors[i],
               "--set=batch_slope=10", "--set=alu_cycles=20", "--set=ld_cycles=20", "--gap=1000",
               text("--set=batch_floor=%s", floors[i]));

        yajl_val batches = QUERY("batches", "--stream", floors[i]);
        expected = expected ? expected : column_text(batches, "size");
        assert_column(batches, "size", expected);
        assert_same(warning_codes(batches), "");
        assert_same(warning_codes(QUERY("explain", "--stream", floors[i])), "");
    }
}

Test(parameters, the_mockup_says_where_queries_would_misread_its_trace)
{
    assert_contains(
        succeeded(MOCKUP(SIMULATOR, "--set=batch_floor=2000", "--set=batch_slope=0"))->err,
        "give queries --threshold");
    assert_contains(succeeded(MOCKUP("--set=batch_floor=100", "--set=batch_slope=0"))->err,
                    "too short");
    assert_contains(succeeded(MOCKUP("--set=alu_cycles=30000"))->err, "for idle");
    assert_same(succeeded(MOCKUP("--params=gaussian_44b_fast"))->err, "");
}
