#include "clients/feed/progress.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define DELAY_NS (200 * HPU_MS)
#define INTERVAL_NS (100 * HPU_MS)
#define BAR_COLUMNS 24

/* There is one standard error. */
static struct {
    enum { UNTRIED, TERMINAL, NO_TERMINAL } output;
    uint64_t started_ns, due_ns;
    bool drawn;
} bar;

static void compose(struct hpu_buf *line, const char *path, uint64_t position, uint64_t size,
                    double seconds)
{
    if (size != HPU_NONE && size > 0) {
        double share = (double)HPU_MIN(position, size) / (double)size;

        hpu_buf_puts(line, "[");
        for (int column = 0; column < BAR_COLUMNS; column++)
            hpu_buf_puts(line, column < share * BAR_COLUMNS ? "#" : "-");
        hpu_buf_printf(line, "] %3.0f%%  ", share * 100);
    }
    hpu_buf_printf(line, "%.0f MB  %.0f MB/s  ", (double)position / 1e6,
                   (double)position / 1e6 / seconds);
    hpu_text_escape(line, hpu_text_of(basename(path)));
}

/* A line that wrapped could not be erased. No character is wider than its bytes. */
static void draw(const struct hpu_buf *line)
{
    struct winsize window = {0};
    char fitting[256];

    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    hpu_text_copy(fitting, HPU_MIN(window.ws_col ? window.ws_col : 80U, sizeof fitting),
                  hpu_text_in(line));
    fprintf(stderr, "\r%s\033[K", fitting);
    bar.drawn = true;
}

void hpu_progress_show(const char *path, uint64_t position, uint64_t size)
{
    if (bar.output == UNTRIED)
        bar.output = isatty(STDERR_FILENO) ? TERMINAL : NO_TERMINAL;
    if (bar.output == NO_TERMINAL)
        return;

    uint64_t now_ns = hpu_now_ns();
    struct hpu_buf line = {0};

    if (position == 0) {
        bar.started_ns = now_ns;
        bar.due_ns = bar.due_ns ? bar.due_ns : now_ns + DELAY_NS;
    }
    if (position == 0 || now_ns < bar.due_ns)
        return;
    bar.due_ns = now_ns + INTERVAL_NS;
    compose(&line, path, position, size, (double)(now_ns - bar.started_ns + 1) / 1e9);
    draw(&line);
    hpu_buf_fini(&line);
}

void hpu_progress_clear(void)
{
    if (bar.drawn)
        fputs("\r\033[K", stderr);
    bar.drawn = false;
    bar.due_ns = hpu_now_ns() + DELAY_NS;
}
