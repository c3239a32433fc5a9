/* tools/pawl/data/writer.h: an import's changes, gathered into transactions. One is in flight while
 * the next is built, and none is sent unless all before it succeeded. The first failure is reported
 * and kept in `status`, and later calls do nothing. */
#pragma once

#include "common/base/buffer.h"
#include "tools/pawl/data/entry.h"
#include "tools/pawl/frame/pipeline.h"

/* What a new node holds until it has its ACL names. A later import finishes such a node. */
#define WRITER_PLACEHOLDER text_bytes(TEXT("# pawl import has not finished this node\n"))

struct writer {
    struct pawl_session *session;
    struct pipeline counters; /* Set its timeout, which is also the transactions'. */

    int status;
    bool has_sent;
    struct pawl_transaction *transaction;
    size_t size_bytes;
    struct buffer due_counters; /* To be set once `transaction` has been sent. */
    struct pawl_call *in_flight;
};

/* With no list of its own, the node takes its parent's, unless it `sheds_list`. */
void writer_create(struct writer *writer, const struct import_entry *entry, bool sheds_list);
/* Fails the import if the node's revision is no longer that. */
void writer_set(struct writer *writer, const struct import_entry *entry, uint64_t revision);
/* For a placeholder: gives it those names, and only then the entry's contents. */
void writer_protect_and_set(struct writer *writer, const struct import_entry *entry,
                            char *const names[ACL_NAMES]);
/* For a published directory, once all of it has been given. See published.h. */
void writer_order_versions(struct writer *writer, const char *directory);
void writer_set_counter(struct writer *writer, const char *path, uint64_t children_created);
/* Sends what is left, waits for all, and returns `status`. */
int writer_finish(struct writer *writer);
