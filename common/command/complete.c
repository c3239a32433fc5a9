#include "common/command/complete.h"

#include "common/base/escape.h"
#include "common/base/memory.h"
#include "common/command/report.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    EXIT_COMPLETE_FILES = 3
};

/* What the words before the cursor say. */
struct position {
    const struct tool *tool;
    const char *family;
    const struct command *command;
    const struct command_option *awaiting; /* The option whose value comes next. */
    size_t operands;
    const char *config;
};

void complete_offer(const char *typed, const char *prefix, struct text word)
{
    char *whole = memory_format("%s%.*s", prefix, TEXT_ARGUMENTS(word));
    char *safe = escape_copy(text_of(whole));
    if (strncmp(whole, typed, strlen(typed)) == 0) puts(safe);
    free(safe);
    free(whole);
}

static void take_command_word(struct position *position, const char *word)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(position->tool->groups, i)) != NULL; i++) {
        const char *name =
            position->family ? command_within(command, position->family) : command->name;
        if (name != NULL && strcmp(name, word) == 0) position->command = command;
    }
    if (position->family == NULL) position->family = word;
}

static void take_word(struct position *position, const char *word)
{
    const struct command_option *awaiting = position->awaiting;
    position->awaiting = NULL;
    if (awaiting != NULL) {
        if (strcmp(awaiting->name, "config") == 0) position->config = word;
    } else if (word[0] == '-') {
        const struct command any = {.traits = COMMAND_CONNECTS};
        const struct command_option *options[COMMAND_MAX_OPTIONS];
        size_t count = command_options(position->command ? position->command : &any, options);
        for (size_t i = 0; i < count && word[1] == '-'; i++) {
            if (strcmp(options[i]->name, word + 2) == 0 && options[i]->type != ARGUMENT_FLAG)
                position->awaiting = options[i];
        }
    } else if (position->command == NULL) {
        take_command_word(position, word);
    } else {
        position->operands++;
    }
}

static void offer_commands(const struct position *position, const char *typed)
{
    const char *family = position->family;
    struct text last = {0};
    const struct command *command;
    for (size_t i = 0; (command = command_at(position->tool->groups, i)) != NULL; i++) {
        const char *name = family != NULL ? command_within(command, family) : command->name;
        if (name == NULL || (command->traits & COMMAND_HIDDEN) != 0) continue;
        struct text word = {name, strcspn(name, " ")};
        if (!text_equal(word, last)) complete_offer(typed, "", word);
        last = word;
    }
}

static void offer_options(const struct command *command, const char *typed)
{
    const struct command_option *options[COMMAND_MAX_OPTIONS];
    size_t count = command_options(command, options);
    for (size_t i = 0; i < count; i++) complete_offer(typed, "--", text_of(options[i]->name));
}

static int offer_values(const struct position *position, enum argument_type type,
                        const char *choices, const char *typed)
{
    if ((type == ARGUMENT_PATH || type == ARGUMENT_PREFIX) && position->tool->complete_path != NULL)
        position->tool->complete_path(position->config, typed);
    for (; type == ARGUMENT_CHOICE && *choices != '\0'; choices += *choices == '|') {
        size_t size = strcspn(choices, "|");
        complete_offer(typed, "", (struct text){choices, size});
        choices += size;
    }
    return type == ARGUMENT_FILE ? EXIT_COMPLETE_FILES : EXIT_DONE;
}

static int run_complete(struct invocation *call)
{
    struct position position = {call->tool};
    for (size_t i = 0; i + 1 < call->operand_count; i++) {
        if (strcmp(call->operands[i], "--") == 0) return EXIT_COMPLETE_FILES;
        take_word(&position, call->operands[i]);
    }
    const char *typed = call->operands[call->operand_count - 1];
    if (position.awaiting != NULL)
        return offer_values(&position, position.awaiting->type, position.awaiting->placeholder,
                            typed);
    if (position.command == NULL) {
        offer_commands(&position, typed);
    } else if (typed[0] == '-') {
        offer_options(position.command, typed);
    } else {
        const struct command_operand *operand =
            command_operand_at(position.command, position.operands);
        if (operand != NULL)
            return offer_values(&position, operand->type, operand->placeholder, typed);
    }
    return EXIT_DONE;
}

const struct command complete_command = {
    .name = "complete",
    .summary = "Print what the last word of a command line could become",
    .details = "A word a line. The exit status is 3 if the shell should complete a local file.",
    .example = "pawl complete -- get /ser",
    .traits = COMMAND_HIDDEN,
    .operands = OPERANDS({"WORD", ARGUMENT_TEXT, .repeats = true}),
    .run = run_complete,
};
