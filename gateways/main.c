#include "common/base/descriptor.h"
#include "common/command/complete.h"
#include "common/command/manual.h"
#include "common/command/parse.h"
#include "common/command/report.h"
#include "gateways/http/command.h"
#include "gateways/zookeeper/command.h"
#include "gateways/zookeeper/import/import.h"

#include <stdio.h>
#include <stdlib.h>

static const struct command_group http_commands = {
    "HTTP",
    COMMANDS(&http_command, &console_command),
};

static const struct command_group zookeeper_commands = {
    "ZooKeeper",
    COMMANDS(&zookeeper_command, &import_zookeeper_command, &manual_command, &complete_command),
};

static const struct command_group *const command_groups[] = {&http_commands, &zookeeper_commands,
                                                             NULL};

static const char *const synonyms[][2] = {{"zk", "zookeeper"}, {"import", "import-zookeeper"}, {0}};

static const char manual_closing[] =
    ".SH EXIT STATUS\n"
    ".TP\n0\nDone, or stopped by SIGTERM or SIGINT.\n"
    ".TP\n1\nSomething failed on this host, or the cell refused a change.\n"
    ".TP\n2\nWrong usage or configuration.\n"
    ".TP\n69\nAn import could not reach the cell or the ensemble. A gateway waits instead.\n"
    ".TP\n77\nNot permitted.\n"
    ".SH SEE ALSO\n"
    ".BR pawl (1),\n.BR pawld (8)\n";

static const struct tool pawl_gateway = {
    .name = "pawl-gateway",
    .summary = "serve other systems' clients from a Pawl cell",
    .introduction = "Serves other systems' clients from a Pawl cell.\n"
                    "To try it, run \"pawl ui\", or \"pawl dev /tmp/cell --zookeeper 2181\".\n",
    .groups = command_groups,
    .synonyms = synonyms,
    .manual_section = 8,
    .manual_description = "A gateway is a client of the cell, and keeps nothing of its own.\n"
                          "It logs to standard error.\n",
    .manual_closing = manual_closing,
};

int main(int count, char **arguments)
{
    if (!descriptor_reserve_standard()) return EXIT_NO;
    struct invocation call = {.tool = &pawl_gateway};
    int status = parse_command_line(count, arguments, &call);
    if (status == EXIT_DONE && call.command != NULL) status = call.command->run(&call);
    free((void *)call.operands);
    if (status == EXIT_DONE && (fflush(stdout) != 0 || ferror(stdout)))
        return report(EXIT_NO, "cannot write to standard output");
    return status;
}
