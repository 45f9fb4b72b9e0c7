#include "clients/common/pace.h"

#include <string.h>

#include "base/clock.h"

#define SHORTEST_NAP_NS 1e6
#define LONGEST_NAP_NS 50e6

int hpu_parse_rate(const char *text, void *target, struct hpu_error *err)
{
    struct hpu_pace *pace = target;

    *pace = (struct hpu_pace){.mode = HPU_PACE_RATE};
    if (strcmp(text, "max") == 0)
        pace->mode = HPU_PACE_MAX;
    else if (strcmp(text, "realtime") == 0)
        pace->mode = HPU_PACE_REALTIME;
    else if (hpu_parse_number(text, &pace->per_second, err) < 0)
        return hpu_fail_as(err, HPU_FAULT_USAGE, "'%s' is not max, realtime or events a second",
                           text);
    return 0;
}

/* How long before the event is due; 0 or less if it is. */
static double wait_ns(struct hpu_pace *pace, const struct hpu_event *event, uint64_t now_ns)
{
    bool realtime = pace->mode == HPU_PACE_REALTIME;
    uint64_t place = realtime ? event->time : pace->admitted;

    if (pace->start_ns == 0 || (realtime && event->time < pace->last_time)) {
        pace->start_ns = now_ns;
        pace->origin = place;
    }
    pace->last_time = event->time;
    return (double)(place - pace->origin) * 1e9 / pace->per_second -
           (double)(now_ns - pace->start_ns);
}

size_t hpu_pace_admit(struct hpu_pace *pace, const struct hpu_event *events, size_t count)
{
    if (pace->mode == HPU_PACE_MAX || count == 0)
        return count;

    double first_ns = wait_ns(pace, events, hpu_now_ns());
    if (first_ns > 0)
        hpu_sleep_ns((uint64_t)HPU_MIN(HPU_MAX(first_ns, SHORTEST_NAP_NS), LONGEST_NAP_NS));

    uint64_t now_ns = hpu_now_ns();
    size_t due = 0;
    for (; due < count && wait_ns(pace, &events[due], now_ns) <= 0; due++)
        pace->admitted++;
    return due;
}

uint64_t hpu_pace_due_ns(const struct hpu_pace *pace, uint64_t time)
{
    return pace->start_ns +
           (uint64_t)((double)(time - HPU_MIN(time, pace->origin)) * 1e9 / pace->per_second);
}
