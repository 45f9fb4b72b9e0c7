/* The tables that follow the time budget in the answer to `explain`. */
#pragma once

#include "daemon/answer/query.h"
#include "daemon/explain/window.h"

void hpu_explain_sections(struct hpu_query *query, const struct hpu_window *window);
