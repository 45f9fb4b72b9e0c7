#include "tests/support/tmux.h"

static struct process *server;

const char *tmux_command(const char *const *arguments)
{
    const char *all[32] = {"tmux", "-u", "-S", scratch("tmux")};

    for (size_t i = 0; arguments[i]; i++)
        all[4 + i] = arguments[i];
    return succeeded(finish(start(all)))->out;
}

void tmux_run(unsigned columns, unsigned lines, const char *command)
{
    if (!server) {
        require_program("tmux");
        setenv("SHELL", "/bin/sh", 1);
        /* In the foreground it is our child, and ends with the test. */
        server = start(ARGS("tmux", "-u", "-f", "/dev/null", "-S", scratch("tmux"), "-D"));
        EVENTUALLY(RUN("tmux", "-N", "-S", scratch("tmux"), "show-options", "-s")->status == 0);
    } else {
        TMUX("kill-session");
    }
    TMUX("new-session", "-d", "-x", text("%u", columns), "-y", text("%u", lines),
         text("unset NO_COLOR; export LC_ALL=C.UTF-8 PATH=\"$(dirname '%s'):$PATH\"; %s; "
              "echo \"[exit $?]\"; read -r line",
              program("hputrace-query"), command));
}

const char *tmux_await(const char *wanted)
{
    const char *screen;

    for (unsigned attempt = 0; !strstr(screen = TMUX("capture-pane", "-p"), wanted); attempt++)
        pause_before_retry(attempt, text("\"%s\" on this screen:\n%s", wanted, screen));
    return screen;
}
