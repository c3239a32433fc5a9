#include "client/json/json.h"
#include "common/api/backup_part.h"
#include "common/base/duration.h"
#include "common/base/file.h"
#include "tools/pawl/frame/connect.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/frame/scratch.h"
#include "tools/pawl/operations/backup_file.h"
#include "tools/pawl/operations/backup_header.h"
#include "tools/pawl/operations/operations.h"
#include "tools/pawl/setup/interruption.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_ATTEMPTS = 3
};

struct backup_download {
    const char *file;
    struct file_draft draft;
    uint64_t size;
    uint64_t revision;
    int write_error;
};

static int refuse(const struct backup_download *backup, const char *reason)
{
    return report(EXIT_USAGE,
                  "%s %s, so it was left alone and no backup was made. Choose another file, or "
                  "move this one away",
                  backup->file, reason);
}

/* A restored cell and a drill share their source's lineage, but not its id. The header alone
 * decides, so that a backup that is cut or damaged further on does not stop the next one. */
static int check_former(const struct backup_download *backup, int descriptor)
{
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode))
        return refuse(backup, "is not an ordinary file");
    if (facts.st_size == 0)
        return facts.st_uid == geteuid() ? EXIT_DONE : refuse(backup, "belongs to another user");
    struct backup_summary former, fresh;
    if (!backup_header_read(descriptor, &former))
        return refuse(backup, "is not a Pawl backup, or is too damaged to say of which cell");
    if (!backup_header_read(backup->draft.descriptor, &fresh))
        return report(EXIT_NO, "cannot read the header of the new backup, so %s was left alone",
                      backup->file);
    if (former.cell == fresh.cell) return EXIT_DONE;
    char reason[160];
    snprintf(reason, sizeof reason, "is a backup of another cell, %s, and this is %s%s",
             hex_words(former.cell).text, hex_words(fresh.cell).text,
             former.lineage == fresh.lineage ? " (a restore gives a cell a new id)" : "");
    return refuse(backup, reason);
}

static int check_replaceable(const struct backup_download *backup)
{
    int descriptor = open(backup->draft.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (descriptor < 0 && errno == ENOENT) return EXIT_DONE;
    if (descriptor < 0) {
        return report(EXIT_USAGE, "cannot read %s to see what it holds: %s; no backup was made",
                      backup->file, strerror(errno));
    }
    int status = check_former(backup, descriptor);
    close(descriptor);
    return status;
}

static void show_progress(const struct backup_download *backup, bool is_over)
{
    if (!isatty(STDERR_FILENO)) return;
    fputs("\r\033[K", stderr);
    if (!is_over)
        fprintf(stderr, "Copying revision %" PRIu64 ": %s", backup->revision,
                size_format(backup->size).text);
}

static enum pawl_status copy_parts(struct backup_download *backup, struct pawl_client *client)
{
    enum pawl_status status = PAWL_OK;
    bool more = true;
    for (uint64_t part = 0; more && backup->write_error == 0 && interruption_signal() == 0;) {
        struct pawl_call *answer;
        status = pawl_cell_backup(client, part, NULL, &answer);
        const struct pawl_result *result = pawl_call_result(answer);
        backup->write_error = file_write_descriptor(
            backup->draft.descriptor, bytes_of(result->contents, result->contents_size));
        backup->size += result->contents_size;
        if (part == 0) backup->revision = result->revision;
        more = status == PAWL_OK && result->more;
        part = result->position;
        pawl_call_free(answer);
        show_progress(backup, false);
    }
    show_progress(backup, true);
    return status;
}

static int copy(struct backup_download *backup, struct pawl_client *client)
{
    enum pawl_status status = copy_parts(backup, client);
    for (int attempt = 1; attempt < MAX_ATTEMPTS && status_is_outage(status) && backup->size > 0;
         attempt++) {
        report_note("the master was lost during the backup; starting again");
        backup->size = 0;
        if (ftruncate(backup->draft.descriptor, 0) != 0) backup->write_error = errno;
        status = copy_parts(backup, client);
    }
    if (interruption_signal() != 0) return EXIT_SIGNAL + interruption_signal();
    if (status != PAWL_OK) return report_status(status);
    int error = backup->write_error;
    if (error == 0) {
        /* Judged last, since the file may have changed while the copy ran. */
        int verdict = check_replaceable(backup);
        if (verdict != EXIT_DONE) return verdict;
        error = file_draft_commit(&backup->draft, S_IRUSR | S_IWUSR);
    }
    if (error == 0) return EXIT_DONE;
    return report(EXIT_NO, "cannot write %s: %s; no backup was made", backup->file,
                  strerror(error));
}

/* A cell of version 1 keeps no such time, and the first release knows of no such part. */
static void tell_cell_it_is_stored(struct pawl_client *client)
{
    enum pawl_status status = pawl_cell_backup(client, BACKUP_PART_STORED, NULL, NULL);
    if (status_is_outage(status)) status = pawl_cell_backup(client, BACKUP_PART_STORED, NULL, NULL);
    if (status != PAWL_OK && status != PAWL_UNSUPPORTED && status != PAWL_NOT_FOUND)
        report_note("the backup is whole, but the cell's metrics may not show it: %s",
                    pawl_message());
}

static void print_backup(const struct invocation *call, const struct backup_download *backup)
{
    if (!call->json) {
        output_line("Wrote revision %" PRIu64 " to %s (%s).", backup->revision, backup->file,
                    size_format(backup->size).text);
        return;
    }
    json_t *object = json_object();
    json_put_text(object, "file", backup->file);
    json_put_number(object, "revision", backup->revision);
    json_put_number(object, "bytes", backup->size);
    output_json(object);
}

static int take_backup(struct invocation *call, const char *file)
{
    struct stat facts;
    if (stat(file, &facts) == 0 && !S_ISREG(facts.st_mode))
        return report_usage(call,
                            "%s is not an ordinary file, which a backup needs in order to appear "
                            "whole; for standard output, give -",
                            file);
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    signal(SIGXFSZ, SIG_IGN);
    interruption_defer();
    struct backup_download backup = {file};
    int error = file_draft_open(&backup.draft, file);
    status = error == 0 ? copy(&backup, client)
                        : report(EXIT_USAGE, "cannot write %s: %s", file, file_error_text(error));
    file_draft_close(&backup.draft);
    interruption_resume();
    if (status != EXIT_DONE) return status;
    tell_cell_it_is_stored(client);
    print_backup(call, &backup);
    return EXIT_DONE;
}

/* What has gone down a pipe cannot be taken back, so this never starts again. */
static int stream_backup(struct invocation *call)
{
    if (call->json) return report_usage(call, "--json needs standard output, so name a FILE");
    if (isatty(STDOUT_FILENO))
        return report_usage(call, "a backup is not text: redirect standard output, or name a FILE");
    struct pawl_client *client;
    int status = connect_client(call, &client);
    if (status != EXIT_DONE) return status;
    scratch_close_output_to_others();
    struct backup_download backup = {.draft.descriptor = STDOUT_FILENO};
    enum pawl_status copied = copy_parts(&backup, client);
    /* A pipe or a socket cannot be synced. */
    if (backup.write_error == 0 && fsync(STDOUT_FILENO) != 0 && errno != EINVAL && errno != EROFS)
        backup.write_error = errno;
    if (backup.write_error != 0)
        return report(EXIT_NO, "cannot write to standard output: %s; the backup is cut short",
                      strerror(backup.write_error));
    if (copied == PAWL_NOT_FOUND)
        return report(EXIT_NO, "the backup is cut short, because the cell gave up waiting for the "
                               "reader of standard output: back up to a file first");
    if (copied != PAWL_OK) {
        status = report_status(copied);
        return backup.size == 0 ? status : report(status, "the backup is cut short: discard it");
    }
    tell_cell_it_is_stored(client);
    return EXIT_DONE;
}

static int run_backup(struct invocation *call)
{
    const char *file = call->operands[0], *root = option_text(call, "extract");
    if (root != NULL && option_given(call, "check"))
        return report_usage(call, "--extract checks the backup too, so leave --check out");
    if (root != NULL) return backup_file_extract(root, file);
    if (option_given(call, "check")) return backup_file_check(call, file);
    return strcmp(file, "-") == 0 ? stream_backup(call) : take_backup(call, file);
}

const struct command backup_command = {
    .name = "backup",
    .summary = "Copy one revision of the whole cell to a file, while it runs",
    .details = "FILE appears whole or not at all, and only its owner can read it. If it exists, it "
               "must be empty or a backup of this same cell; a restored cell counts as another. "
               "\"pawl init --restore FILE\" makes a new cell from it.\n"
               "A FILE of - is standard output, or with --check and --extract standard input.",
    .example = "pawl backup monday.pawl\npawl backup --check monday.pawl\npawl backup - | gzip > "
               "monday.pawl.gz\n"
               "pawl backup --extract /app monday.pawl | pawl import /app-monday -",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS,
    .operands = OPERANDS({"FILE", ARGUMENT_FILE}),
    .options = OPTIONS({"check", ARGUMENT_FLAG, NULL,
                        "only test that FILE is whole and unaltered; needs pawld, but no cell"},
                       {"extract", ARGUMENT_PATH, "PATH",
                        "print that subtree of FILE as an export; needs pawld, but no cell"}),
    .run = run_backup,
};
