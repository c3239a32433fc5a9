#include "tools/pawl/operations/backup_file.h"

#include "common/base/file.h"
#include "common/command/progress.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/frame/scratch.h"
#include "tools/pawl/setup/pawld.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHUNK_BYTES (64 * 1024)

static int cannot_read(const char *file)
{
    return report(EXIT_USAGE, "cannot read %s: %s", file, strerror(errno));
}

static int copy_to_standard_input(int from, const char *file)
{
    FILE *copy;
    int status = scratch_open(&copy);
    if (status != EXIT_DONE) return status;
    uint8_t chunk[CHUNK_BYTES];
    for (ssize_t size; status == EXIT_DONE && (size = read(from, chunk, sizeof chunk)) != 0;) {
        int error =
            size > 0 ? file_write_descriptor(fileno(copy), bytes_of(chunk, (size_t)size)) : 0;
        if (error != 0) status = scratch_fail(error);
        if (size < 0 && errno != EINTR) status = cannot_read(file);
    }
    if (status == EXIT_DONE && dup2(fileno(copy), STDIN_FILENO) < 0) status = scratch_fail(errno);
    (void)fclose(copy);
    return status;
}

/* pawld maps a backup, so one that comes through a pipe is copied first. pawld inherits the copy.
 */
static int name_for_pawld(const char *file, const char **name)
{
    *name = "/dev/stdin";
    if (strcmp(file, "-") == 0) return copy_to_standard_input(STDIN_FILENO, "standard input");
    struct stat facts;
    if (access(file, R_OK) != 0 || stat(file, &facts) != 0) return cannot_read(file);
    if (!S_ISFIFO(facts.st_mode)) {
        *name = file;
        return EXIT_DONE;
    }
    int from = open(file, O_RDONLY | O_CLOEXEC);
    if (from < 0) return cannot_read(file);
    int status = copy_to_standard_input(from, file);
    close(from);
    return status;
}

static int print_header(const struct invocation *call, const char *file, struct bytes said)
{
    json_t *header = json_loadb((const char *)said.data, said.size, 0, NULL);
    const char *cell, *lineage;
    json_int_t revision, nodes, taken_ms;
    int status = EXIT_DONE;
    if (json_unpack(header, "{s:s, s:s, s:I, s:I, s:I}", "cell", &cell, "lineage", &lineage,
                    "revision", &revision, "nodes", &nodes, "taken_ms", &taken_ms) != 0) {
        status = report(EXIT_NO, "pawld did not describe %s; use a pawld of this release", file);
    } else if (call->json) {
        output_json(json_pack("{s:s, s:s, s:I, s:I, s:s}", "cell", lineage, "cell_id", cell,
                              "revision", revision, "nodes", nodes, "taken_at",
                              time_words((uint64_t)taken_ms / 1000).text));
    } else {
        output_line("%s is whole: cell %s at revision %lld, with %lld nodes, taken %s.", file, cell,
                    revision, nodes, time_words((uint64_t)taken_ms / 1000).text);
    }
    json_decref(header);
    return status;
}

int backup_file_check(const struct invocation *call, const char *file)
{
    const char *name;
    struct buffer said = {0};
    int status = name_for_pawld(file, &name);
    if (status == EXIT_DONE) status = pawld_run(PAWLD_ARGUMENTS("--check-backup", name), &said);
    if (status == EXIT_DONE)
        status = print_header(call, name == file ? file : "The backup", buffer_bytes(&said));
    buffer_free(&said);
    return status;
}

/* Returns an errno value. */
static int pass_lines_on(int from)
{
    bool shows_progress = !isatty(STDOUT_FILENO);
    uint8_t chunk[CHUNK_BYTES];
    uint64_t lines = 0;
    int error = 0;
    ssize_t size;
    while (error == 0 && (size = TEMP_FAILURE_RETRY(read(from, chunk, sizeof chunk))) > 0) {
        error = file_write_descriptor(STDOUT_FILENO, bytes_of(chunk, (size_t)size));
        for (ssize_t i = 0; i < size; i++) lines += chunk[i] == '\n';
        if (shows_progress) progress_show("Extracting", lines, 0);
    }
    progress_clear();
    return error;
}

int backup_file_extract(const char *root, const char *file)
{
    const char *name;
    int status = name_for_pawld(file, &name), ends[2];
    if (status != EXIT_DONE) return status;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return report(EXIT_NO, "cannot run pawld: %s", strerror(errno));
    scratch_close_output_to_others();
    signal(SIGCHLD, SIG_DFL);
    pid_t pid;
    status = pawld_start(PAWLD_ARGUMENTS("--extract", root, "--restore", name), ends[1],
                         STDERR_FILENO, &pid);
    close(ends[1]);
    int error = status == EXIT_DONE ? pass_lines_on(ends[0]) : 0;
    close(ends[0]);
    if (status != EXIT_DONE) return status;
    if (error != 0) return report(EXIT_NO, "cannot write to standard output: %s", strerror(error));
    int outcome;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &outcome, 0)) > 0 && WIFEXITED(outcome))
        return WEXITSTATUS(outcome);
    return report(EXIT_NO, "pawld was killed; it needs as much memory as a replica of that cell");
}
