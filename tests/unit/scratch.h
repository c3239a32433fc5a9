/* tests/unit/scratch.h: a working folder for one test, as a suite's `init` and `fini`. */
#pragma once

#include "common/base/file.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static inline void scratch_enter(void)
{
    char folder[] = "/tmp/pawl-scratch-XXXXXX";
    cr_assert_not_null(mkdtemp(folder));
    cr_assert_eq(chdir(folder), 0);
}

static inline int scratch_remove(const char *path, const struct stat *status, int kind,
                                 struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static inline void scratch_leave(void)
{
    char *folder = get_current_dir_name();
    if (bytes_start_with(text_bytes(text_of(folder)), text_bytes(TEXT("/tmp/pawl-scratch-"))))
        nftw(folder, scratch_remove, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
}

static inline void scratch_write(const char *path, const char *contents)
{
    cr_assert_eq(file_write(path, text_bytes(text_of(contents)), 0644), 0);
}

/* Checks and frees a message that some call returned. */
static inline void expect_message(char *message, const char *part)
{
    cr_assert_not_null(message, "no message, where one with \"%s\" was due", part);
    cr_expect_not_null(strstr(message, part), "\"%s\" lacks \"%s\"", message, part);
    free(message);
}

static inline void expect_no_message(char *message)
{
    cr_assert_null(message, "%s", message);
}
