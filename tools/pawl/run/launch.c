#include "tools/pawl/run/launch.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

struct child_outcome launch_failure(int error)
{
    int status = error == ENOENT ? EXIT_NO_PROGRAM : EXIT_CANNOT_RUN;
    return (struct child_outcome){CHILD_NOT_RUN, status, error};
}

/* The file that execvp would find, or NULL. */
static FILE *open_program(const char *program)
{
    if (strchr(program, '/') != NULL) return fopen(program, "re");
    FILE *file = NULL;
    for (const char *folder = getenv("PATH"); folder != NULL && file == NULL;) {
        int size = (int)strcspn(folder, ":");
        char *path = memory_format("%.*s%s%s", size, folder, size > 0 ? "/" : "", program);
        if (access(path, X_OK) == 0) file = fopen(path, "re");
        free(path);
        folder = folder[size] == ':' ? folder + size + 1 : NULL;
    }
    return file;
}

/* The kernel also gives ENOENT for a program that exists, if what must run it does not. */
void launch_report_failure(const char *program, int error)
{
    FILE *file = error == ENOENT ? open_program(program) : NULL;
    if (file == NULL) {
        bool looks_like_shell = error == ENOENT && strpbrk(program, " |;&<>$") != NULL;
        report_note("cannot run %s: %s%s", program, strerror(error),
                    looks_like_shell ? "; for a line of shell, use -- sh -c 'LINE'" : "");
        return;
    }
    char line[256];
    bool is_script = fgets(line, sizeof line, file) != NULL && strncmp(line, "#!", 2) == 0;
    fclose(file);
    if (!is_script)
        report_note("cannot run %s: the loader that it was built for is not on this host", program);
    else if (strchr(line, '\r') != NULL)
        report_note("cannot run %s: its #! line ends in CRLF; give it Unix line endings", program);
    else
        report_note("cannot run %s: the interpreter in its line \"%.*s\" does not exist", program,
                    (int)strcspn(line, "\n"), line);
}

static _Noreturn void give_up(int gate, struct child_outcome outcome)
{
    send(gate, &outcome, sizeof outcome, MSG_NOSIGNAL);
    _exit(0);
}

/* A file rather than a pipe, so that nobody has to feed it. */
static bool replace_input(struct bytes input)
{
    int file = memfd_create("input", 0);
    if (file < 0 || file_write_descriptor(file, input) != 0) return false;
    if (lseek(file, 0, SEEK_SET) < 0 || dup2(file, STDIN_FILENO) < 0) return false;
    return file == STDIN_FILENO || close(file) == 0;
}

static bool leave_terminal(void)
{
    int null = open("/dev/null", O_RDWR);
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        if (dup2(null, standard) < 0) return false;
    return setsid() >= 0;
}

static bool prepare(const struct child_plan *plan)
{
    if (plan->kind == CHILD_PROBE && !leave_terminal()) return false;
    if (plan->input != NULL && !replace_input(*plan->input)) return false;
    if (plan->folder != NULL && chdir(plan->folder) < 0) return false;
    if (plan->output != 0 &&
        (dup2(plan->output, STDOUT_FILENO) < 0 || dup2(plan->output, STDERR_FILENO) < 0))
        return false;
    for (char *const *setting = plan->environment; setting != NULL && *setting != NULL; setting++)
        if (putenv(*setting) != 0) return false;
    return true;
}

/* The stop signal must work even if pawl was given it ignored or blocked. A script starts its
 * background jobs with SIGINT and SIGQUIT ignored. */
static void admit_stop_signal(int number)
{
    if (number == 0) return;
    signal(number, SIG_DFL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void launch_command(const struct child_plan *plan, int gate)
{
    /* If the supervisor died before this call, the gate never opens. */
    if (plan->kind != CHILD_INDEPENDENT) prctl(PR_SET_PDEATHSIG, SIGKILL);
    uint64_t start_by_ms;
    if (recv(gate, &start_by_ms, sizeof start_by_ms, 0) != sizeof start_by_ms) _exit(EXIT_NO);

    if (!prepare(plan)) give_up(gate, launch_failure(errno));
    if (clock_now_ms() >= start_by_ms) give_up(gate, (struct child_outcome){CHILD_TOO_LATE});
    signals_restore();
    admit_stop_signal(plan->stop_signal);
    execvp(plan->program[0], plan->program);
    give_up(gate, launch_failure(errno));
}
