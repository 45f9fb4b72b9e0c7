#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void hpu_log(const char *format, ...)
{
    char message[2048];
    struct hpu_buf line = {0};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    hpu_buf_printf(&line, "%s: ", program_invocation_short_name);
    hpu_text_escape(&line, hpu_text_of(message));
    hpu_buf_puts(&line, "\n");
    fwrite(line.data, 1, line.size, stderr);
    hpu_buf_fini(&line);
}
