#include <math.h>

#include "base/clock.h"
#include "bench/bench.h"

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

double hpu_bench_percentile(double *values, size_t count, double percent)
{
    qsort(values, count, sizeof *values, ascending);
    return values[(size_t)ceil((double)count * percent / 100) - 1];
}

double hpu_bench_seconds_since(uint64_t start_ns)
{
    return (double)(hpu_now_ns() - start_ns) / 1e9;
}

void hpu_bench_alternate(const struct hpu_bench *bench, struct hpu_bench_contender *contenders,
                         size_t count)
{
    struct {
        double seconds[HPU_BENCH_REPEAT_LIMIT], cpu_seconds[HPU_BENCH_REPEAT_LIMIT];
        double peak_mib[HPU_BENCH_REPEAT_LIMIT];
    } *runs = hpu_alloc(count, sizeof *runs);

    for (size_t repeat = 0; repeat < bench->repeats; repeat++) {
        for (size_t i = 0; i < count; i++) {
            const struct hpu_bench_cost cost = contenders[i].run(contenders[i].context);

            runs[i].seconds[repeat] = cost.seconds;
            runs[i].cpu_seconds[repeat] = cost.cpu_seconds;
            runs[i].peak_mib[repeat] = cost.peak_mib;
        }
    }
    for (size_t i = 0; i < count; i++)
        contenders[i].median = (struct hpu_bench_cost){
            hpu_bench_percentile(runs[i].seconds, bench->repeats, 50),
            hpu_bench_percentile(runs[i].cpu_seconds, bench->repeats, 50),
            hpu_bench_percentile(runs[i].peak_mib, bench->repeats, 50),
        };
    hpu_free(runs);
}
