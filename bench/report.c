#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/cli.h"
#include "base/log.h"
#include "bench/bench.h"

#define COLUMNS "  %-38s %9s %-11s %9s %7s  %s"

struct cell {
    char text[40];
};

/* Three significant digits or more, and no exponent. */
static struct cell spell(double value)
{
    struct cell cell;
    int decimals = value > 0 ? 2 - (int)floor(log10(value)) : 0;

    snprintf(cell.text, sizeof cell.text, "%.*f", HPU_MAX(decimals, 0), value);
    return cell;
}

static struct cell judge(const struct hpu_bench_line *line, double ratio)
{
    struct cell cell = {""};
    const char *relation = "<=";
    double bound = line->at_most;
    bool met = line->figure <= bound;

    if (line->ratio_at_least > 0) {
        relation = "ratio >=";
        bound = line->ratio_at_least;
        met = ratio >= bound;
    } else if (line->ratio_at_most > 0) {
        relation = "ratio <=";
        bound = line->ratio_at_most;
        met = ratio <= bound;
    }
    if (bound > 0 && (line->at_most > 0 || line->baseline > 0))
        snprintf(cell.text, sizeof cell.text, "%s %g: %s", relation, bound, met ? "met" : "MISSED");
    return cell;
}

void hpu_bench_report(struct hpu_bench_line line)
{
    const bool compared = line.baseline > 0;
    const double ratio = compared ? line.figure / line.baseline : 0;
    char text[256];

    snprintf(text, sizeof text, COLUMNS, line.name, spell(line.figure).text, line.unit,
             compared ? spell(line.baseline).text : "", compared ? spell(ratio).text : "",
             judge(&line, ratio).text);

    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    printf("%.*s\n", (int)length, text);
}

void hpu_bench_heading(const char *name, const char *about)
{
    printf("\n%s: %s\n" COLUMNS "\n", name, about, "", "figure", "", "baseline", "ratio", "target");
}

void hpu_bench_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fputs("  (", stdout);
    vprintf(format, arguments);
    puts(")");
    va_end(arguments);
}

void hpu_bench_fail(const char *format, ...)
{
    char message[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    hpu_log("%s", message);
    _exit(HPU_EXIT_FAILED);
}
