/* What a shell's completion script asks for, answered from the tables that --help reads. */
#include "common/base/memory.h"
#include "tools/pawl/frame/listing.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"

#include <stdlib.h>

enum {
    PATIENCE_MS = 700,
    MAX_PATHS = 1000,
    EXIT_COMPLETE_FILES = 3
};

/* What the words before the cursor say. */
struct position {
    const struct command_group *const *groups;
    const char *family;
    const struct command *command;
    const struct command_option *awaiting; /* The option whose value comes next. */
    size_t operands;
    const char *config;
};

static void offer(const char *typed, const char *prefix, struct text word)
{
    char *whole = memory_format("%s%.*s", prefix, TEXT_ARGUMENTS(word));
    if (strncmp(whole, typed, strlen(typed)) == 0) output_line("%s", whole);
    free(whole);
}

static void take_command_word(struct position *position, const char *word)
{
    const struct command *command;
    for (size_t i = 0; (command = command_at(position->groups, i)) != NULL; i++) {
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
    for (size_t i = 0; (command = command_at(position->groups, i)) != NULL; i++) {
        const char *name = family != NULL ? command_within(command, family) : command->name;
        if (name == NULL || (command->traits & COMMAND_HIDDEN) != 0) continue;
        struct text word = {name, strcspn(name, " ")};
        if (!text_equal(word, last)) offer(typed, "", word);
        last = word;
    }
}

static void offer_options(const struct command *command, const char *typed)
{
    const struct command_option *options[COMMAND_MAX_OPTIONS];
    size_t count = command_options(command, options);
    for (size_t i = 0; i < count; i++) offer(typed, "--", text_of(options[i]->name));
}

/* A cell that cannot be reached offers nothing, and says nothing in the middle of a prompt. */
static void offer_paths(const char *config, const char *typed)
{
    const char *slash = strrchr(typed, '/');
    char *parent =
        text_copy(slash != NULL && slash != typed ? (struct text){typed, (size_t)(slash - typed)}
                                                  : TEXT("/"));
    struct listing listing = {.path = parent};
    if (pawl_connect(PAWL_CLIENT_OPTIONS(.config = config, .timeout_ms = PATIENCE_MS), NULL,
                     &listing.session) == PAWL_OK) {
        const struct pawl_node *node;
        for (size_t seen = 0; seen < MAX_PATHS && (node = listing_next(&listing)) != NULL; seen++)
            offer(typed, node->path, text_of(node->stat.child_count > 0 ? "/" : ""));
        listing_end(&listing);
        pawl_session_close(listing.session, NULL, NULL);
    }
    free(parent);
}

static int offer_values(const struct position *position, enum argument_type type,
                        const char *choices, const char *typed)
{
    if (type == ARGUMENT_PATH || type == ARGUMENT_PREFIX) offer_paths(position->config, typed);
    for (; type == ARGUMENT_CHOICE && *choices != '\0'; choices += *choices == '|') {
        size_t size = strcspn(choices, "|");
        offer(typed, "", (struct text){choices, size});
        choices += size;
    }
    return type == ARGUMENT_FILE ? EXIT_COMPLETE_FILES : EXIT_DONE;
}

static int run_complete(struct invocation *call)
{
    struct position position = {call->groups};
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
