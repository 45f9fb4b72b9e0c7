#include "base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <strings.h>

#include "base/buf.h"

#define refuse(err, ...) hpu_fail_as(err, HPU_FAULT_USAGE, __VA_ARGS__)

struct suffix {
    const char *name;
    double factor;
};

int hpu_parse_choice(const char *text, const char *const *names, struct hpu_error *err)
{
    struct hpu_buf list = {0};

    for (int i = 0; names[i]; i++)
        if (strcasecmp(text, names[i]) == 0)
            return i;
    for (int i = 0; names[i]; i++)
        hpu_buf_printf(&list, "%s%s", i ? ", " : "", names[i]);
    hpu_error_set(err, HPU_FAULT_USAGE, "'%s' is not one of %s", text, hpu_buf_text(&list));
    hpu_buf_fini(&list);
    return -1;
}

int hpu_parse_flag(const char *text, void *target, struct hpu_error *err)
{
    static const char *const names[] = {"yes", "no", "true", "false", "on", "off", "1", "0", NULL};
    int index = text ? hpu_parse_choice(text, names, err) : 0;

    if (index < 0)
        return -1;
    *(bool *)target = index % 2 == 0;
    return 0;
}

int hpu_parse_text(const char *text, void *target, struct hpu_error *err)
{
    if (!*text)
        return refuse(err, "the value is empty");
    *(const char **)target = text;
    return 0;
}

int hpu_parse_count(const char *text, void *target, struct hpu_error *err)
{
    char *end;

    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)*text) || *end)
        return refuse(err, "'%s' is not a whole number", text);
    if (errno || value > INT64_MAX)
        return refuse(err, "'%s' is too large", text);
    *(uint64_t *)target = value;
    return 0;
}

int hpu_parse_positive(const char *text, void *target, struct hpu_error *err)
{
    if (hpu_parse_count(text, target, err) < 0)
        return -1;
    return *(uint64_t *)target > 0 ? 0 : refuse(err, "the value must be above 0");
}

int hpu_parse_number(const char *text, void *target, struct hpu_error *err)
{
    char *end;
    double value = strtod(text, &end);

    if (end == text || *end || !isfinite(value) || value <= 0)
        return refuse(err, "'%s' is not a number above 0", text);
    *(double *)target = value;
    return 0;
}

static int parse_scaled(const char *text, const struct suffix *suffix, const char *expected,
                        uint64_t *target, struct hpu_error *err)
{
    char *end;
    long double value = strtold(text, &end);

    while (*end == ' ')
        end++;
    for (; isdigit((unsigned char)*text) && suffix->name; suffix++) {
        if (strcasecmp(end, suffix->name) != 0 && (*end || value != 0))
            continue;
        value = roundl(value * suffix->factor);
        if (value > (long double)INT64_MAX)
            return refuse(err, "'%s' is too large", text);
        *target = (uint64_t)value;
        return 0;
    }
    return refuse(err, "'%s' is not %s", text, expected);
}

int hpu_parse_size(const char *text, void *target, struct hpu_error *err)
{
    static const struct suffix suffixes[] = {
        {"", 1},       {"B", 1},        {"K", 0x1p10}, {"KiB", 0x1p10}, {"kB", 1e3},
        {"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},   {"G", 0x1p30},   {"GiB", 0x1p30},
        {"GB", 1e9},   {"T", 0x1p40},   {"TB", 1e12},  {"TiB", 0x1p40}, {NULL, 0},
    };

    return parse_scaled(text, suffixes, "a size such as 4096, 2MiB or 10GiB", target, err);
}

int hpu_parse_duration(const char *text, void *target, struct hpu_error *err)
{
    static const struct suffix suffixes[] = {
        {"ns", 1},     {"us", 1e3},   {"µs", 1e3},    {"ms", 1e6},     {"s", 1e9}, {"m", 60e9},
        {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {"w", 604800e9}, {NULL, 0},
    };

    return parse_scaled(text, suffixes, "a time such as 500ms, 10m or 30d", target, err);
}
