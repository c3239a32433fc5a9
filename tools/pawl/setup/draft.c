#include "tools/pawl/setup/draft.h"

#include "common/base/file.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"
#include "tools/pawl/setup/interruption.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int is_named(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Unlike access(), this sees a symbolic link that leads nowhere. */
static bool name_is_taken(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

bool folder_is_taken(const char *path)
{
    DIR *folder = opendir(path);
    if (folder == NULL) return name_is_taken(path);
    const struct dirent *entry;
    do entry = readdir(folder);
    while (entry != NULL && (!is_named(entry) || strcmp(entry->d_name, "lost+found") == 0));
    bool is_taken = entry != NULL;
    closedir(folder);
    return is_taken;
}

bool folder_has(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    bool exists = access(path, F_OK) == 0;
    free(path);
    return exists;
}

int folder_make(const char *path, mode_t mode)
{
    int error = mkdir(path, mode) == 0 ? file_sync_parent(path) : errno;
    return error == 0 ? EXIT_DONE : report(EXIT_NO, "cannot make %s: %s", path, strerror(error));
}

int folder_write(const char *folder, const char *name, struct bytes contents, mode_t mode)
{
    char *path = memory_format("%s/%s", folder, name);
    int error = file_update(path, contents, mode);
    if (error != 0) report_note("cannot write %s: %s", path, file_error_text(error));
    free(path);
    return error == 0 ? EXIT_DONE : EXIT_NO;
}

int folder_copy(const char *folder, const char *name, const char *source, mode_t mode)
{
    struct buffer contents = {0};
    int error = file_read(source, (size_t)64 << 20, &contents);
    int status = error == 0 ? folder_write(folder, name, buffer_bytes(&contents), mode)
                            : report(EXIT_USAGE, "cannot read %s: %s", source, strerror(error));
    buffer_free(&contents);
    return status;
}

/* A parent that cannot be made shows when the draft itself cannot. */
static void make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) == 0) file_sync_parent(path);
        *slash = '/';
    }
}

int draft_begin(struct draft *draft, const char *target)
{
    if (folder_is_taken(target)) {
        return report(EXIT_USAGE,
                      "%s exists and is not an empty folder; nothing was changed. Choose another "
                      "folder, or move this one away",
                      target);
    }
    *draft = (struct draft){.target = target, .is_inside = access(target, F_OK) == 0};
    char *copy = text_copy(text_of(target));
    draft->folder =
        memory_format("%s/.pawl-draft-XXXXXX", draft->is_inside ? target : dirname(copy));
    free(copy);
    make_parents(draft->folder);
    interruption_defer();
    if (mkdtemp(draft->folder) != NULL) return EXIT_DONE;
    report_note("cannot make %s: %s; choose a place that you can write to", target,
                strerror(errno));
    free(draft->folder);
    interruption_resume();
    return EXIT_USAGE;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    if (remove(path) != 0) report_note("cannot remove %s: %s", path, strerror(errno));
    return 0;
}

void folder_remove(const char *folder)
{
    const int open_folders = 16;
    nftw(folder, remove_entry, open_folders, FTW_DEPTH | FTW_PHYS);
}

static int move_entry(const char *from_folder, const char *to_folder, const char *name)
{
    char *from = memory_format("%s/%s", from_folder, name);
    char *to = memory_format("%s/%s", to_folder, name);
    int error = EEXIST;
    if (!name_is_taken(to)) error = rename(from, to) == 0 ? 0 : errno;
    free(from);
    free(to);
    return error;
}

static int move_entries_up(const struct draft *draft)
{
    struct dirent **entries;
    int count = scandir(draft->folder, &entries, is_named, alphasort);
    if (count < 0) return errno;
    int error = 0;
    int moved = 0;
    while (moved < count && error == 0) {
        error = move_entry(draft->folder, draft->target, entries[moved]->d_name);
        moved += error == 0;
    }
    for (int i = 0; i < count; i++) {
        if (error != 0 && i < moved) move_entry(draft->target, draft->folder, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    if (error != 0) return error;
    return rmdir(draft->folder) == 0 ? file_sync_folder(draft->target) : errno;
}

static int put_in_place(const struct draft *draft)
{
    if (draft->is_inside) return move_entries_up(draft);
    return rename(draft->folder, draft->target) == 0 ? file_sync_parent(draft->target) : errno;
}

int draft_end(struct draft *draft, int status)
{
    if (interruption_signal() != 0) status = EXIT_SIGNAL + interruption_signal();
    int error = status == EXIT_DONE ? put_in_place(draft) : 0;
    if (error != 0) status = report(EXIT_NO, "cannot make %s: %s", draft->target, strerror(error));
    if (status != EXIT_DONE) folder_remove(draft->folder);
    free(draft->folder);
    interruption_resume();
    return status;
}
