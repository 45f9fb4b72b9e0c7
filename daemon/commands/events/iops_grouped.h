/* `iops --by label|fingerprint`: statistics of the span, and which run was the slowest. */
#pragma once

#include "daemon/answer/query.h"

int hpu_iops_grouped(struct hpu_query *query, struct hpu_error *err);
