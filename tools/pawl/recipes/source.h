/* tools/pawl/recipes/source.h: reads the local folder that `pawl publish` is given, under its
 * options --exclude, --include-git, --follow-links and --top-mode. */
#pragma once

#include "common/base/buffer.h"
#include "common/command/command.h"

struct source_folder {
    struct buffer files; /* Of struct pawl_entry. */
    struct buffer modes; /* Of struct pawl_mode, the top folder's first. */
    size_t count;
    bool has_file;
    char *closed_parent; /* The folder above it that has narrowed its mode, or NULL. */
};

/* Returns an exit status, and has reported any failure. Free the folder whatever the outcome. */
int source_read(const struct invocation *call, char *path, struct source_folder *folder);
void source_free(struct source_folder *folder);
