#include "proto/record.h"

static const char *const names[HPU_RECORD_TYPES] = {"none", "hpu", "span", "cycle-span"};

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
