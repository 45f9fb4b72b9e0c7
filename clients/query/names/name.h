#pragma once

#include "clients/query/cli/session.h"

/* Gives the session's daemon the names of the session's `programs`. */
int hpu_name_programs(struct hpu_session *session, struct hpu_error *err);
