#include "base/cli.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/version.h"

void hpu_cli_refuse(const char *format, ...)
{
    char message[1200];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    hpu_log("%s", message);
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    exit(HPU_EXIT_USAGE);
}

int hpu_cli_report(const struct hpu_error *err)
{
    hpu_log("%s", err->message);
    return err->fault == HPU_FAULT_USAGE ? HPU_EXIT_USAGE : HPU_EXIT_FAILED;
}

static noreturn void print_help(const struct hpu_cli *cli)
{
    printf("Usage: %s %s\n\n%s\n\nOptions:\n", program_invocation_short_name, cli->synopsis,
           cli->about);
    for (const struct hpu_option *option = cli->options; option->name; option++) {
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("  ");

        width += printf("--%s", option->name);
        if (option->argument)
            width += printf(option->optional ? " [%s]" : " %s", option->argument);
        printf("%*s%s\n", HPU_MAX(28 - width, 2), "", option->help);
    }
    printf("  %-26sprint this text\n  %-26sprint the version\n", "-h, --help", "--version");
    exit(HPU_EXIT_OK);
}

/* Abbreviations are not accepted: a later option would make them ambiguous. */
static struct hpu_option *find_option(const struct hpu_cli *cli, const char *word,
                                      const char **attached)
{
    size_t length = strcspn(word + 2, "=");

    for (struct hpu_option *option = cli->options; option->name; option++) {
        if (word[1] == option->letter) {
            *attached = word[2] ? word + 2 : NULL;
            return option;
        }
        if (word[1] == '-' && strlen(option->name) == length &&
            memcmp(word + 2, option->name, length) == 0) {
            *attached = word[2 + length] ? word + 3 + length : NULL;
            return option;
        }
    }
    hpu_cli_refuse("unknown option '%s'", word);
}

/* Returns how many words the option took after its own. */
static int take_option(const struct hpu_cli *cli, const char *word, const char *next)
{
    const char *value;
    struct hpu_option *option = find_option(cli, word, &value);
    struct hpu_error err;
    int taken = 0;

    if (value && !option->argument)
        hpu_cli_refuse("--%s takes no value", option->name);
    if (!value && option->argument) {
        taken = next && (!option->optional || isdigit((unsigned char)*next));
        value = taken ? next : NULL;
        if (!value && !option->optional)
            hpu_cli_refuse("--%s needs a value: %s", option->name, option->argument);
    }
    if (option->parse(value, option->target, &err) < 0)
        hpu_cli_refuse("--%s: %s", option->name, err.message);
    option->given = true;
    return taken;
}

size_t hpu_cli_parse(const struct hpu_cli *cli, int argc, char **argv)
{
    size_t operands = 0;
    bool options_ended = false;

    for (int i = 1; i < argc; i++) {
        char *word = argv[i];

        if (options_ended || word[0] != '-' || !word[1]) {
            argv[operands++] = word;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            print_help(cli);
        } else if (strcmp(word, "--version") == 0) {
            printf("%s %s\n", program_invocation_short_name, HPU_VERSION);
            exit(HPU_EXIT_OK);
        } else {
            i += take_option(cli, word, i + 1 < argc ? argv[i + 1] : NULL);
        }
    }
    return operands;
}

bool hpu_cli_given(const struct hpu_cli *cli, const char *name)
{
    for (const struct hpu_option *option = cli->options; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option->given;
    return false;
}
