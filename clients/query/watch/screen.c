/* `watch` on a terminal: a line for each stream, and below them the details of the chosen one and
 * of as many after it as there is room for. Every frame is drawn from scratch for the size of the
 * moment, and curses sends only what changed. */
#include <curses.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "clients/common/render/quote.h"
#include "clients/query/watch/watch.h"

#define FIGURES_WIDTH 59 /* Of a stream's line, between its name and its sparkline. */
#define TREND_LINES 5    /* With that of the parts. */

enum colour { GOOD = 1, DOUBTFUL, BAD, PICTURE };
enum trend { EVENT_RATE, PBS_RATE, FILL, LATENCY, BUSY };

struct hpu_watch_screen {
    const struct hpu_watch *watch;
    const struct hpu_terminal *terminal;
    SCREEN *curses;
    FILE *no_keys; /* Stands in for an input that is no terminal. */
    size_t chosen;
    int y, x; /* Where the next text goes. */
    struct hpu_buf text;
};

struct short_text {
    char text[32];
};

static attr_t coloured(const struct hpu_watch_screen *screen, enum colour colour)
{
    return screen->terminal->colour ? COLOR_PAIR(colour) : A_NORMAL;
}

/* Draws and empties screen->text, cut or padded to `width` columns; 0 is its own width. */
static void emit(struct hpu_watch_screen *screen, attr_t attributes, int width)
{
    struct hpu_text rest = hpu_text_of(hpu_buf_text(&screen->text));
    const int wanted = width > 0 ? width : (int)hpu_terminal_width(rest);
    const int end = HPU_MIN(screen->x + wanted, COLS);
    uint32_t c;

    attrset((int)attributes);
    for (size_t length; (length = hpu_utf8_next(rest, &c)) > 0;) {
        const bool shown = c < 0x80 || screen->terminal->utf8;
        const int size = shown ? (int)hpu_terminal_width((struct hpu_text){rest.data, length}) : 1;

        if (screen->x + size > end)
            break;
        mvaddnstr(screen->y, screen->x, shown ? rest.data : "?", shown ? (int)length : 1);
        screen->x += size;
        rest = (struct hpu_text){rest.data + length, rest.size - length};
    }
    for (; screen->x < end; screen->x++)
        mvaddch(screen->y, screen->x, ' ');
    screen->text.size = 0;
}

HPU_PRINTF(4, 5)
static void say(struct hpu_watch_screen *screen, attr_t attributes, int width, const char *format,
                ...)
{
    char text[1200];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    hpu_quote_plain(&screen->text, hpu_text_of(text));
    emit(screen, attributes, width);
}

static void next_line(struct hpu_watch_screen *screen)
{
    screen->y++;
    screen->x = 0;
}

/* At most six characters, as in 12.3k. */
static struct short_text amount(double value)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    struct short_text out = {"-"};
    size_t prefix = 0;

    while (value >= (prefix ? 999.95 : 9999.5) && prefix + 1 < HPU_COUNT(prefixes)) {
        value /= 1000;
        prefix++;
    }
    if (!isnan(value))
        snprintf(out.text, sizeof out.text, "%.*f%s", prefix > 0, value, prefixes[prefix]);
    return out;
}

static struct short_text percentage(double fraction)
{
    struct short_text out = {"-"};

    if (!isnan(fraction))
        snprintf(out.text, sizeof out.text, "%.0f%%", fraction * 100);
    return out;
}

static struct short_text duration(const struct hpu_watch_screen *screen,
                                  const struct hpu_watched *stream, struct hpu_value cycles)
{
    const struct hpu_scale scale = hpu_watched_scale(screen->watch, stream);
    const double time = hpu_scale_apply(&scale, &cycles);
    struct short_text out = {"-"};

    if (!isnan(time))
        snprintf(out.text, sizeof out.text, time < 1000 ? "%.4g %s" : "%.0f %s", time, scale.unit);
    return out;
}

static double trend_at(const struct hpu_watched *stream, enum trend trend, size_t age)
{
    const struct hpu_watch_rates rates = hpu_watched_rates(stream, age);

    return (double[]){rates.events_per_s, rates.pbs_per_s, rates.fill, rates.latency,
                      rates.busy}[trend];
}

/* Up to the right edge, where the newest interval is; from 0 to the largest value shown. */
static void draw_sparkline(struct hpu_watch_screen *screen, const struct hpu_watched *stream,
                           enum trend trend)
{
    const size_t room = (size_t)HPU_MAX(COLS - screen->x, 0);
    const size_t width = HPU_MIN(HPU_MIN(room, HPU_WATCH_HISTORY), stream->samples);
    double top = trend == FILL || trend == BUSY ? 1 : 0;

    for (size_t age = 0; age < width; age++)
        top = fmax(top, trend_at(stream, trend, age));
    for (size_t age = width; age-- > 0;) {
        const double value = trend_at(stream, trend, age);
        const double level = value > 0 ? fmax(round(value / top * HPU_TERMINAL_LEVELS), 1) : 0;

        hpu_buf_puts(&screen->text, hpu_terminal_level(screen->terminal, (unsigned)level));
    }
    emit(screen, coloured(screen, PICTURE), 0);
}

static attr_t state_attributes(const struct hpu_watch_screen *screen, const char *state)
{
    if (strcmp(state, "stalled") == 0 || strcmp(state, "feed-lost") == 0)
        return coloured(screen, BAD) | A_BOLD;
    if (strcmp(state, "closed") == 0)
        return A_DIM;
    return coloured(screen, strcmp(state, "running") == 0 ? GOOD : DOUBTFUL);
}

static void draw_stream(struct hpu_watch_screen *screen, size_t index, int name_width)
{
    const struct hpu_watched *stream = screen->watch->streams[index];
    const struct hpu_watch_rates rates = hpu_watched_rates(stream, 0);
    const bool has_batches = stream->sizes.table_count > 0;

    say(screen, index == screen->chosen ? A_REVERSE : A_NORMAL, name_width, "%s", stream->name);
    say(screen, A_NORMAL, 2, " ");
    say(screen, state_attributes(screen, stream->state), 9, "%s", stream->state);
    say(screen, A_NORMAL, 0, " %5s %9s %7s %5s %9s", percentage(rates.busy).text,
        amount(rates.events_per_s).text, amount(rates.pbs_per_s).text,
        percentage(hpu_watched_fill(stream)).text,
        amount(has_batches ? (double)stream->counts.timeouts : NAN).text);
    say(screen, stream->counts.lost ? coloured(screen, BAD) : A_NORMAL, 0, " %5s  ",
        amount((double)stream->counts.lost).text);
    draw_sparkline(screen, stream, LATENCY);
    next_line(screen);
}

static void draw_overview(struct hpu_watch_screen *screen, size_t lines)
{
    const struct hpu_watch *watch = screen->watch;
    const size_t first = screen->chosen < lines ? 0 : screen->chosen + 1 - lines;
    int name_width = (int)strlen("stream");

    for (size_t i = 0; i < watch->count; i++)
        name_width =
            HPU_MAX(name_width, (int)hpu_terminal_width(hpu_text_of(watch->streams[i]->name)));
    name_width = HPU_MIN(name_width, HPU_MAX((COLS - FIGURES_WIDTH) * 2 / 3, 8));
    say(screen, A_BOLD, 0, "%-*s  %-9s %5s %9s %7s %5s %9s %5s  %s", name_width, "stream", "state",
        "busy", "events/s", "PBS/s", "fill", "timeouts", "lost", "latency");
    next_line(screen);
    for (size_t i = first; i < first + lines; i++)
        draw_stream(screen, i, name_width);
}

static void draw_trend(struct hpu_watch_screen *screen, const struct hpu_watched *stream,
                       enum trend trend, const char *label, struct short_text latest)
{
    say(screen, A_NORMAL, 0, "%-9s%14s  ", label, latest.text);
    draw_sparkline(screen, stream, trend);
    next_line(screen);
}

static void draw_parts(struct hpu_watch_screen *screen, const struct hpu_watch_rates *rates)
{
    for (size_t i = 0; i < HPU_WATCH_PARTS; i++)
        if (i + 1 < HPU_WATCH_PARTS || rates->parts[i] > 0)
            say(screen, A_NORMAL, 0, "%s %-5s", hpu_watch_parts[i],
                percentage(rates->parts[i]).text);
    next_line(screen);
}

static void draw_sizes(struct hpu_watch_screen *screen, const struct hpu_watched *stream)
{
    const struct hpu_table *sizes = stream->sizes.tables;
    uint64_t most = 1;

    for (size_t row = 0; row < sizes->row_count; row++)
        most = HPU_MAX(most, hpu_table_count(sizes, row, "count"));
    say(screen, A_BOLD, 0, "%4s %8s %9s %15s", "size", "batches", "timeouts", "avg latency");
    next_line(screen);
    for (size_t row = 0; row < sizes->row_count && screen->y < LINES; row++) {
        const double count = (double)hpu_table_count(sizes, row, "count");

        if (screen->y == LINES - 1 && row + 1 < sizes->row_count) {
            say(screen, A_DIM, 0, "and %zu more sizes", sizes->row_count - row);
        } else {
            say(screen, A_NORMAL, 0, "%4" PRIu64 " %8s %9s %15s  ",
                hpu_table_count(sizes, row, "batch_size"), amount(count).text,
                amount((double)hpu_table_count(sizes, row, "timeout")).text,
                duration(screen, stream, hpu_table_cell(sizes, row, "avg")).text);
            hpu_terminal_bar(screen->terminal, &screen->text, count / (double)most,
                             (size_t)(COLS - screen->x));
            emit(screen, coloured(screen, PICTURE), 0);
        }
        next_line(screen);
    }
}

/* With the empty line above them. */
static int detail_lines(const struct hpu_watched *stream)
{
    return stream->sizes.table_count ? 3 + TREND_LINES + (int)stream->sizes.tables->row_count : 3;
}

static void draw_details(struct hpu_watch_screen *screen, const struct hpu_watched *stream)
{
    const struct hpu_watch_rates rates = hpu_watched_rates(stream, 0);

    next_line(screen);
    say(screen, A_BOLD, 0, "%s", stream->name);
    if (stream->sizes.table_count == 0) {
        say(screen, A_NORMAL, 0, ": %s spans", amount((double)stream->counts.events).text);
        next_line(screen);
        draw_trend(screen, stream, EVENT_RATE, "spans/s", amount(rates.events_per_s));
        return;
    }
    say(screen, A_NORMAL, 0, ": %s events, %s batches of up to %" PRIu64 ", clock %.10g MHz",
        amount((double)stream->counts.events).text, amount((double)stream->counts.batches).text,
        stream->capacity, stream->freq_mhz);
    next_line(screen);
    draw_parts(screen, &rates);
    draw_trend(screen, stream, BUSY, "busy", percentage(rates.busy));
    draw_trend(screen, stream, PBS_RATE, "PBS/s", amount(rates.pbs_per_s));
    draw_trend(screen, stream, FILL, "fill", percentage(rates.fill));
    draw_trend(screen, stream, LATENCY, "latency",
               duration(screen, stream, hpu_real(rates.latency)));
    draw_sizes(screen, stream);
}

static void draw_streams(struct hpu_watch_screen *screen)
{
    const struct hpu_watch *watch = screen->watch;
    const int spare = LINES - screen->y - 1 - detail_lines(watch->streams[screen->chosen]);

    draw_overview(screen, HPU_MIN(watch->count, (size_t)HPU_MAX(spare, HPU_MAX(LINES / 3, 1))));
    for (size_t i = screen->chosen; i < watch->count; i++) {
        if (i > screen->chosen && screen->y + detail_lines(watch->streams[i]) > LINES)
            break;
        draw_details(screen, watch->streams[i]);
    }
}

static void draw_title(struct hpu_watch_screen *screen)
{
    const struct hpu_watch *watch = screen->watch;
    const time_t now = time(NULL);
    struct tm fields;
    char clock[16];

    strftime(clock, sizeof clock, "%T", localtime_r(&now, &fields));
    say(screen, A_REVERSE | A_BOLD, 0, " hputrace ");
    if (hpu_watch_is_up(watch))
        say(screen, A_REVERSE, 0, " %zu stream%s, every %g s   j/k: choose  q: quit", watch->count,
            watch->count == 1 ? "" : "s", (double)watch->interval_ns / HPU_SECOND);
    say(screen, A_REVERSE, COLS, "%*s ", HPU_MAX(COLS - screen->x - 1, 10), clock);
    next_line(screen);
}

static void draw_problem(struct hpu_watch_screen *screen)
{
    next_line(screen);
    say(screen, coloured(screen, BAD) | A_BOLD, 0, "The daemon is down. Trying again; q quits.");
    next_line(screen);
    hpu_quote_plain(&screen->text, hpu_text_of(screen->watch->problem.message));
    attrset(A_NORMAL);
    mvaddstr(screen->y, 0, hpu_buf_text(&screen->text)); /* Wraps. */
    screen->text.size = 0;
}

bool hpu_watch_screen_update(struct hpu_watch_screen *screen)
{
    const struct hpu_watch *watch = screen->watch;

    for (int key; (key = getch()) != ERR;) {
        if (key == 'q' || key == 'Q')
            return false;
        if (key == 'j' || key == KEY_DOWN)
            screen->chosen++;
        if ((key == 'k' || key == KEY_UP) && screen->chosen > 0)
            screen->chosen--;
        if (key == '\f')
            clearok(stdscr, true);
    }
    screen->chosen = HPU_MIN(screen->chosen, HPU_MAX(watch->count, 1) - 1);
    screen->y = screen->x = 0;
    erase();
    draw_title(screen);
    if (!hpu_watch_is_up(watch))
        draw_problem(screen);
    else if (watch->count == 0)
        say(screen, A_NORMAL, 0, "No streams yet. hputrace-feed and hputrace-mockup make them.");
    else
        draw_streams(screen);
    refresh();
    return true;
}

struct hpu_watch_screen *hpu_watch_screen_open(const struct hpu_watch *watch)
{
    static const short colours[] = {
        [GOOD] = COLOR_GREEN, [DOUBTFUL] = COLOR_YELLOW, [BAD] = COLOR_RED, [PICTURE] = COLOR_CYAN};
    struct hpu_watch_screen *screen = hpu_alloc(1, sizeof *screen);

    screen->watch = watch;
    screen->terminal = &watch->session->style.terminal;
    screen->no_keys = isatty(STDIN_FILENO) ? NULL : fopen("/dev/null", "re");
    screen->curses = newterm(NULL, stdout, screen->no_keys ? screen->no_keys : stdin);
    if (!screen->curses || !tigetstr("cup")) {
        hpu_watch_screen_close(screen);
        return NULL;
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    curs_set(0);
    if (screen->terminal->colour && start_color() == OK && use_default_colors() == OK)
        for (int pair = GOOD; pair <= PICTURE; pair++)
            init_pair((short)pair, colours[pair], -1);
    return screen;
}

void hpu_watch_screen_close(struct hpu_watch_screen *screen)
{
    if (screen->curses) {
        endwin();
        delscreen(screen->curses);
    }
    if (screen->no_keys)
        fclose(screen->no_keys);
    hpu_buf_fini(&screen->text);
    hpu_free(screen);
}
