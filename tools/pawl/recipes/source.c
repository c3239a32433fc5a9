#include "tools/pawl/recipes/source.h"

#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/recipes/exclusion.h"
#include "tools/pawl/recipes/permissions.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>

struct source_reader {
    const struct invocation *call;
    struct source_folder *folder;
    FTS *walk;
    char *real_path; /* The folder's, with --follow-links; else NULL. */
    size_t bytes;
    size_t prefix_size;
};

static int refuse_file(const FTSENT *entry, const char *cause)
{
    return report(EXIT_NO, "cannot publish %s: %s", entry->fts_path, cause);
}

static const char *name_of(const struct source_reader *reader, const FTSENT *entry)
{
    return entry->fts_path + reader->prefix_size;
}

/* Takes over the contents. */
static int add_entry(struct source_reader *reader, const FTSENT *entry, const char *suffix,
                     struct buffer contents)
{
    struct pawl_entry file = {memory_format("%s%s", name_of(reader, entry), suffix),
                              (const char *)contents.data, contents.size};
    buffer_append(&reader->folder->files, &file, sizeof file);
    reader->bytes += contents.size;
    if (++reader->folder->count <= PAWL_MAX_VERSION_FILES &&
        reader->bytes <= PAWL_MAX_VERSION_BYTES)
        return EXIT_DONE;
    return refuse_file(entry, "a version has at most 100,000 files and 256 MiB");
}

/* A private folder may be all that protects the file that a link leads to. */
static void limit_if_linked(const struct source_reader *reader, const FTSENT *entry,
                            struct permissions *found)
{
    struct stat status;
    if (!option_given(reader->call, "follow-links") ||
        (lstat(entry->fts_path, &status) == 0 && !S_ISLNK(status.st_mode)))
        return;
    char *closed = permissions_limit_to_reach(found, entry->fts_path, reader->real_path);
    if (closed != NULL)
        report_note("%s keeps other users from where %s leads, so its copies get mode %o", closed,
                    entry->fts_path, found->mode & ACCESSPERMS);
    free(closed);
}

static void add_mode(struct source_reader *reader, const FTSENT *entry, const char *suffix)
{
    char *name = entry->fts_level == 0 ? text_copy(TEXT(""))
                                       : memory_format("%s%s", name_of(reader, entry), suffix);
    const char *top_mode = option_text(reader->call, "top-mode");
    struct permissions found = permissions_of(entry->fts_path, entry->fts_statp);
    if (entry->fts_level > 0)
        limit_if_linked(reader, entry, &found);
    else if (top_mode != NULL)
        found.mode = (mode_t)strtoul(top_mode, NULL, 8);
    else
        reader->folder->closed_parent = permissions_limit_to_reach(&found, entry->fts_path, NULL);
    struct pawl_mode mode = {name, found.mode, permissions_group_name(found.group)};
    buffer_append(&reader->folder->modes, &mode, sizeof mode);
}

static int add_file(struct source_reader *reader, const FTSENT *entry)
{
    struct buffer contents = {0};
    int error = file_read(entry->fts_path, PAWL_MAX_CONTENTS, &contents);
    if (error == 0) {
        contents.data = memory_resize(contents.data, contents.size + 1);
        return add_entry(reader, entry, "", contents);
    }
    buffer_free(&contents);
    return refuse_file(entry, error == EFBIG ? "it is over the limit of 1 MiB" : strerror(error));
}

static bool is_excluded(const struct source_reader *reader, const FTSENT *entry)
{
    if (entry->fts_level == 0) return false;
    if (strcmp(entry->fts_name, ".git") == 0 && !option_given(reader->call, "include-git"))
        return true;
    int info = entry->fts_info;
    bool is_folder = info == FTS_D || info == FTS_DP || info == FTS_DC || info == FTS_DNR;
    const char *pattern;
    for (size_t i = 0; (pattern = option_text_at(reader->call, "exclude", i)) != NULL; i++)
        if (exclusion_matches(pattern, name_of(reader, entry), is_folder)) return true;
    return false;
}

static int visit(struct source_reader *reader, FTSENT *entry)
{
    struct source_folder *folder = reader->folder;
    if (entry->fts_level == 0 && entry->fts_info == FTS_F)
        return refuse_file(entry, "it is a file; name the folder that holds the set");
    if (entry->fts_level == 1) reader->prefix_size = entry->fts_pathlen - entry->fts_namelen;
    if (is_excluded(reader, entry)) {
        if (entry->fts_info == FTS_D) fts_set(reader->walk, entry, FTS_SKIP);
        return EXIT_DONE;
    }
    switch (entry->fts_info) {
    case FTS_F:
        folder->has_file = true;
        add_mode(reader, entry, "");
        return add_file(reader, entry);
    case FTS_D:
        add_mode(reader, entry, "/");
        entry->fts_number = (long)folder->count;
        return EXIT_DONE;
    case FTS_DP:
        if (entry->fts_level == 0 || entry->fts_number != (long)folder->count) return EXIT_DONE;
        return add_entry(reader, entry, "/", (struct buffer){0});
    case FTS_SL:
        return refuse_file(entry, "it is a symbolic link; give --follow-links to publish what it "
                                  "leads to, or --exclude it");
    case FTS_SLNONE:
        return refuse_file(entry, "it is a symbolic link that leads nowhere; mend or --exclude it");
    case FTS_DC:
        return refuse_file(entry, "it leads back to a folder that holds it; --exclude it");
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        return refuse_file(entry, strerror(entry->fts_errno));
    default:
        return refuse_file(entry, "it is neither a plain file nor a folder; --exclude it");
    }
}

int source_read(const struct invocation *call, char *path, struct source_folder *folder)
{
    bool follows = option_given(call, "follow-links");
    struct source_reader reader = {call, folder};
    reader.walk =
        fts_open((char *[]){path, NULL},
                 (follows ? FTS_LOGICAL : FTS_PHYSICAL) | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (reader.walk == NULL)
        return report(EXIT_NO, "cannot publish \"%s\": %s", path, strerror(errno));
    if (follows) reader.real_path = realpath(path, NULL);
    int status = EXIT_DONE;
    while (status == EXIT_DONE) {
        errno = 0;
        FTSENT *entry = fts_read(reader.walk);
        if (entry == NULL) {
            if (errno != 0) status = report(EXIT_NO, "cannot read %s: %s", path, strerror(errno));
            break;
        }
        status = visit(&reader, entry);
    }
    fts_close(reader.walk);
    free(reader.real_path);
    return status;
}

void source_free(struct source_folder *folder)
{
    const struct pawl_mode *modes = (const struct pawl_mode *)folder->modes.data;
    for (size_t i = 0; i < folder->modes.size / sizeof *modes; i++) {
        free((char *)modes[i].name);
        free((char *)modes[i].group);
    }
    buffer_free(&folder->modes);
    const struct pawl_entry *files = (const struct pawl_entry *)folder->files.data;
    for (size_t i = 0; i < folder->count; i++) {
        free((char *)files[i].name);
        free((char *)files[i].contents);
    }
    buffer_free(&folder->files);
    free(folder->closed_parent);
}
