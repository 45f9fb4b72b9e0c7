/* The query `names`: it changes the catalogue if asked to, and lists it. */
#pragma once

#include "daemon/answer/answer.h"
#include "daemon/server/streams.h"

int hpu_naming_answer(struct hpu_streams *streams, uid_t user, struct hpu_answer *answer,
                      struct hpu_error *err);
