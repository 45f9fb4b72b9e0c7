#include "clients/common/range_end.h"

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

/* A local time that comes twice, as summer time ends, is the first of the two. One that never comes
 * is read with the offset before the change, so 02:30 is 03:30. */
static time_t from_local(struct tm fields)
{
    const time_t as_utc = timegm(&fields), day = (time_t)24 * 3600;
    struct tm before, after, check;

    localtime_r(&(time_t){as_utc - day}, &before);
    localtime_r(&(time_t){as_utc + day}, &after);

    const time_t first = as_utc - before.tm_gmtoff, second = as_utc - after.tm_gmtoff;
    return localtime_r(&first, &check)->tm_gmtoff != before.tm_gmtoff &&
                   localtime_r(&second, &check)->tm_gmtoff == after.tm_gmtoff
               ? second
               : first;
}

/* A time of day as it was written. */
struct reading {
    struct tm fields;
    uint64_t ns;
    bool zoned;
    time_t offset; /* East of UTC. */
};

static bool take_time(const char **text, struct reading *reading)
{
    struct tm *fields = &reading->fields;

    if (!(take(text, "", 2, &fields->tm_hour) || take(text, "", 1, &fields->tm_hour)) ||
        !take(text, ":", 2, &fields->tm_min))
        return false;
    if (take(text, ":", 2, &fields->tm_sec))
        reading->ns = take_fraction_ns(text);
    return fields->tm_hour < 24 && fields->tm_min < 60 && fields->tm_sec <= 60;
}

/* Reads the rest of the text, which may be empty. */
static bool take_zone(const char *zone, struct reading *reading)
{
    const time_t sign = *zone == '-' ? -1 : 1;
    int hours = 0, minutes = 0;

    reading->zoned = *zone;
    if (*zone == 'Z' || *zone == 'z')
        zone++;
    else if (*zone && (!take(&zone, "+-", 2, &hours) ||
                       !(take(&zone, ":", 2, &minutes) || take(&zone, "", 2, &minutes))))
        return false;
    reading->offset = sign * (hours * 3600 + minutes * 60);
    return !*zone && hours < 24 && minutes < 60;
}

static bool take_time_and_zone(const char *text, struct reading *reading)
{
    if (*text && strchr("Tt ", *text)) {
        text += 1 + strspn(text + 1, " ");
        if (!take_time(&text, reading))
            return false;
    }
    return take_zone(text, reading);
}

static uint64_t wall_ns_of(struct reading reading)
{
    const time_t latest = INT64_MAX / HPU_SECOND;
    const time_t seconds =
        reading.zoned ? timegm(&reading.fields) - reading.offset : from_local(reading.fields);

    return seconds < 0 ? 0 : (uint64_t)HPU_MIN(seconds, latest) * HPU_SECOND + reading.ns;
}

static bool parse_date(const char *text, uint64_t *wall_ns)
{
    struct reading reading = {0};
    struct tm *fields = &reading.fields;

    if (!take(&text, "", 4, &fields->tm_year) || !take(&text, "-", 2, &fields->tm_mon) ||
        !take(&text, "-", 2, &fields->tm_mday))
        return false;
    fields->tm_year -= 1900;
    fields->tm_mon--;

    struct tm real = *fields;
    timegm(&real);
    if (real.tm_mon != fields->tm_mon || real.tm_mday != fields->tm_mday ||
        !take_time_and_zone(text, &reading))
        return false;
    *wall_ns = wall_ns_of(reading);
    return true;
}

/* Days are the calendar's, which are not all 24 hours long. */
static uint64_t days_ago(struct reading reading, int days, uint64_t now_ns)
{
    const time_t now = (time_t)(now_ns / HPU_SECOND) + reading.offset;
    struct tm today;

    (reading.zoned ? gmtime_r : localtime_r)(&now, &today);
    reading.fields.tm_year = today.tm_year;
    reading.fields.tm_mon = today.tm_mon;
    reading.fields.tm_mday = today.tm_mday - days;
    return wall_ns_of(reading);
}

static bool parse_recent(const char *text, uint64_t now_ns, struct hpu_range_end *end)
{
    static const char *const days[] = {"today", "yesterday"};
    struct reading reading = {0};

    for (int ago = 0; ago < (int)HPU_COUNT(days); ago++) {
        if (strncasecmp(text, days[ago], strlen(days[ago])) != 0)
            continue;
        if (!take_time_and_zone(text + strlen(days[ago]), &reading))
            return false;
        end->wall_ns = days_ago(reading, ago, now_ns);
        return true;
    }
    if (!take_time(&text, &reading) || !take_zone(text, &reading))
        return false;

    const int ago = days_ago(reading, 0, now_ns) > now_ns;
    end->wall_ns = days_ago(reading, ago, now_ns);
    end->next_ns = days_ago(reading, ago - 1, now_ns);
    return true;
}

/* Tables show milliseconds, and other formats microseconds. */
static uint64_t rest_of_last_digit(const char *text)
{
    const char *point = strchr(text, '.');
    const size_t digits = point ? strspn(point + 1, "0123456789") : 0;

    return digits == 3 ? HPU_MS - 1 : digits == 6 ? HPU_US - 1 : 0;
}

int hpu_range_end_parse(const char *text, uint64_t now_ns, struct hpu_range_end *end,
                        struct hpu_error *err)
{
    *end = HPU_OPEN_END;
    tzset();
    if (*text == '@')
        return hpu_parse_count(text + 1, &end->time, err);
    if (parse_date(text, &end->wall_ns) || parse_recent(text, now_ns, end)) {
        end->rest_ns = rest_of_last_digit(text);
        return 0;
    }
    if (hpu_parse_duration(text, &end->age_ns, err) < 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE,
                           "'%s' is not a date such as 2025-03-01T12:00:00Z, a time such as 03:00 "
                           "or 'yesterday 03:00', an age such as 10m, or @CYCLES",
                           text);
    end->wall_ns = now_ns - HPU_MIN(end->age_ns, now_ns);
    return 0;
}

int hpu_parse_moment(const char *text, void *target, struct hpu_error *err)
{
    return hpu_range_end_parse(text, hpu_wall_ns(), target, err);
}

void hpu_range_settle(const struct hpu_range_end *since, struct hpu_range_end *until)
{
    if (since->wall_ns != HPU_NONE && until->wall_ns < since->wall_ns && until->next_ns != HPU_NONE)
        until->wall_ns = until->next_ns;
    until->wall_ns += until->rest_ns;
    until->rest_ns = 0;
}
