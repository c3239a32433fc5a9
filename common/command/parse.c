#include "common/command/parse.h"

#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/command/argument.h"
#include "common/command/help.h"
#include "common/command/report.h"
#include "common/command/suggest.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DEFAULT_TIMEOUT_MS = 10000,
    GETOPT_OPERAND = 1,
    GETOPT_FIRST_LONG = 256
};

struct line {
    int count;
    char **words;
    const struct tool *tool;
};

static bool line_has(const struct line *line, const char *option)
{
    for (int i = 1; i < line->count && strcmp(line->words[i], "--") != 0; i++) {
        if (strcmp(line->words[i], option) == 0) return true;
    }
    return false;
}

/* Removes and returns the first word that is not an option; NULL if there is none. */
static const char *take_word(struct line *line)
{
    for (int i = 1; i < line->count && strcmp(line->words[i], "--") != 0; i++) {
        const char *word = line->words[i];
        if (strcmp(word, "--config") == 0 || strcmp(word, "--timeout") == 0) i++;
        if (word[0] == '-') continue;
        memmove(&line->words[i], &line->words[i + 1], (size_t)(line->count-- - i) * sizeof word);
        return word;
    }
    return NULL;
}

/* Returns NULL if `word` is no synonym, or `family` has no command of that meaning. */
static const char *command_meant_by(const struct tool *tool, const char *family, const char *word)
{
    const char *meant = NULL;
    for (size_t i = 0; tool->synonyms != NULL && tool->synonyms[i][0] != NULL; i++) {
        if (strcmp(word, tool->synonyms[i][0]) == 0) meant = tool->synonyms[i][1];
    }
    if (meant == NULL || family == NULL) return meant;
    const struct command *command;
    for (size_t i = 0; (command = command_at(tool->groups, i)) != NULL; i++) {
        const char *spelling = command_within(command, family);
        if (spelling != NULL && strcmp(spelling, meant) == 0) return command->name;
    }
    return NULL;
}

static int report_unknown_command(const struct line *line, const char *family, const char *word)
{
    const struct tool *tool = line->tool;
    const char *reason =
        family == NULL && tool->explain_absence != NULL ? tool->explain_absence(word) : NULL;
    if (reason != NULL) return report(EXIT_USAGE, "there is no command \"%s\": %s", word, reason);
    struct suggestion suggestion = {text_of(word)};
    const struct command *command;
    for (size_t i = 0; (command = command_at(line->tool->groups, i)) != NULL; i++) {
        if ((command->traits & COMMAND_HIDDEN) != 0) continue;
        const char *spelling = family != NULL ? command_within(command, family) : command->name;
        if (spelling == NULL) continue;
        size_t size = strcspn(spelling, " ");
        suggestion_consider(&suggestion, (struct text){spelling, size}, command->name);
        if (spelling[size] == ' ')
            suggestion_consider(&suggestion, text_of(spelling + size + 1), command->name);
    }
    const char *meant = command_meant_by(tool, family, word);
    if (meant != NULL) suggestion.best = meant;
    const char *space = family != NULL ? " " : "";
    family = family != NULL ? family : "";
    if (suggestion.best != NULL) {
        return report(EXIT_USAGE, "there is no command \"%s%s%s\"; did you mean \"%s %s\"?", family,
                      space, word, tool->name, suggestion.best);
    }
    return report(EXIT_USAGE, "there is no command \"%s%s%s\"; \"%s %s%s--help\" lists them",
                  family, space, word, tool->name, family, space);
}

static int find_subcommand(struct line *line, const char *family, bool wants_help,
                           const struct command **found)
{
    const char *word = take_word(line);
    if (word == NULL) {
        help_list(line->tool, wants_help ? stdout : stderr, family);
        return wants_help ? EXIT_DONE : EXIT_USAGE;
    }
    for (size_t i = 0; (*found = command_at(line->tool->groups, i)) != NULL; i++) {
        const char *second = command_within(*found, family);
        if (second != NULL && strcmp(second, word) == 0) return EXIT_DONE;
    }
    return report_unknown_command(line, family, word);
}

/* Leaves `found` NULL if the line names no command. */
static int find_command(struct line *line, const char *word, bool wants_help,
                        const struct command **found)
{
    if (word == NULL) {
        help_list(line->tool, wants_help ? stdout : stderr, NULL);
        return wants_help ? EXIT_DONE : EXIT_USAGE;
    }
    const struct command *command;
    for (size_t i = 0; (command = command_at(line->tool->groups, i)) != NULL; i++) {
        if (command_within(command, word)) return find_subcommand(line, word, wants_help, found);
        if (strcmp(command->name, word) != 0) continue;
        *found = command;
        return EXIT_DONE;
    }
    return report_unknown_command(line, NULL, word);
}

static bool has_free_form_operand(const struct command *command)
{
    for (const struct command_operand *operand = command->operands;
         operand != NULL && operand->placeholder != NULL; operand++) {
        if (operand->type == ARGUMENT_TEXT || operand->type == ARGUMENT_FILE) return true;
    }
    return false;
}

static int report_unknown_option(const struct invocation *call, const char *word)
{
    const char *name = word + strspn(word, "-");
    struct suggestion suggestion = {{name, strcspn(name, "=")}};
    for (size_t i = 0; i < call->value_count; i++) {
        const struct command_option *option = call->values[i].option;
        if (word[1] == '-' && text_equal(suggestion.typed, text_of(option->name)))
            return report_usage(call, "--%s takes no value", option->name);
        suggestion_consider(&suggestion, text_of(option->name), option->name);
    }
    if (suggestion.best != NULL)
        return report_usage(call, "there is no option %s; did you mean --%s?", word,
                            suggestion.best);
    if ((call->command->traits & (COMMAND_RUNS | COMMAND_MAY_RUN)) != 0)
        return report_usage(call, "there is no option %s; put \"--\" before a command to run",
                            word);
    if (!has_free_form_operand(call->command))
        return report_usage(call, "there is no option %s", word);
    return report_usage(
        call, "there is no option %s; put \"--\" before an operand that starts with \"-\"", word);
}

static int take_option(struct invocation *call, int code, const char *word)
{
    if (code == ':') return report_usage(call, "%s needs a value", word);
    for (size_t i = 0; i < call->value_count; i++) {
        struct option_value *value = &call->values[i];
        const struct command_option *option = value->option;
        if (code != GETOPT_FIRST_LONG + (int)i && code != option->letter) continue;
        /* getopt_long takes abbreviations, which a later release's options would break. */
        if (code >= GETOPT_FIRST_LONG && strcspn(word + 2, "=") != strlen(option->name)) break;
        if (value->text != NULL && option->type != ARGUMENT_FLAG && !option->repeats)
            return report_usage(call, "--%s is given twice", option->name);
        size_t most = option->max_repeats != 0 ? option->max_repeats : COMMAND_MAX_REPEATS;
        if (value->count == most)
            return report_usage(call, "--%s may be given %zu times at most", option->name, most);
        if (option->repeats) value->texts[value->count++] = optarg;
        value->text = option->type != ARGUMENT_FLAG ? optarg : "";
        return EXIT_DONE;
    }
    return report_unknown_option(call, word);
}

static int split_line(const struct line *line, struct invocation *call)
{
    const struct command_option *options[COMMAND_MAX_OPTIONS];
    struct option table[COMMAND_MAX_OPTIONS + 1] = {0};
    char letters[2 * COMMAND_MAX_OPTIONS + 3] = "-:";
    char *letter = letters + 2;
    call->value_count = command_options(call->command, options);
    for (size_t i = 0; i < call->value_count; i++) {
        bool takes_value = options[i]->type != ARGUMENT_FLAG;
        call->values[i].option = options[i];
        table[i] = (struct option){options[i]->name, takes_value, NULL, GETOPT_FIRST_LONG + (int)i};
        if (options[i]->letter != '\0') *letter++ = options[i]->letter;
        if (options[i]->letter != '\0' && takes_value) *letter++ = ':';
    }
    call->operands = memory_zeroed((size_t)line->count * sizeof(char *));
    for (;;) {
        const char *word = line->words[optind];
        int code = getopt_long(line->count, line->words, letters, table, NULL);
        if (code == -1) break;
        if (code == GETOPT_OPERAND) {
            call->operands[call->operand_count++] = optarg;
            continue;
        }
        int status = take_option(call, code, word);
        if (status != EXIT_DONE) return status;
    }
    if ((call->command->traits & (COMMAND_RUNS | COMMAND_MAY_RUN)) != 0) {
        call->program = optind < line->count ? &line->words[optind] : NULL;
        return EXIT_DONE;
    }
    while (optind < line->count) call->operands[call->operand_count++] = line->words[optind++];
    return EXIT_DONE;
}

static int check_options(struct invocation *call)
{
    for (size_t i = 0; i < call->value_count; i++) {
        struct option_value *value = &call->values[i];
        const struct command_option *option = value->option;
        if (value->text == NULL && option->required)
            return report_usage(call, "--%s %s is missing", option->name, option->placeholder);
        if (value->text == NULL) continue;
        char label[64];
        snprintf(label, sizeof label, "--%s", option->name);
        int status = argument_check(call, label, option, value->text, &value->number);
        for (size_t j = 0; j < value->count && status == EXIT_DONE; j++)
            status = argument_check(call, label, option, value->texts[j], &value->number);
        if (status != EXIT_DONE) return status;
    }
    return EXIT_DONE;
}

static void drop_final_slash(char *path)
{
    size_t size = strlen(path);
    if (size > 1 && path[size - 1] == '/' && path[size - 2] != '/') path[size - 1] = '\0';
}

static int check_operands(const struct invocation *call)
{
    const struct command *command = call->command;
    size_t count = call->operand_count;
    bool has_program = call->program != NULL || option_given(call, "command");
    if ((command->traits & COMMAND_RUNS) != 0 && !has_program)
        return report_usage(call, "the command to run is missing; put it after \"--\"");
    for (size_t i = 0; i < count; i++) {
        const struct command_operand *operand = command_operand_at(command, i);
        bool may_be_program = (command->traits & COMMAND_MAY_RUN) != 0 && !has_program;
        if (operand == NULL)
            return report_usage(call, "\"%s\" is one operand too many%s", call->operands[i],
                                may_be_program ? "; put a command to run after \"--\"" : "");
        if (operand->browses) drop_final_slash(call->operands[i]);
        struct command_option rule = {.type = operand->type, .placeholder = operand->placeholder};
        uint64_t number;
        int status = argument_check(call, operand->placeholder, &rule, call->operands[i], &number);
        if (status != EXIT_DONE) return status;
    }
    const struct command_operand *next = command_operand_at(command, count);
    if (next != NULL && !next->optional && next == command->operands + count)
        return report_usage(call, "%s is missing", next->placeholder);
    return EXIT_DONE;
}

int parse_command_line(int count, char **arguments, struct invocation *call)
{
    struct line line = {count, arguments, call->tool};
    report_set_name(call->tool->name);
    const char *word = take_word(&line);
    if (word == NULL ? line_has(&line, "--version") : strcmp(word, "version") == 0) {
        printf("%s %s\n", call->tool->name, PAWL_RELEASE);
        return EXIT_DONE;
    }
    bool said_help = word != NULL && strcmp(word, "help") == 0;
    if (said_help) word = take_word(&line);
    bool wants_help = said_help || line_has(&line, "--help") || line_has(&line, "-h");
    int status = find_command(&line, word, wants_help, &call->command);
    if (call->command == NULL) return status;

    status = split_line(&line, call);
    if (status != EXIT_DONE) return status;
    if (said_help || option_given(call, "help")) {
        help_command(call->tool, call->command);
        call->command = NULL;
        return EXIT_DONE;
    }
    status = check_options(call);
    if (status != EXIT_DONE) return status;
    call->json = option_given(call, "json");
    call->timeout_ms = option_number(call, "timeout", DEFAULT_TIMEOUT_MS);
    return check_operands(call);
}
