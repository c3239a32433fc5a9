#include "common/base/log.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(log, .timeout = 120);

static FILE *capture_standard_error(void)
{
    int ends[2];
    cr_assert(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO);
    return fdopen(ends[0], "r");
}

Test(log, a_client_cannot_forge_a_line)
{
    FILE *output = capture_standard_error();
    log_warning("refused %s", "eve\nerror: \x1b[31m");
    char line[200];
    cr_assert_not_null(fgets(line, sizeof line, output));
    cr_assert_str_eq(strchr(line, 'Z'), "Z warning: refused eve\\nerror: \\x1b[31m\n");
    fclose(output);
}

Test(log, a_blocked_reader_stalls_nobody_and_is_told_what_it_missed)
{
    enum {
        LINES = 3000
    };
    FILE *output = capture_standard_error();
    log_start_writer();
    for (int i = 0; i < LINES; i++) log_info("%0500d", i);
    cr_assert_lt(0, log_dropped_count());

    unsigned long written = 0;
    unsigned long dropped = 0;
    char line[600];
    while (written + dropped < LINES && fgets(line, sizeof line, output) != NULL) {
        const char *notice = strstr(line, "dropped ");
        if (notice != NULL)
            dropped += strtoul(notice + strlen("dropped "), NULL, 10);
        else
            written++;
    }
    cr_assert_eq(written + dropped, LINES);
    cr_assert_eq(dropped, log_dropped_count());
    fclose(output);
}
