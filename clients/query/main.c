/* hputrace-query: parses a command, asks a daemon and renders the answer. */
#include <signal.h>

#include "clients/query/commands.h"

int main(int argc, char **argv)
{
    static struct hpu_session session;
    struct hpu_error err;

    hpu_session_init(&session);
    const struct hpu_subcommand *command = hpu_subcommand_parse(&session, argc, argv);
    const bool about_all = command->subject == HPU_ABOUT_ALL && session.request.streams.count == 0;

    signal(SIGPIPE, SIG_IGN);
    session.style.terminal = hpu_terminal_detect();

    int status = hpu_session_start(&session, &err);
    if (about_all)
        session.request.streams.count = 0; /* A file may hold streams beside the one of its name. */
    if (status == 0)
        status = command->run(&session, &err);
    if (status < 0)
        status = hpu_cli_report(&err);
    hpu_session_fini(&session);
    return status;
}
