/* cell/daemon/offline.h: what pawld does while no replica runs: formatting a data folder, restoring
 * into one, and checking and merging the sources of a restore. Each function prints its own
 * messages and returns the exit status. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct format_plan;

/* The flags of --format, as typed; NULL where absent. offline_format checks them all. */
struct offline_format_flags {
    const char *folder;         /* --format DATA_DIR: absent, or empty */
    const char *cell;           /* --cell HEX */
    const char *replica;        /* --replica N */
    const char *members;        /* --members 1=HOST:PORT,2=... */
    const char *lineage;        /* --lineage HEX */
    const char *const *restore; /* Each --restore FILE_OR_DATA_DIR, and then NULL */
    const char *revision_floor; /* --revision-floor N: the same for every replica of a restore */
    const char *first_revision; /* --first-revision N */
    const char *cell_version;   /* --cell-version N: founds a cell as that version's release did */
    bool join;                  /* --join */
    bool no_wait;               /* --no-wait */
    bool new_key;               /* --new-key: the replica's key was made for this folder */
    const char *revoked;        /* --revoked FILE: a CA's record, for a restore to apply */
    const char *admin;          /* --admin NAME: the first administrator, under an external CA */
};

/* 0, having made the whole folder; or 2, having made nothing. */
int offline_format(const struct offline_format_flags *flags);
/* --check-backup FILE: 0 and a line of JSON with `cell`, `lineage` (both hex), `revision`, `nodes`,
 * `cell_version` and `taken_ms`; 1 if it is damaged; 2 if it cannot be read. */
int offline_check_backup(const char *file);
/* --merge FILE: writes the sources of a restore to FILE, a new file, as one backup. Returns 0 and
 * prints the same line with `base_revision` and `addresses` added; or 2. */
int offline_merge(const char *file, const char *const *paths);
/* --lineage-of FILE_OR_DATA_DIR: 0 and a line of 16 hex digits; or 2. */
int offline_print_lineage(const char *source);

/* These are for other steps of the kind. The first is offline_format for a plan that is sound
 * already. It and the second return NULL or a message; the third prints and frees one, and gives
 * the status. */
char *offline_make_folder(const struct offline_format_flags *flags, const struct format_plan *plan);
char *offline_read_lineage(const char *source, uint64_t *lineage);
int offline_conclude(char *problem, int failure_status);
