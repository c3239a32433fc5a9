/* The man page, written from the tables that --help reads. */
#include "tools/pawl/frame/help.h"
#include "tools/pawl/frame/report.h"

static const char opening[] =
    ".TH PAWL 1 \"\" \"Pawl " PAWL_RELEASE "\" \"Pawl Manual\"\n"
    ".SH NAME\n"
    "pawl \\- locks, elections and small files, kept by a replicated cell\n"
    ".SH SYNOPSIS\n"
    ".B pawl\n"
    ".I command\n"
    ".RI [ option \"...] [\" operand ...]\n"
    ".SH DESCRIPTION\n"
    "Options may come before or after operands.\n"
    "A duration is written 500ms, 12s, 1.5m or 2h; a bare number is seconds.\n"
    "In JSON, contents are under\n.BR value ,\nor\n.B value_base64\nif they are not UTF\\-8.\n";

static const char closing[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nDone.\n"
    ".TP\n1\nThe answer is no, or something failed on this host.\n"
    ".TP\n2\nWrong usage or configuration.\n"
    ".TP\n69\nThe cell could not be reached, and nothing was done.\n"
    ".TP\n74\nThe cell was lost during a request, which may have taken effect.\n"
    ".TP\n75\nBusy, or the wait ran out.\n"
    ".TP\n76\nThat revision has left the history.\n"
    ".TP\n77\nNot permitted.\n"
    ".TP\n79\nThe lock was lost while the command ran.\n"
    ".PP\nAfter running a command, pawl exits with that command's status: 128 + N for signal N,\n"
    "and 126 or 127 if it could not start.\n"
    ".SH FILES\n"
    "The configuration is the first of\n.BR \\-\\-config ,\n.BR $PAWL_CONFIG ,\n"
    ".I $XDG_CONFIG_HOME/pawl/client.conf\nand\n.IR /etc/pawl/client.conf .\n"
    ".SH SEE ALSO\n"
    ".BR pawld (8)\n";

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

static void print_command(const struct command *command)
{
    struct buffer text = {0};
    help_write_usage(&text, command);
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

static int run_manual(struct invocation *call)
{
    fputs(opening, stdout);
    for (const struct command_group *const *group = call->groups; *group != NULL; group++) {
        if ((*group)->title != NULL) printf(".SH \"Commands: %s\"\n", (*group)->title);
        for (const struct command *const *command = (*group)->commands; *command; command++) {
            if (((*command)->traits & COMMAND_HIDDEN) == 0) print_command(*command);
        }
    }
    fputs(closing, stdout);
    return EXIT_DONE;
}

const struct command manual_command = {
    .name = "manual",
    .summary = "Print the man page",
    .example = "pawl manual | man -l -",
    .traits = COMMAND_HIDDEN,
    .run = run_manual,
};
