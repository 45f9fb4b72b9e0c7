#include "clients/query/cli/range_end.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"

/* Takes exactly `count` digits after one of the characters in `before`, if that is not empty. */
static bool take(const char **text, const char *before, int count, int *out)
{
    const char *at = *text;
    int value = 0;

    if (*before && (!*at || !strchr(before, *at++)))
        return false;
    for (; count > 0; count--) {
        if (!isdigit((unsigned char)*at))
            return false;
        value = value * 10 + *at++ - '0';
    }
    *text = at;
    *out = value;
    return true;
}

static uint64_t take_fraction_ns(const char **text)
{
    uint64_t ns = 0, weight = HPU_SECOND;

    if (**text == '.' && isdigit((unsigned char)(*text)[1]))
        while (isdigit((unsigned char)*++*text))
            ns += (uint64_t)(**text - '0') * (weight /= 10);
    return ns;
}

/* Reads the rest of the text as a zone. */
static bool to_epoch(struct tm fields, const char *zone, time_t *seconds)
{
    const int sign = *zone == '-' ? -1 : 1;
    int hours = 0, minutes = 0;

    if (!*zone) {
        fields.tm_isdst = -1;
        *seconds = mktime(&fields);
        return true;
    }
    if (*zone == 'Z' || *zone == 'z')
        zone++;
    else if (!take(&zone, "+-", 2, &hours) ||
             !(take(&zone, ":", 2, &minutes) || take(&zone, "", 2, &minutes)))
        return false;
    *seconds = timegm(&fields) - sign * (hours * 3600 + minutes * 60);
    return !*zone && hours < 24 && minutes < 60;
}

static bool is_real_date(struct tm fields)
{
    struct tm day = {.tm_year = fields.tm_year, .tm_mon = fields.tm_mon, .tm_mday = fields.tm_mday};

    timegm(&day);
    return day.tm_mon == fields.tm_mon && day.tm_mday == fields.tm_mday && fields.tm_hour < 24 &&
           fields.tm_min < 60 && fields.tm_sec <= 60;
}

static bool parse_date(const char *text, uint64_t *wall_ns)
{
    const time_t latest = INT64_MAX / HPU_SECOND;
    struct tm fields = {0};
    uint64_t ns = 0;
    time_t seconds;

    if (!take(&text, "", 4, &fields.tm_year) || !take(&text, "-", 2, &fields.tm_mon) ||
        !take(&text, "-", 2, &fields.tm_mday))
        return false;
    if (take(&text, "Tt ", 2, &fields.tm_hour)) {
        if (!take(&text, ":", 2, &fields.tm_min))
            return false;
        if (take(&text, ":", 2, &fields.tm_sec))
            ns = take_fraction_ns(&text);
    }
    fields.tm_year -= 1900;
    fields.tm_mon--;
    if (!is_real_date(fields) || !to_epoch(fields, text, &seconds))
        return false;
    *wall_ns = seconds < 0 ? 0 : (uint64_t)HPU_MIN(seconds, latest) * HPU_SECOND + ns;
    return true;
}

int hpu_parse_moment(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_range_end *moment = target;
    const uint64_t now_ns = hpu_wall_ns();
    uint64_t age_ns;

    *moment = (struct hpu_range_end){HPU_NONE, HPU_NONE};
    if (*text == '@')
        return hpu_parse_count(text + 1, &moment->time, err);
    if (parse_date(text, &moment->wall_ns))
        return 0;
    if (hpu_parse_duration(text, &age_ns, err) < 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "'%s' is not a date such as 2025-03-01T12:00:00Z, an age such as 10m, "
                           "or @CYCLES",
                           text);
    moment->wall_ns = now_ns - HPU_MIN(age_ns, now_ns);
    return 0;
}
