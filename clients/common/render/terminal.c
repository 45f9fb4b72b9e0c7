#include "clients/common/render/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

struct hpu_terminal hpu_terminal_detect(void)
{
    const char *no_colour = getenv("NO_COLOR"), *type = getenv("TERM");
    struct winsize size = {0};

    if (!isatty(STDOUT_FILENO))
        return (struct hpu_terminal){0};
    setlocale(LC_CTYPE, "");
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct hpu_terminal){
        .present = true,
        .colour = !(no_colour && *no_colour) && type && strcmp(type, "dumb") != 0,
        .utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0,
        .columns = size.ws_col,
    };
}

static size_t character_width(uint32_t code_point)
{
    static locale_t unicode;

    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

    locale_t previous = uselocale(unicode);
    int width = wcwidth((wchar_t)code_point);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

size_t hpu_terminal_width(struct hpu_text text)
{
    size_t width = 0;

    for (size_t at = 0; at < text.size;) {
        uint32_t c = (uint8_t)text.data[at];
        size_t length =
            c < 0x80 ? 1 : hpu_utf8_next((struct hpu_text){text.data + at, text.size - at}, &c);

        width += length > 1 ? character_width(c) : 1;
        at += HPU_MAX(length, 1);
    }
    return width;
}

const char *hpu_terminal_level(const struct hpu_terminal *terminal, unsigned level)
{
    static const char *const levels[2][HPU_TERMINAL_LEVELS + 1] = {
        {" ", ".", ":", "-", "=", "+", "*", "%", "#"},
        {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    };

    return levels[terminal->utf8][HPU_MIN(level, HPU_TERMINAL_LEVELS)];
}

void hpu_terminal_bar(const struct hpu_terminal *terminal, struct hpu_buf *out, double fraction,
                      size_t width)
{
    static const char *const pieces[2][9] = {
        {" ", " ", " ", " ", "#", "#", "#", "#", "#"},
        {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"},
    };
    size_t eighths = (size_t)lround(fmin(fmax(fraction, 0), 1) * (double)width * 8);

    for (size_t i = 0; i < width; i++) {
        const size_t piece = HPU_MIN(eighths, 8);

        hpu_buf_puts(out, pieces[terminal->utf8][piece]);
        eighths -= piece;
    }
}
