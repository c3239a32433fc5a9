#include "common/command/manual.h"

#include "common/command/help.h"
#include "common/command/report.h"

#include <ctype.h>

/* Ends the line; `line_break` is what a newline within the text becomes. */
static void print_roff(const char *text, const char *line_break)
{
    fputs("\\&", stdout);
    for (; *text != '\0'; text++) {
        if (*text == '\n')
            printf("\n%s\\&", line_break);
        else if (*text == '\\')
            fputs("\\e", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'')
            fputs("\\(aq", stdout);
        else if (*text == '"')
            fputs("\\(dq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_command(const struct tool *tool, const struct command *command)
{
    struct buffer text = {0};
    help_write_usage(&text, tool, command);
    fputs(".SS ", stdout);
    print_roff((const char *)text.data, "");
    text.size = 0;
    buffer_format(&text, "%s.", command->summary);
    if (command->details != NULL) buffer_format(&text, " %s", command->details);
    print_roff((const char *)text.data, ".PP\n");

    const struct command_option *options[COMMAND_MAX_OPTIONS];
    size_t count = command_options(command, options);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(options[i]->name, "help") == 0) continue;
        text.size = 0;
        help_write_option(&text, options[i]);
        fputs(".TP\n.B ", stdout);
        print_roff((const char *)text.data, "");
        print_roff(options[i]->help, "");
    }
    buffer_free(&text);
    puts(".PP\n.RS\n.EX");
    print_roff(command->example, "");
    puts(".EE\n.RE");
}

static void print_opening(const struct tool *tool)
{
    fputs(".TH ", stdout);
    for (const char *letter = tool->name; *letter != '\0'; letter++) putchar(toupper(*letter));
    printf(" %d \"\" \"Pawl " PAWL_RELEASE "\" \"Pawl Manual\"\n"
           ".SH NAME\n%s \\- %s\n"
           ".SH SYNOPSIS\n.B %s\n.I command\n.RI [ option \"...] [\" operand ...]\n"
           ".SH DESCRIPTION\n"
           "Options may come before or after operands.\n"
           "A duration is written 500ms, 12s, 1.5m or 2h; a bare number is seconds.\n%s",
           tool->manual_section, tool->name, tool->summary, tool->name, tool->manual_description);
}

static int run_manual(struct invocation *call)
{
    const struct tool *tool = call->tool;
    print_opening(tool);
    for (const struct command_group *const *group = tool->groups; *group != NULL; group++) {
        if ((*group)->title != NULL) printf(".SH \"Commands: %s\"\n", (*group)->title);
        for (const struct command *const *command = (*group)->commands; *command; command++) {
            if (((*command)->traits & COMMAND_HIDDEN) == 0) print_command(tool, *command);
        }
    }
    fputs(".SH FILES\n"
          "The configuration is the first of\n.BR \\-\\-config ,\n.BR $PAWL_CONFIG ,\n"
          ".B $PAWL_REPLICA\nwith a variable for each other key,\n"
          ".I $XDG_CONFIG_HOME/pawl/client.conf\nand\n.IR /etc/pawl/client.conf .\n",
          stdout);
    fputs(tool->manual_closing, stdout);
    return EXIT_DONE;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Print the man page",
    .example = "pawl manual | man -l -",
    .traits = COMMAND_HIDDEN,
    .run = run_manual,
};
