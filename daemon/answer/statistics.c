#include "daemon/answer/statistics.h"

#include <math.h>

size_t hpu_statistics_columns(struct hpu_column *columns, enum hpu_column_type time)
{
    const struct hpu_column statistics[HPU_STATISTICS] = {
        {"count", HPU_TYPE_INTEGER},
        {"min", time},
        {"avg", time},
        {"p50", time},
        {"p90", time},
        {"p99", time},
        {"max", time},
        {"sum", time},
    };

    memcpy(columns, statistics, sizeof statistics);
    return HPU_STATISTICS;
}

size_t hpu_statistics_cells(struct hpu_value *cells, const struct hpu_histogram *histogram)
{
    cells[0] = hpu_uint(histogram->count);
    cells[1] = hpu_uint(hpu_histogram_percentile(histogram, 0));
    cells[2] = hpu_ratio(histogram->sum, histogram->count);
    cells[3] = hpu_uint(hpu_histogram_percentile(histogram, 50));
    cells[4] = hpu_uint(hpu_histogram_percentile(histogram, 90));
    cells[5] = hpu_uint(hpu_histogram_percentile(histogram, 99));
    cells[6] = hpu_uint(hpu_histogram_percentile(histogram, 100));
    cells[7] = hpu_uint(histogram->sum);
    return HPU_STATISTICS;
}

void hpu_statistics_totals(struct hpu_answer *answer, enum hpu_column_type time,
                           const struct hpu_histogram *histogram)
{
    struct hpu_column columns[HPU_STATISTICS];
    struct hpu_value cells[HPU_STATISTICS];

    hpu_statistics_columns(columns, time);
    hpu_statistics_cells(cells, histogram);
    for (size_t i = 0; i < HPU_STATISTICS; i++)
        hpu_answer_total(answer, columns[i].name, columns[i].type, cells[i]);
}

struct hpu_value hpu_distribution(const struct hpu_histogram *histogram, char bars[HPU_BARS])
{
    double width = (double)(histogram->max - histogram->min) + 1, counts[HPU_BARS] = {0}, most = 0;

    if (histogram->count == 0)
        return hpu_null();
    for (uint32_t i = 0; i < histogram->length; i++) {
        uint64_t value = hpu_histogram_value(histogram, histogram->first + i);
        size_t bar = (size_t)((double)(value - histogram->min) / width * HPU_BARS);

        bar = HPU_MIN(bar, HPU_BARS - 1);
        counts[bar] += (double)histogram->buckets[i];
        most = HPU_MAX(most, counts[bar]);
    }
    /* Rounded up, so that a lone outlier shows. */
    for (size_t bar = 0; bar < HPU_BARS; bar++)
        bars[bar] = (char)('0' + (int)ceil(8 * counts[bar] / most));
    return (struct hpu_value){.kind = HPU_TEXT, .text = {bars, HPU_BARS}};
}
