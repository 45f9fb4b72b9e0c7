/* hputrace-query: parses a command, asks a daemon and renders the answer. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "clients/query/cli/boards.h"
#include "clients/query/cli/commands.h"
#include "clients/query/export/sql_plan.h"

/* A socket or a pipe must not take the place of a standard descriptor that came closed. */
static void occupy_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
    static struct hpu_session session;
    struct hpu_buf boards = {0};
    struct hpu_error err;

    hpu_session_init(&session);
    const struct hpu_command_spec *command = hpu_subcommand_parse(&session, argc, argv);
    const bool about_all = command->scope == HPU_ALL_STREAMS && session.request.streams.count == 0;

    occupy_standard_descriptors();
    signal(SIGPIPE, SIG_IGN);
    session.style.terminal = hpu_terminal_detect();

    if (strcmp(command->name, "cluster") == 0 || session.request.board || session.cluster)
        hpu_list_boards(&session.files, &boards);

    session.daemon.no_trials =
        command->unlabelled ||
        (strcmp(command->name, "sql") == 0 && session.files.count > 0 &&
         session.operand_count == 1 && !hpu_sql_reads_labels(session.operands[0]));

    int status = strcmp(command->name, "report") == 0 ? hpu_report_prepare(&session, &err) : 0;
    if (status == 0)
        status = hpu_session_start(&session, &err);
    if (about_all)
        session.request.streams.count = 0; /* A file may hold streams beside the one of its name. */
    if (status == 0)
        status = hpu_subcommand_of(command).run(&session, &err);
    if (status < 0)
        status = hpu_cli_report(&err);
    hpu_session_fini(&session);
    hpu_buf_fini(&boards);
    return status;
}
