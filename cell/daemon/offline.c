#include "cell/daemon/offline.h"

#include "cell/core/replica.h"
#include "cell/core/storage/format.h"
#include "cell/daemon/sources.h"
#include "cell/store/birth.h"
#include "cell/store/folder.h"
#include "common/base/escape.h"
#include "common/base/file.h"
#include "common/net/address.h"
#include "common/net/name_times.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATUS_DAMAGED 1
#define STATUS_USAGE 2
#define BATCH_BYTES ((size_t)4 << 20)

/* Writes to a new folder in batches of bounded size. */
struct filler {
    struct record_sink sink;
    struct folder *folder;
    struct buffer batch;
    char *problem;
};

struct plan {
    struct format_plan format;
    struct paxos_founder members[PAXOS_MAX_MEMBERS];
    char *member_text; /* Which the addresses point into. */
};

int offline_conclude(char *problem, int failure_status)
{
    if (problem == NULL) return EXIT_SUCCESS;
    char *shown = escape_copy(text_of(problem));
    (void)fprintf(stderr, "pawld: %s\n", shown);
    free(shown);
    free(problem);
    return failure_status;
}

static void filler_flush(struct filler *filler)
{
    if (filler->problem == NULL)
        filler->problem = folder_fill(filler->folder, buffer_bytes(&filler->batch));
    filler->batch.size = 0;
}

static void filler_put(struct record_sink *sink, struct bytes key, struct bytes value)
{
    struct filler *filler = CONTAINER_OF(sink, struct filler, sink);
    record_list_put(&filler->batch, key, value);
    if (filler->batch.size >= BATCH_BYTES) filler_flush(filler);
}

static void filler_erase(struct record_sink *sink, struct bytes key)
{
    struct filler *filler = CONTAINER_OF(sink, struct filler, sink);
    struct record_writer writer = record_writer(&filler->batch, (struct bytes){0});
    writer.sink.erase(&writer.sink, key);
    if (filler->batch.size >= BATCH_BYTES) filler_flush(filler);
}

static bool parse_number(const char *string, int base, uint64_t limit, uint64_t *number)
{
    size_t digits = strspn(string, base == 16 ? "0123456789abcdefABCDEF" : "0123456789");
    if (digits == 0 || string[digits] != '\0') return false;
    errno = 0;
    *number = strtoull(string, NULL, base);
    return errno == 0 && *number <= limit;
}

static char *parse_members(const char *flag, struct plan *plan)
{
    plan->member_text = text_copy(text_of(flag));
    plan->format.members = plan->members;
    for (char *rest = plan->member_text; rest != NULL;) {
        char *address = strsep(&rest, ",");
        const char *digits = strsep(&address, "=");
        uint64_t number = 0;
        if (address == NULL || !parse_number(digits, 10, UINT32_MAX, &number))
            return memory_format("--members takes 1=HOST:PORT,2=HOST:PORT,..., not \"%s\"", flag);
        const char *problem = address_check(address);
        if (problem != NULL) return memory_format("--members: \"%s\": %s", address, problem);
        if (plan->format.member_count == PAXOS_MAX_MEMBERS)
            return memory_format("--members: a cell has at most %d replicas", PAXOS_MAX_VOTERS);
        plan->members[plan->format.member_count++] =
            (struct paxos_founder){(uint32_t)number, text_of(address)};
    }
    return NULL;
}

static const char *flags_problem(const struct offline_format_flags *flags)
{
    if (flags->cell == NULL || flags->replica == NULL || flags->members == NULL)
        return "--format needs --cell, --replica and --members";
    if (flags->restore == NULL && (flags->revision_floor != NULL || flags->no_wait))
        return "--revision-floor and --no-wait go with --restore";
    if (flags->restore == NULL && flags->revoked != NULL) return "--revoked goes with --restore";
    if (flags->restore != NULL && flags->revision_floor == NULL)
        return "--restore needs --revision-floor: the time in microseconds since 1970, the same "
               "for every replica";
    if (flags->restore != NULL && (flags->join || flags->first_revision != NULL))
        return "--restore goes with neither --join nor --first-revision";
    if (flags->cell_version != NULL && (flags->join || flags->restore != NULL))
        return "--cell-version goes with neither --join nor --restore";
    return NULL;
}

static char *parse_plan(const struct offline_format_flags *flags, struct plan *plan)
{
    const char *problem = flags_problem(flags);
    if (problem != NULL) return memory_format("%s", problem);
    struct format_plan *format = &plan->format;
    if (!parse_number(flags->cell, 16, UINT64_MAX, &format->cell))
        return memory_format("--cell takes up to 16 hex digits, not \"%s\"", flags->cell);
    if (flags->lineage != NULL && !parse_number(flags->lineage, 16, UINT64_MAX, &format->lineage))
        return memory_format("--lineage takes up to 16 hex digits, not \"%s\"", flags->lineage);
    uint64_t replica = 0;
    if (!parse_number(flags->replica, 10, UINT32_MAX, &replica))
        return memory_format("--replica takes a number from 1, not \"%s\"", flags->replica);
    const char *revision = flags->restore != NULL ? flags->revision_floor : flags->first_revision;
    if (revision != NULL && !parse_number(revision, 10, INT64_MAX, &format->revision))
        return memory_format("a revision is a number below 2^63, not \"%s\"", revision);
    uint64_t version = CELL_VERSION_LATEST;
    if (flags->cell_version != NULL &&
        (!parse_number(flags->cell_version, 10, CELL_VERSION_LATEST, &version) || version == 0))
        return memory_format("--cell-version takes 1 to %d, not \"%s\"", CELL_VERSION_LATEST,
                             flags->cell_version);
    format->cell_version = (uint32_t)version;
    format->replica = (uint32_t)replica;
    format->join = flags->join;
    format->admin = flags->admin;

    char *bad_members = parse_members(flags->members, plan);
    if (bad_members != NULL) return bad_members;
    problem = format_plan_problem(format);
    return problem != NULL ? memory_format("cannot format %s: %s", flags->folder, problem) : NULL;
}

static char *read_backup(struct restore *restore, const struct sources *sources, const char *path)
{
    const char *cause = restore_read_backup(restore, sources->backup);
    if (cause == NULL) return NULL;
    return memory_format("the backup %s cannot be used: %s. Use another copy.", path, cause);
}

/* The caller ends with sources_free. */
static char *read_sources(struct restore *restore, const char *const *paths, const char *scratch,
                          struct sources *sources)
{
    char *problem = sources_read(paths, scratch, sources);
    return problem != NULL ? problem : read_backup(restore, sources, paths[0]);
}

static char *apply_revocations(struct restore *restore, const char *file)
{
    struct name_times revoked;
    char *problem = name_times_read(file, &revoked);
    for (size_t i = 0; i < revoked.count && problem == NULL; i++)
        restore_revoke(restore, text_of(revoked.items[i].name), revoked.items[i].time_us);
    name_times_free(&revoked);
    return problem;
}

static char *fill_from_source(const struct offline_format_flags *flags,
                              const struct format_plan *plan, struct record_sink *sink)
{
    struct restore *restore = restore_create(sink);
    struct sources sources;
    char *problem = read_sources(restore, flags->restore, flags->folder, &sources);
    if (problem == NULL && restore_source(restore).cell == plan->cell)
        problem = memory_format("a restored cell needs a new id, but --cell names the old one");
    if (problem == NULL && flags->revoked != NULL)
        problem = apply_revocations(restore, flags->revoked);
    const char *cause = problem == NULL ? restore_finish(restore, plan, !flags->no_wait) : NULL;
    if (cause != NULL) problem = memory_format("cannot restore %s: %s", flags->restore[0], cause);
    restore_destroy(restore);
    sources_free(&sources);
    return problem;
}

char *offline_make_folder(const struct offline_format_flags *flags, const struct format_plan *plan)
{
    struct filler filler = {.sink = {filler_put, filler_erase}};
    char *problem = folder_create(flags->folder, &filler.folder);
    if (problem != NULL) return problem;

    if (flags->restore != NULL) {
        problem = fill_from_source(flags, plan, &filler.sink);
    } else {
        format_new(plan, &filler.sink);
    }
    if (problem == NULL && !flags->join && !flags->new_key) problem = birth_note(flags->folder);
    if (problem == NULL) {
        filler_flush(&filler);
        problem = filler.problem != NULL ? filler.problem : folder_commit(filler.folder);
    } else {
        free(filler.problem);
    }
    buffer_free(&filler.batch);
    if (problem != NULL) {
        birth_forget(flags->folder);
        folder_discard(filler.folder);
    } else {
        folder_close(filler.folder);
    }
    return problem;
}

int offline_format(const struct offline_format_flags *flags)
{
    struct plan plan = {0};
    char *problem = parse_plan(flags, &plan);
    if (problem == NULL) problem = offline_make_folder(flags, &plan.format);
    free(plan.member_text);
    return offline_conclude(problem, STATUS_USAGE);
}

/* Leaves the JSON object open. */
static void print_header(const struct backup_header *header)
{
    printf("{\"cell\": \"%016" PRIx64 "\", \"lineage\": \"%016" PRIx64 "\", \"revision\": %" PRIu64
           ", \"nodes\": %" PRIu64 ", \"cell_version\": %" PRIu32 ", \"taken_ms\": %" PRIu64,
           header->cell, header->lineage, header->revision, header->nodes, header->cell_version,
           header->taken_ms);
}

int offline_check_backup(const char *file)
{
    struct restore *restore = restore_create(NULL);
    struct sources sources;
    char *problem = sources_read_file(file, &sources);
    int failure_status = problem != NULL ? STATUS_USAGE : STATUS_DAMAGED;
    if (problem == NULL) problem = read_backup(restore, &sources, file);
    if (problem == NULL) {
        struct backup_header header = restore_source(restore);
        print_header(&header);
        printf("}\n");
    }
    restore_destroy(restore);
    sources_free(&sources);
    return offline_conclude(problem, failure_status);
}

static void print_merged(const struct restore *restore)
{
    struct backup_header header = restore_source(restore);
    print_header(&header);
    printf(", \"base_revision\": %" PRIu64 ", \"addresses\": [", restore_base_revision(restore));
    const char *separator = "";
    for (size_t i = 0; i < header.members.count; i++) {
        /* A valid address has no character that JSON would need escaped. */
        char *address = text_copy(header.members.items[i].address);
        if (address_check(address) == NULL) {
            printf("%s\"%s\"", separator, address);
            separator = ", ";
        }
        free(address);
    }
    printf("]}\n");
}

static char *write_new_file(const char *path, struct bytes contents)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    int error = descriptor < 0 ? errno : file_write_descriptor(descriptor, contents);
    if (error == 0 && fsync(descriptor) != 0) error = errno;
    if (descriptor >= 0) close(descriptor);
    if (descriptor >= 0 && error != 0) unlink(path);
    return error == 0 ? NULL : memory_format("cannot write %s: %s", path, strerror(error));
}

int offline_merge(const char *file, const char *const *paths)
{
    struct restore *restore = restore_create(NULL);
    struct sources sources;
    char *scratch = file_path_beside(file, ".");
    char *problem = read_sources(restore, paths, scratch, &sources);
    if (problem == NULL) problem = write_new_file(file, sources.backup);
    if (problem == NULL) print_merged(restore);
    free(scratch);
    restore_destroy(restore);
    sources_free(&sources);
    return offline_conclude(problem, STATUS_USAGE);
}

char *offline_read_lineage(const char *source, uint64_t *lineage)
{
    struct restore *restore = restore_create(NULL);
    struct sources sources;
    const char *scratch = getenv("TMPDIR");
    if (scratch == NULL || scratch[0] == '\0') scratch = P_tmpdir;
    char *problem = read_sources(restore, (const char *const[]){source, NULL}, scratch, &sources);
    if (problem == NULL) *lineage = restore_source(restore).lineage;
    restore_destroy(restore);
    sources_free(&sources);
    return problem;
}

int offline_print_lineage(const char *source)
{
    uint64_t lineage = 0;
    char *problem = offline_read_lineage(source, &lineage);
    if (problem == NULL) printf("%016" PRIx64 "\n", lineage);
    return offline_conclude(problem, STATUS_USAGE);
}
