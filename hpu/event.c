#include "hpu/event.h"

const char *hpu_event_name(unsigned kind)
{
    static const char *const names[] = {
        "Unknown",    "Refill",     "Issue",      "RdUnlock", "Retire",
        "BatchStart", "ReqTimeout", "DelTimeout", "Timeout",
    };

    return names[kind < HPU_COUNT(names) ? kind : 0];
}
