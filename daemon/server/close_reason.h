/* Tells a client why it is being closed, even though its socket is full. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* `messages` is what it was being sent, of which `sent` bytes have gone. Sends the rest of the
 * message in hand and then the reason, without waiting. */
void hpu_send_close_reason(int fd, const struct hpu_buf *messages, size_t sent,
                           const struct hpu_error *reason);
