#include "clients/query/report/parts.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

#define REDRAW_NS (100 * HPU_MS)
#define BAR_WIDTH 20

void hpu_part_commit(struct hpu_report_part *part)
{
    struct stat file;

    part->failed = part->failed || hpu_outfile_commit(&part->job.file, &part->error) < 0;
    part->left_out |= part->job.file.too_large;
    if (!part->failed && fstat(part->job.file.fd, &file) == 0)
        part->bytes = (uint64_t)file.st_size;
    hpu_export_fini(&part->job);
}

static void *work(void *argument)
{
    struct hpu_report_part *part = argument;

    part->failed = part->write(&part->job, &part->error) < 0;
    if (!part->deferred)
        hpu_part_commit(part);
    return NULL;
}

static void draw(const struct hpu_report_part *parts, size_t count,
                 const struct hpu_terminal *terminal, uint64_t started_ns)
{
    struct hpu_buf bar = {0};
    double done = 0, whole = 0;
    size_t ended = 0;

    for (const struct hpu_report_part *part = parts; part < parts + count; part++) {
        const uint64_t rows = part->running ? part->job.rows : HPU_NONE;

        done += (double)HPU_MIN(rows, part->expected_rows) + !part->running;
        whole += (double)part->expected_rows + 1;
        ended += !part->running;
    }
    hpu_terminal_bar(terminal, &bar, done / whole, BAR_WIDTH);
    fprintf(stderr, "\r[%s] %3d%%  %zu/%zu files  %.1f s\033[K", hpu_buf_text(&bar),
            (int)(100 * done / whole), ended, count, (double)(hpu_now_ns() - started_ns) / 1e9);
    hpu_buf_fini(&bar);
}

/* Waits a moment for the first that runs, and only looks at the rest. Returns how many go on. */
static size_t reap(struct hpu_report_part *parts, size_t count)
{
    const uint64_t deadline_ns = hpu_wall_ns() + REDRAW_NS;
    const struct timespec deadline = {(time_t)(deadline_ns / HPU_SECOND),
                                      (long)(deadline_ns % HPU_SECOND)};
    size_t running = 0;

    for (struct hpu_report_part *part = parts; part < parts + count; part++) {
        part->running = part->running && pthread_timedjoin_np(part->thread, NULL, &deadline) != 0;
        running += part->running;
    }
    return running;
}

void hpu_parts_run(struct hpu_report_part *parts, size_t count, uint64_t started_ns)
{
    const struct hpu_terminal *terminal = &parts->job.source->session->style.terminal;
    const bool shown = isatty(STDERR_FILENO);

    for (struct hpu_report_part *part = parts; part < parts + count; part++) {
        if (part->failed)
            continue;
        part->running = (errno = pthread_create(&part->thread, NULL, work, part)) == 0;
        if (!part->running)
            part->failed = hpu_fail_errno(&part->error, "cannot start a thread");
    }
    do {
        if (shown)
            draw(parts, count, terminal, started_ns);
    } while (reap(parts, count) > 0);
    if (shown)
        fputs("\r\033[K", stderr);
}
