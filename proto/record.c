#include "proto/record.h"

#include "proto/event.h"
#include "proto/span.h"

static const char *const names[HPU_RECORD_TYPES] = {"none", "hpu", "span", "cycle-span"};

size_t hpu_record_size(enum hpu_record_type type)
{
    return type == HPU_RECORD_EVENT ? sizeof(struct hpu_event) : sizeof(struct hpu_span);
}

const char *hpu_record_name(enum hpu_record_type type)
{
    return names[type];
}

enum hpu_record_type hpu_record_named(struct hpu_text name)
{
    for (enum hpu_record_type type = HPU_RECORD_EVENT; type < HPU_RECORD_TYPES; type++)
        if (hpu_text_is(name, names[type]))
            return type;
    return HPU_RECORD_NONE;
}
