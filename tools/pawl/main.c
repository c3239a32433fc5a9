#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/parse.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/run/first_process.h"
#include "tools/pawl/run/signals.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Were one left closed, a socket would take its number and receive our output. Opened the wrong way
 * round, it still fails as a closed one would. */
static void reserve_standard_descriptors(void)
{
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) >= 0) continue;
        int flags = descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY;
        if (open("/dev/null", flags | O_CLOEXEC) < 0) exit(EXIT_NO);
    }
}

int main(int count, char **arguments)
{
    reserve_standard_descriptors();
    first_process_fork();
    struct invocation call = {0};
    int status = parse_command_line(count, arguments, &call);
    if (status == EXIT_DONE && call.command != NULL) {
        connect_export_config(&call);
        status = call.command->run(&call);
    }
    disconnect(&call, status);
    int written = output_flush();
    free((void *)call.operands);
    signals_exit();
    return status != EXIT_DONE ? status : written;
}
