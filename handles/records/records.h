/* handles/records/records.h: turns the other parts into stored records (save.c) and back (load.c).
 * handles.h has each function's contract. Loading trusts nothing: a damaged record makes it return
 * false, and never fails an invariant. */
#pragma once

#include "common/base/records.h"
#include "handles/locks/locks.h"
#include "handles/records/archive.h"
#include "handles/records/trail_store.h"

struct records {
    struct tree *tree;
    struct accounts *accounts;
    struct locks *locks;
    struct archive *archive;
    struct trail *trail;
    struct unsaved *unsaved;
    uint64_t saved_revision; /* The one in the cell's record. */
    struct loading *loading; /* NULL except during a load. */
};

void records_save(struct records *records, struct record_sink *sink);
size_t records_unsaved_bytes(const struct records *records);
size_t records_unsaved_count(const struct records *records);

bool records_load(struct records *records, struct bytes key, struct bytes value);
bool records_finish_load(struct records *records);
/* Frees what a load, finished or not, was keeping. */
void records_discard_load(struct records *records);
