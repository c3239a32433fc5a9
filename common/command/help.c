#include "common/command/help.h"

enum {
    PAGE_WIDTH = 80,
    SUMMARY_COLUMN = 17,
    OPTION_COLUMN = 26
};

/* Continues a line that has reached `column`, and ends it. */
static void print_wrapped(FILE *stream, const char *text, int column, int indent)
{
    while (*text != '\0') {
        int size = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + size > PAGE_WIDTH) {
            fputc('\n', stream);
            column = 0;
        }
        int gap = column > indent ? 1 : indent - column;
        column += fprintf(stream, "%*s%.*s", gap, "", size, text);
        text += size;
        if (*text == '\n') {
            fputs("\n\n", stream);
            column = 0;
        }
        text += *text != '\0';
    }
    fputc('\n', stream);
}

static void print_entry(FILE *stream, const char *term, const char *meaning, int indent)
{
    int column = fprintf(stream, "  %s", term);
    if (column + 2 > indent) {
        fputc('\n', stream);
        column = 0;
    }
    print_wrapped(stream, meaning, column, indent);
}

void help_list(const struct tool *tool, FILE *stream, const char *family)
{
    if (family != NULL)
        fprintf(stream, "Usage: %s %s COMMAND [OPTION...] [OPERAND...]\n\n", tool->name, family);
    else
        fprintf(stream, "Usage: %s COMMAND [OPTION...] [OPERAND...]\n\n%s", tool->name,
                tool->introduction);
    for (const struct command_group *const *group = tool->groups; *group != NULL; group++) {
        if (family == NULL && (*group)->title != NULL) fprintf(stream, "\n%s:\n", (*group)->title);
        for (const struct command *const *command = (*group)->commands; *command; command++) {
            if (((*command)->traits & COMMAND_HIDDEN) != 0) continue;
            if (family != NULL && command_within(*command, family) == NULL) continue;
            print_entry(stream, (*command)->name, (*command)->summary, SUMMARY_COLUMN);
        }
    }
    fprintf(stream,
            "\nEvery command has --help, with an example. \"%s --version\" names the release.\n",
            tool->name);
}

void help_write_option(struct buffer *out, const struct command_option *option)
{
    if (option->letter != '\0') buffer_format(out, "-%c, ", option->letter);
    buffer_format(out, "--%s", option->name);
    if (option->type != ARGUMENT_FLAG) buffer_format(out, " %s", option->placeholder);
}

void help_write_usage(struct buffer *out, const struct tool *tool, const struct command *command)
{
    buffer_format(out, "%s %s [OPTION...]", tool->name, command->name);
    for (const struct command_operand *operand = command->operands;
         operand != NULL && operand->placeholder != NULL; operand++) {
        buffer_format(out, " %s%s%s%s", operand->optional ? "[" : "", operand->placeholder,
                      operand->repeats ? "..." : "", operand->optional ? "]" : "");
    }
    for (const struct command_option *option = command->options; option && option->name; option++) {
        if (option->required) buffer_format(out, " --%s %s", option->name, option->placeholder);
    }
    if ((command->traits & COMMAND_RUNS) != 0) buffer_format(out, " -- COMMAND...");
    if ((command->traits & COMMAND_MAY_RUN) != 0) buffer_format(out, " [-- COMMAND...]");
}

void help_command(const struct tool *tool, const struct command *command)
{
    struct buffer text = {0};
    help_write_usage(&text, tool, command);
    printf("Usage: %s\n\n%s.\n", (const char *)text.data, command->summary);
    if (command->details != NULL) {
        putchar('\n');
        print_wrapped(stdout, command->details, 0, 0);
    }
    puts("\nOptions:");
    const struct command_option *options[COMMAND_MAX_OPTIONS];
    size_t count = command_options(command, options);
    for (size_t i = 0; i < count; i++) {
        text.size = 0;
        help_write_option(&text, options[i]);
        print_entry(stdout, (const char *)text.data, options[i]->help, OPTION_COLUMN);
    }
    buffer_free(&text);
    puts("\nExample:");
    for (const char *line = command->example; *line != '\0'; line += *line == '\n') {
        int size = (int)strcspn(line, "\n");
        printf("  %.*s\n", size, line);
        line += size;
    }
}
