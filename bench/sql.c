/* sql on a file of a million instructions, against a release's. Both must print the same. */
#include "bench/bench.h"

#define EVENTS 4000000

struct question {
    const char *program, *statement, *output;
};

static struct hpu_bench_cost ask(const void *context)
{
    const struct question *question = context;

    return hpu_bench_run(HPU_ARGS(question->program, "sql", "--file", "mix.b16", "--format", "csv",
                                  question->statement),
                         question->output);
}

hpu_benchmark hpu_bench_sql;

void hpu_bench_sql(const struct hpu_bench *bench)
{
    static const struct {
        const char *name, *statement;
        double ratio_at_most;
    } cases[] = {
        {"GROUP BY on the instructions",
         "SELECT opcode, count(*), avg(latency) FROM instructions GROUP BY opcode", 1.0 / 2},
        {"count(*) of the events", "SELECT count(*) FROM events", 1.0 / 5},
        {"the instructions of one IOp", "SELECT * FROM instructions WHERE iop = 100", 0},
        {"a join of instructions and IOps",
         "SELECT fingerprint, max(latency) FROM instructions JOIN iops USING (iop) GROUP BY 1", 0},
    };
    const char *release = hpu_bench_release();
    const bool compares = release != NULL;

    hpu_bench_write_mix("mix.b16", "b16", hpu_bench_scaled(bench, EVENTS));
    for (size_t i = 0; i < HPU_COUNT(cases); i++) {
        const struct question questions[] = {
            {.program = "hputrace-query", .statement = cases[i].statement, .output = "ours"},
            {.program = hpu_format("%s/hputrace-query", compares ? release : ""),
             .statement = cases[i].statement,
             .output = "theirs"},
        };
        struct hpu_bench_contender runs[] = {{.run = ask, .context = &questions[0]},
                                             {.run = ask, .context = &questions[1]}};

        hpu_bench_alternate(bench, runs, compares ? 2 : 1);
        if (compares && strcmp(hpu_bench_file_text("ours"), hpu_bench_file_text("theirs")) != 0)
            hpu_bench_fail("the release has another answer to %s", cases[i].statement);
        HPU_BENCH_REPORT(cases[i].name, "ms", runs[0].median.seconds * 1e3,
                         .baseline = runs[1].median.seconds * 1e3,
                         .ratio_at_most = compares ? cases[i].ratio_at_most : 0);
    }
}
