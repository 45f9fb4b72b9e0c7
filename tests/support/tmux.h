/* A real terminal, on a tmux server of the test's own. */
#pragma once

#include "tests/support/harness.h"

/* Runs a shell command in a new window, in a UTF-8 locale, with this build's programs on PATH. When
 * it ends, "[exit N]" follows its output. Skips the test if tmux is missing. */
void tmux_run(unsigned columns, unsigned lines, const char *command);

/* Sends a command to that server, and returns what it prints. */
const char *tmux_command(const char *const *arguments);
#define TMUX(...) tmux_command(ARGS(__VA_ARGS__))

/* Waits until the screen shows this text, and returns the screen. */
const char *tmux_await(const char *wanted);
