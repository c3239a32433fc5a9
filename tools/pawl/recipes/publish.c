/* `pawl publish`. */
#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/permissions.h"
#include "tools/pawl/recipes/recipes.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>

struct source_folder {
    struct buffer files; /* Of struct pawl_entry. */
    struct buffer modes; /* Of struct pawl_mode. */
    size_t count;
    bool has_file;
    size_t bytes;
    size_t prefix_size;
    const char *top_mode; /* As given, in octal; or NULL. */
    char *closed_parent;  /* The folder above it that has narrowed its mode, or NULL. */
};

static int refuse_file(const FTSENT *entry, const char *cause)
{
    return report(EXIT_NO, "cannot publish %s: %s", entry->fts_path, cause);
}

/* Takes over the contents. */
static int add_entry(struct source_folder *folder, const FTSENT *entry, const char *suffix,
                     struct buffer contents)
{
    struct pawl_entry file = {memory_format("%s%s", entry->fts_path + folder->prefix_size, suffix),
                              (const char *)contents.data, contents.size};
    buffer_append(&folder->files, &file, sizeof file);
    folder->bytes += contents.size;
    if (++folder->count <= PAWL_MAX_VERSION_FILES && folder->bytes <= PAWL_MAX_VERSION_BYTES)
        return EXIT_DONE;
    return refuse_file(entry, "a version has at most 100,000 files and 256 MiB");
}

static void add_mode(struct source_folder *folder, const FTSENT *entry, const char *suffix)
{
    char *name = entry->fts_level == 0
                     ? text_copy(TEXT(""))
                     : memory_format("%s%s", entry->fts_path + folder->prefix_size, suffix);
    struct permissions found = permissions_of(entry->fts_path, entry->fts_statp);
    if (entry->fts_level == 0 && folder->top_mode != NULL)
        found.mode = (mode_t)strtoul(folder->top_mode, NULL, 8);
    else if (entry->fts_level == 0)
        folder->closed_parent = permissions_limit_to_reach(&found, entry->fts_path);
    struct pawl_mode mode = {name, found.mode, permissions_group_name(found.group)};
    buffer_append(&folder->modes, &mode, sizeof mode);
}

static int add_file(struct source_folder *folder, const FTSENT *entry)
{
    struct buffer contents = {0};
    int error = file_read(entry->fts_path, PAWL_MAX_CONTENTS, &contents);
    if (error == 0) {
        contents.data = memory_resize(contents.data, contents.size + 1);
        return add_entry(folder, entry, "", contents);
    }
    buffer_free(&contents);
    return refuse_file(entry, error == EFBIG ? "it is over the limit of 1 MiB" : strerror(error));
}

static int visit(struct source_folder *folder, FTSENT *entry)
{
    if (entry->fts_level == 0 && entry->fts_info == FTS_F)
        return refuse_file(entry, "it is a file; name the folder that holds the set");
    if (entry->fts_level == 1) folder->prefix_size = entry->fts_pathlen - entry->fts_namelen;
    switch (entry->fts_info) {
    case FTS_F:
        folder->has_file = true;
        add_mode(folder, entry, "");
        return add_file(folder, entry);
    case FTS_D:
        add_mode(folder, entry, "/");
        entry->fts_number = (long)folder->count;
        return EXIT_DONE;
    case FTS_DP:
        if (entry->fts_level == 0 || entry->fts_number != (long)folder->count) return EXIT_DONE;
        return add_entry(folder, entry, "/", (struct buffer){0});
    case FTS_SL:
    case FTS_SLNONE:
        return refuse_file(entry, "it is a symbolic link; put the file itself there");
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        return refuse_file(entry, strerror(entry->fts_errno));
    default:
        return refuse_file(entry, "it is neither a plain file nor a folder; move it away");
    }
}

static int read_folder(char *path, struct source_folder *folder)
{
    FTS *walk = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (walk == NULL) return report(EXIT_NO, "cannot publish \"%s\": %s", path, strerror(errno));
    int status = EXIT_DONE;
    while (status == EXIT_DONE) {
        errno = 0;
        FTSENT *entry = fts_read(walk);
        if (entry == NULL) {
            if (errno != 0) status = report(EXIT_NO, "cannot read %s: %s", path, strerror(errno));
            break;
        }
        status = visit(folder, entry);
    }
    fts_close(walk);
    return status;
}

static int publish(struct invocation *call, struct pawl_agent *agent)
{
    struct source_folder folder = {.top_mode = option_text(call, "top-mode")};
    struct pawl_options options = {0};
    int status = recipe_options(call, &options);
    options.limit = (uint32_t)option_number(call, "keep", 0);
    if (status == EXIT_DONE) status = read_folder(call->operands[1], &folder);
    if (option_given(call, "allow-empty"))
        options.flags |= PAWL_ALLOW_EMPTY;
    else if (status == EXIT_DONE && !folder.has_file)
        status = report(EXIT_NO,
                        "%s has no files, so nothing was published: give --allow-empty if every "
                        "host should have an empty folder",
                        call->operands[1]);
    const struct pawl_entry *files = (const struct pawl_entry *)folder.files.data;
    const struct pawl_mode *modes = (const struct pawl_mode *)folder.modes.data;
    size_t mode_count = folder.modes.size / sizeof *modes;
    uint64_t revision = 0;
    if (status == EXIT_DONE)
        status = report_status(pawl_publish_with_modes(
            agent, call->operands[0], files, folder.count, modes, mode_count, &options, &revision));
    if (status == EXIT_DONE) recipe_print_revision(call, revision);
    if (status == EXIT_DONE && folder.closed_parent != NULL)
        report_note("%s keeps other users out of %s, so they cannot read fetched copies either "
                    "(mode %o); if they should, publish again with --top-mode 755",
                    folder.closed_parent, call->operands[1], modes[0].mode & ACCESSPERMS);
    free(folder.closed_parent);
    for (size_t i = 0; i < mode_count; i++) {
        free((char *)modes[i].name);
        free((char *)modes[i].group);
    }
    buffer_free(&folder.modes);
    for (size_t i = 0; i < folder.count; i++) {
        free((char *)files[i].name);
        free((char *)files[i].contents);
    }
    buffer_free(&folder.files);
    return status;
}

static int run_publish(struct invocation *call)
{
    const char *mode = option_text(call, "top-mode");
    if (mode != NULL && mode[0] == '0') mode++;
    if (mode != NULL && (strlen(mode) != 3 || strspn(mode, "01234567") != 3 || mode[0] < '5'))
        return report_usage(call, "--top-mode takes a folder's mode in octal, such as 755 or 700");
    return recipe_run(call, publish);
}

const struct command publish_command = {
    .name = "publish",
    .summary = "Make a folder of files the current version, whole",
    .details = "Prints the version's revision. Readers see all of the old version or all of the "
               "new. The last five are kept. Names, contents, empty folders, modes and groups are "
               "published; owners and set-id bits are not. A symbolic link is refused, and so is a "
               "folder with no files. --if-revision compares "
               "the current version's revision, with 0 for none.\n"
               "Users who cannot reach LOCAL_DIR, as when it lies in a private home folder, cannot "
               "enter its fetched copies either, unless you give --top-mode.",
    .example = "pawl publish /config/web ./nginx",
    .traits = COMMAND_CONNECTS | COMMAND_REPORTS | COMMAND_WRITES,
    .operands = OPERANDS({"DIR", ARGUMENT_PATH}, {"LOCAL_DIR", ARGUMENT_FILE}),
    .options = OPTIONS(
        {"allow-empty", ARGUMENT_FLAG, NULL, "publish a folder even if it has no files"},
        {"top-mode", ARGUMENT_TEXT, "MODE",
         "the top folder's mode, such as 755 (default: its own, less what the folders "
         "above it forbid)"},
        {"keep", ARGUMENT_NUMBER, "N", "delete all but N versions, counting this one (default 5)",
         .minimum = 1, .maximum = PAWL_KEPT_VERSIONS},
        LEASE_OPTION),
    .run = run_publish,
};
