#include "tools/pawl/setup/pawld.h"
#include "tools/pawl/setup/setup.h"

#include "common/base/memory.h"

static int run_ui(struct invocation *call)
{
    static const char *const flags[] = {"--config", "--root", "--port"};
    const char *arguments[2 + 2 * COUNT_OF(flags)] = {"ui"};
    size_t count = 1;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const char *value = option_text(call, flags[i] + 2);
        if (value == NULL) continue;
        arguments[count++] = flags[i];
        arguments[count++] = value;
    }
    return gateway_become(arguments);
}

const struct command ui_command = {
    .name = "ui",
    .summary = "Show the cell in a browser",
    .details = "Serves the console on loopback, as your principal, until you press Ctrl-C. It "
               "prints the address to open, which holds a token that is new each time. Whoever has "
               "that address can act as you, so keep it to yourself.\n"
               "It needs pawl-gateway, beside pawl or on PATH.",
    .example = "pawl ui\n"
               "pawl ui --port 8080   # then, elsewhere: ssh -L 8080:127.0.0.1:8080 THIS-HOST",
    .options = OPTIONS(
        {"config", ARGUMENT_FILE, "FILE", "the client.conf to use, rather than $PAWL_CONFIG"},
        {"root", ARGUMENT_PATH, "PATH", "the node that is shown as / (/)"},
        {"port", ARGUMENT_NUMBER, "N", "the port (any that is free)", .maximum = UINT16_MAX}),
    .run = run_ui,
};
