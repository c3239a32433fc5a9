#include "cell/daemon/volume.h"

#include "cell/core/blank/charter.h"
#include "cell/daemon/offline.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/hash.h"
#include "common/base/random.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define STATUS_REFUSED 2
#define MAX_BACKUP_BYTES ((size_t)64 << 30)
/* In a founder's data folder: the id of the cell that it was made for. */
#define FOUNDED_FILE "founded"

/* A volume that this process has locked. */
struct volume {
    int descriptor;
    char *data;
    char *mark;   /* These three are beside the data folder. */
    char *draft;  /* The data folder, while it is being made. */
    char *backup; /* What that is being restored from. */
};

static char *failure(const char *verb, const char *path, int error)
{
    if (error == 0) return NULL;
    return memory_format("cannot %s %s: %s", verb, path, file_error_text(error));
}

/* The caller ends with volume_close whatever the result. */
static char *volume_open(const struct config *config, struct volume *volume)
{
    char *data = text_copy(text_of(config->data));
    for (size_t size = strlen(data); size > 1 && data[size - 1] == '/';) data[--size] = '\0';
    char *folder = file_path_beside(data, ".");
    *volume = (struct volume){open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), data,
                              memory_format("%s.mark", data), memory_format("%s.draft", data),
                              memory_format("%s.draft-source", data)};
    char *problem = NULL;
    if (volume->descriptor < 0 || access(folder, W_OK) != 0 ||
        TEMP_FAILURE_RETRY(flock(volume->descriptor, LOCK_EX)) != 0)
        problem = memory_format("cannot use the folder that holds %s: %s; 'data' must name a "
                                "folder inside a volume that this user may write",
                                data, strerror(errno));
    free(folder);
    return problem;
}

static void volume_close(struct volume *volume)
{
    if (volume->descriptor >= 0) close(volume->descriptor);
    free(volume->data);
    free(volume->mark);
    free(volume->draft);
    free(volume->backup);
}

bool volume_is_blank(const struct config *config)
{
    DIR *folder = opendir(config->data);
    struct stat facts;
    /* A link that leads nowhere may be to a disk that is away. */
    if (folder == NULL) return errno == ENOENT && lstat(config->data, &facts) != 0;
    const struct dirent *entry = NULL;
    errno = 0;
    while ((entry = readdir(folder)) != NULL &&
           (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0))
        continue;
    bool is_empty = entry == NULL && errno == 0;
    closedir(folder);
    return is_empty;
}

/* Marks and cells' ids are kept in hex. Zero if the file is absent or holds something else. */
static uint64_t read_number(const char *path)
{
    struct buffer text = {0};
    bool is_sound = file_read(path, MARK_DIGITS, &text) == 0 && text.size == MARK_DIGITS;
    uint64_t number = is_sound ? strtoull((const char *)text.data, NULL, 16) : 0;
    buffer_free(&text);
    return number;
}

static char *write_number(const char *path, uint64_t number)
{
    char text[MARK_DIGITS + 1];
    (void)snprintf(text, sizeof text, "%016" PRIx64, number);
    return failure("write", path, file_write(path, bytes_of(text, MARK_DIGITS), 0600));
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

/* A draft that a crash left has never run, so nothing is lost with it. */
static char *make_draft(const struct volume *volume, const struct format_plan *plan, bool restores)
{
    if (nftw(volume->draft, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) != 0 &&
        errno != ENOENT)
        return failure("remove", volume->draft, errno);
    const char *const sources[] = {volume->backup, NULL};
    return offline_make_folder(&(struct offline_format_flags){.folder = volume->draft,
                                                              .restore = restores ? sources : NULL,
                                                              .new_key = true},
                               plan);
}

static char *commit_draft(const struct volume *volume)
{
    if (rename(volume->draft, volume->data) != 0) return failure("make", volume->data, errno);
    return failure("sync", volume->data, file_sync_parent(volume->data));
}

char *volume_check(const struct config *config)
{
    struct volume volume;
    char *problem = volume_open(config, &volume);
    struct stat outer, inner;
    if (problem == NULL && lstat(volume.data, &inner) == 0 &&
        fstat(volume.descriptor, &outer) == 0 &&
        (inner.st_dev != outer.st_dev || S_ISLNK(inner.st_mode)))
        problem = memory_format("%s is a link or a mount point; 'data' must name a folder inside "
                                "the volume, such as %s/data",
                                volume.data, volume.data);
    volume_close(&volume);
    return problem;
}

char *volume_join(const struct config *config, const struct format_plan *plan)
{
    struct volume volume;
    char *problem = volume_open(config, &volume);
    if (problem == NULL && volume_is_blank(config)) {
        problem = make_draft(&volume, plan, false);
        if (problem == NULL) problem = commit_draft(&volume);
    }
    volume_close(&volume);
    return problem;
}

char *volume_erase_mark(const struct config *config)
{
    struct volume volume;
    char *problem = volume_open(config, &volume);
    if (problem == NULL && unlink(volume.mark) != 0 && errno != ENOENT)
        problem = failure("remove", volume.mark, errno);
    /* A founding step that was killed leaves this, and it holds every node's contents. */
    if (problem == NULL) unlink(volume.backup);
    /* Even if it was absent: the process that removed it may have ended before its sync. */
    if (problem == NULL) problem = failure("sync", volume.data, file_sync_parent(volume.data));
    volume_close(&volume);
    return problem;
}

/* ---- The founding step ---- */

static char *begin_step(const char *config_path, struct config *config, struct volume *volume)
{
    *volume = (struct volume){.descriptor = -1};
    char *problem = config_read(config_path, config);
    if (problem == NULL && config->address == NULL)
        problem = memory_format("--mark and --found are for a replica that has 'address' and "
                                "'members' set; 'pawl init' makes any other's folder");
    if (problem == NULL) problem = volume_check(config);
    return problem != NULL ? problem : volume_open(config, volume);
}

static int end_step(char *problem, struct config *config, struct volume *volume)
{
    volume_close(volume);
    config_free(config);
    if (problem == NULL && fflush(stdout) != 0) problem = failure("write", "the output", errno);
    return offline_conclude(problem, STATUS_REFUSED);
}

static char *describe_occupied(const struct volume *volume)
{
    return memory_format("%s already holds a replica, and a cell is founded only once; nothing was "
                         "changed. A replica that has lost its volume rejoins by itself",
                         volume->data);
}

int volume_print_mark(const char *config_path)
{
    struct config config;
    struct volume volume;
    char *problem = begin_step(config_path, &config, &volume);
    if (problem == NULL && !volume_is_blank(&config)) problem = describe_occupied(&volume);
    uint64_t mark = problem == NULL ? read_number(volume.mark) : 0;
    if (problem == NULL && mark == 0) {
        mark = charter_make_mark(clock_wall_us(), random_u64());
        problem = write_number(volume.mark, mark);
    }
    if (problem == NULL) printf("%016" PRIx64 "\n", mark);
    return end_step(problem, &config, &volume);
}

/* Copies it beside the data folder, and adds it to the terms of the charter. */
static char *take_backup(const struct volume *volume, const char *path, struct buffer *terms)
{
    struct buffer backup = {0};
    char *problem = failure("read", path,
                            strcmp(path, "-") == 0
                                ? file_read_descriptor(STDIN_FILENO, MAX_BACKUP_BYTES, &backup)
                                : file_read(path, MAX_BACKUP_BYTES, &backup));
    if (problem == NULL)
        problem = failure("write", volume->backup,
                          file_write(volume->backup, buffer_bytes(&backup), 0600));
    buffer_append_u64(terms, hash_checksum(buffer_bytes(&backup)));
    buffer_free(&backup);
    return problem;
}

static char *check_founding(const struct config *config, const struct format_plan *plan,
                            bool restores)
{
    if (config->cell != NULL && restores && strtoull(config->cell, NULL, 16) != plan->lineage)
        return memory_format("the backup is of cell %016" PRIx64 ", but 'cell' is %s; nothing was "
                             "changed. Use a backup of that cell, or correct 'cell'",
                             plan->lineage, config->cell);
    if (config->cell != NULL && !restores)
        return memory_format("'cell' says that this replica belongs to cell %s, so it founds no "
                             "other. Restore that cell with --restore, or unset 'cell' to start a "
                             "new and empty one",
                             config->cell);
    if (config->admin == NULL)
        return memory_format("set 'admin' to the principal that will administer the cell");
    return NULL;
}

static char *found(const struct config *config, const struct volume *volume,
                   const struct charter *charter, struct format_plan *plan, bool restores)
{
    if (!volume_is_blank(config)) {
        char *note = memory_format("%s/" FOUNDED_FILE, volume->data);
        bool is_repeat = read_number(note) == plan->cell;
        free(note);
        return is_repeat ? NULL : describe_occupied(volume);
    }
    char *problem = check_founding(config, plan, restores);
    if (problem != NULL) return problem;
    const char *flaw =
        charter_plan(charter, read_number(volume->mark), text_of(config->address), plan);
    if (flaw == NULL) flaw = format_plan_problem(plan);
    if (flaw != NULL) return memory_format("founded nothing: %s", flaw);

    problem = make_draft(volume, plan, restores);
    char *note = memory_format("%s/" FOUNDED_FILE, volume->draft);
    if (problem == NULL) problem = write_number(note, plan->cell);
    free(note);
    return problem != NULL ? problem : commit_draft(volume);
}

int volume_found(const char *config_path, const char *marks, const char *backup)
{
    struct charter charter;
    const char *flaw = charter_parse(marks, &charter);
    if (flaw != NULL) return offline_conclude(memory_format("--found: %s", flaw), STATUS_REFUSED);
    struct config config;
    struct volume volume;
    char *problem = begin_step(config_path, &config, &volume);
    if (problem != NULL) return end_step(problem, &config, &volume);

    struct paxos_founder founders[PAXOS_MAX_VOTERS];
    for (uint32_t i = 0; i < config.members.count; i++)
        founders[i] = (struct paxos_founder){i + 1, text_of(config.members.items[i])};
    struct format_plan plan = {.members = founders,
                               .member_count = config.members.count,
                               .revision = backup != NULL ? charter_time_us(&charter) : 0,
                               .admin = config.admin};
    struct buffer terms = {0};
    buffer_format(&terms, "%s\n", config.admin != NULL ? config.admin : "");
    if (backup != NULL) problem = take_backup(&volume, backup, &terms);
    if (backup != NULL && problem == NULL)
        problem = offline_read_lineage(volume.backup, &plan.lineage);
    plan.cell = charter_cell(&charter, &plan, buffer_bytes(&terms));
    buffer_free(&terms);
    if (problem == NULL) problem = found(&config, &volume, &charter, &plan, backup != NULL);
    if (backup != NULL) unlink(volume.backup);
    if (problem == NULL)
        printf("%s is a founder of cell %016" PRIx64 ".\n", config.address, plan.cell);
    if (problem == NULL && backup != NULL)
        printf("The setting 'cell' takes its lineage, %016" PRIx64 ", which is the backup's.\n",
               plan.lineage);
    return end_step(problem, &config, &volume);
}
