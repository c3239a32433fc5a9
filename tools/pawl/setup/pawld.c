#include "tools/pawl/setup/pawld.h"

#include "common/base/file.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/interruption.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ARGUMENTS = 32
};

static char *find_program(const char *name)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *beside = self != NULL ? file_path_beside(self, name) : NULL;
    free(self);
    if (beside != NULL && access(beside, X_OK) == 0) return beside;
    free(beside);
    return text_copy(text_of(name));
}

/* They would override the config file, and could point a trial replica at a real one's data. */
static void drop_replica_settings(void)
{
    char **kept = environ;
    for (char **entry = environ; *entry != NULL; entry++)
        if (strncmp(*entry, "PAWLD_", strlen("PAWLD_")) != 0) *kept++ = *entry;
    *kept = NULL;
}

static _Noreturn void become(char **words, pid_t parent, int output, int errors, int failure)
{
    /* A parent that died before the prctl sends no signal. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && setpgid(0, 0) == 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(errors, STDERR_FILENO) >= 0) {
        /* In the background, it may still have a message for the terminal. */
        signal(SIGTTOU, SIG_IGN);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        drop_replica_settings();
        execvp(words[0], words);
    }
    int error = errno;
    file_write_descriptor(failure, bytes_of(&error, sizeof error));
    _exit(EXIT_CANNOT_RUN);
}

/* Returns 0 once the program is running, or an errno value. */
static int spawn(char **words, int output, int errors, pid_t *pid)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0) return errno;
    pid_t parent = getpid();
    *pid = fork();
    if (*pid == 0) become(words, parent, output, errors, failure[1]);
    int error = *pid < 0 ? errno : 0;
    close(failure[1]);
    if (TEMP_FAILURE_RETRY(read(failure[0], &error, sizeof error)) > 0) waitpid(*pid, NULL, 0);
    close(failure[0]);
    return error;
}

/* The caller frees the first word. */
static void compose(char *words[MAX_ARGUMENTS], const char *name, const char *const *arguments)
{
    words[0] = find_program(name);
    for (size_t i = 0; arguments[i] != NULL; i++) {
        INVARIANT(i + 2 < MAX_ARGUMENTS);
        words[i + 1] = (char *)arguments[i];
    }
}

static int report_absence(const char *name, int error)
{
    return report(EXIT_USAGE,
                  "cannot run %s: %s; this command needs it beside pawl or on PATH, from the "
                  "package or the self-contained program of that name",
                  name, strerror(error));
}

static int start(const char *name, const char *const *arguments, int output, int errors, pid_t *pid)
{
    char *words[MAX_ARGUMENTS] = {0};
    compose(words, name, arguments);
    int error = spawn(words, output, errors, pid);
    free(words[0]);
    if (error == 0) return EXIT_DONE;
    *pid = 0;
    return report_absence(name, error);
}

int pawld_start(const char *const *arguments, int output, int errors, pid_t *pid)
{
    return start("pawld", arguments, output, errors, pid);
}

int gateway_start(const char *const *arguments, int output, pid_t *pid)
{
    return start("pawl-gateway", arguments, output, output, pid);
}

int gateway_become(const char *const *arguments)
{
    char *words[MAX_ARGUMENTS] = {0};
    compose(words, "pawl-gateway", arguments);
    execvp(words[0], words);
    int error = errno;
    free(words[0]);
    return report_absence("pawl-gateway", error);
}

static int finish(pid_t pid, int output_pipe, struct buffer *output)
{
    uint8_t chunk[512];
    ssize_t count = 1;
    while (count != 0) {
        if (interruption_signal() != 0) kill(pid, SIGKILL);
        count = read(output_pipe, chunk, sizeof chunk);
        if (count > 0 && output != NULL) buffer_append(output, chunk, (size_t)count);
        if (count < 0 && errno != EINTR) break;
    }
    int outcome = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &outcome, 0)) < 0)
        return report(EXIT_NO, "cannot wait for pawld: %s", strerror(errno));
    if (interruption_signal() != 0) return EXIT_SIGNAL + interruption_signal();
    if (WIFEXITED(outcome)) return WEXITSTATUS(outcome);
    return report(EXIT_NO, "pawld was ended by a signal: %s", strsignal(WTERMSIG(outcome)));
}

int pawld_run(const char *const *arguments, struct buffer *output)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return report(EXIT_NO, "cannot run pawld: %s", strerror(errno));
    signal(SIGCHLD, SIG_DFL); /* Inherited as ignored, it would hide pawld's status. */
    pid_t pid = 0;
    int status = pawld_start(arguments, ends[1], STDERR_FILENO, &pid);
    close(ends[1]);
    if (status == EXIT_DONE) status = finish(pid, ends[0], output);
    close(ends[0]);
    return status;
}
