#include "tools/pawl/data/writer.h"

#include "client/library/private.h"
#include "tools/pawl/data/access.h"
#include "tools/pawl/data/published.h"
#include "tools/pawl/frame/report.h"

enum {
    /* Small enough that the cell's other clients do not wait for a transaction. */
    BATCH_BYTES = 256 * 1024,
    OPERATION_BYTES = 128
};

static void await_in_flight(struct writer *writer)
{
    if (writer->in_flight == NULL) return;
    int status = report_status(pawl_call_wait(writer->in_flight, writer->counters.timeout_ms));
    if (status == EXIT_DONE && !pawl_call_result(writer->in_flight)->succeeded)
        status = report(EXIT_NO, "someone else wrote a node that was about to be replaced");
    if (writer->status == EXIT_DONE) writer->status = status;
    pawl_call_free(writer->in_flight);
    writer->in_flight = NULL;
}

static void send_counters(struct writer *writer)
{
    for (size_t place = 0; place < writer->due_counters.size && writer->status == EXIT_DONE;) {
        const uint8_t *due = writer->due_counters.data + place;
        const char *path = (const char *)due + sizeof(uint64_t);
        struct pawl_call *call;
        library_set_children_created(writer->session, path, buffer_read_u64(due),
                                     PAWL_OPTIONS(.pipelined = true), &call);
        pipeline_add(&writer->counters, call);
        writer->status = writer->counters.exit_status;
        place += sizeof(uint64_t) + strlen(path) + 1;
    }
    writer->due_counters.size = 0;
}

static void send_batch(struct writer *writer)
{
    await_in_flight(writer);
    writer->has_sent |= writer->status == EXIT_DONE && writer->size_bytes > 0;
    if (writer->transaction != NULL) {
        if (writer->status == EXIT_DONE)
            pawl_transact(writer->session, writer->transaction, PAWL_OPTIONS(.pipelined = true),
                          &writer->in_flight);
        pawl_transaction_free(writer->transaction);
    }
    writer->transaction = NULL;
    writer->size_bytes = 0;
    send_counters(writer);
}

static void make_room(struct writer *writer, const char *path, size_t size_bytes)
{
    if (writer->size_bytes >= BATCH_BYTES) send_batch(writer);
    writer->size_bytes += OPERATION_BYTES + 2 * strlen(path) + size_bytes;
}

static void add(struct writer *writer, enum pawl_operation_type type,
                const struct import_entry *entry, uint32_t flags, enum pawl_lifetime lifetime)
{
    make_room(writer, entry->path, entry->contents.size + entry->list.size);
    if (writer->transaction == NULL) writer->transaction = pawl_transaction_create();
    pawl_transaction_then(writer->transaction, type, entry->path, entry->contents.data,
                          entry->contents.size,
                          flags | (entry->facts.is_null ? PAWL_NULL_CONTENTS : 0), lifetime);
}

void writer_create(struct writer *writer, const struct import_entry *entry, bool sheds_list)
{
    add(writer, PAWL_DO_CREATE, entry, entry->facts.is_directory ? PAWL_DIRECTORY : 0,
        entry->facts.lifetime);
    struct acl_list list;
    access_list_read(entry->list, &list);
    if (list.count == 0 && sheds_list)
        list.entries[list.count++] = (struct pawl_acl_entry){"world", "anyone", PAWL_MAY_ALL};
    struct pawl_options *options = PAWL_OPTIONS(.ttl_ms = entry->facts.ttl_ms);
    acl_list_give(&list, options);
    pawl_transaction_with(writer->transaction, options);
}

void writer_set(struct writer *writer, const struct import_entry *entry, uint64_t revision)
{
    add(writer, PAWL_DO_SET, entry, 0, PAWL_PERMANENT);
    pawl_transaction_if(writer->transaction, PAWL_IF_REVISION, entry->path, revision, NULL, 0);
}

void writer_protect_and_set(struct writer *writer, const struct import_entry *entry,
                            char *const names[ACL_NAMES])
{
    send_batch(writer);
    await_in_flight(writer);
    if (writer->status != EXIT_DONE) return;
    writer->has_sent = true;
    writer->status = report_status(access_set_names(writer->session, entry->path, names));
    add(writer, PAWL_DO_SET, entry, 0, PAWL_PERMANENT);
    pawl_transaction_if(writer->transaction, PAWL_IF_CONTENTS, entry->path, 0,
                        WRITER_PLACEHOLDER.data, WRITER_PLACEHOLDER.size);
}

void writer_order_versions(struct writer *writer, const char *directory)
{
    send_batch(writer);
    await_in_flight(writer);
    if (writer->status != EXIT_DONE) return;
    writer->has_sent = true;
    writer->status = report_status(published_put_in_order(writer->session, directory));
}

void writer_set_counter(struct writer *writer, const char *path, uint64_t children_created)
{
    make_room(writer, path, 0);
    buffer_append_u64(&writer->due_counters, children_created);
    buffer_append(&writer->due_counters, path, strlen(path) + 1);
}

int writer_finish(struct writer *writer)
{
    send_batch(writer);
    await_in_flight(writer);
    buffer_free(&writer->due_counters);
    if (writer->status != EXIT_DONE) writer->counters.exit_status = writer->status;
    return writer->status = pipeline_finish(&writer->counters);
}
