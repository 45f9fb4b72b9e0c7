/* The table of commands, for clients in other languages: a row for each key of each command. */
#include "daemon/answer/query.h"

static int run(struct hpu_query *query, struct hpu_error *err)
{
    static const char *const types[] = {"text",   "list", "integer", "integer",
                                        "number", "flag", "text"};
    static const struct hpu_column columns[] = {
        {"command", HPU_TYPE_TEXT}, {"key", HPU_TYPE_TEXT},  {"type", HPU_TYPE_TEXT},
        {"option", HPU_TYPE_TEXT},  {"help", HPU_TYPE_TEXT},
    };

    (void)err;
    hpu_answer_table(&query->answer, NULL, columns, HPU_COUNT(columns));
    for (const struct hpu_command_spec *command = hpu_commands; command->name; command++)
        for (const struct hpu_key *key = hpu_keys; key->name; key++)
            if (!command->in_client && hpu_command_takes(command, key))
                hpu_answer_row(&query->answer, (struct hpu_value[]){
                                                   hpu_string(command->name), hpu_string(key->name),
                                                   hpu_string(types[key->type]),
                                                   hpu_string(key->option), hpu_string(key->help)});
    return 0;
}

const struct hpu_command hpu_keys_command = {NULL, run};
