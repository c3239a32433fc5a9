/* Building a transaction, which keeps its own copy of every path and value. */
#include "client/library/private.h"
#include "client/library/request.h"
#include "client/library/reserve.h"
#include "common/api/status.h"
#include "common/base/buffer.h"

#include <stdlib.h>

struct pawl_transaction {
    struct buffer conditions; /* Of struct condition. */
    struct buffer then;       /* Of struct operation, as is the next. */
    struct buffer otherwise;
    struct buffer copies;       /* Of pointers to free. */
    struct buffer *last_branch; /* That of the operation added last; NULL if there is none. */
    struct failure flaw;        /* The first thing that went wrong while it was being built. */
};

struct pawl_transaction *pawl_transaction_create(void)
{
    return memory_zeroed(sizeof(struct pawl_transaction));
}

void pawl_transaction_free(struct pawl_transaction *transaction)
{
    if (transaction == NULL) return;
    char **copies = (char **)transaction->copies.data;
    for (size_t i = 0; i < transaction->copies.size / sizeof *copies; i++) free(copies[i]);
    buffer_free(&transaction->conditions);
    buffer_free(&transaction->then);
    buffer_free(&transaction->otherwise);
    buffer_free(&transaction->copies);
    free(transaction);
}

static bool has_room(struct pawl_transaction *transaction, size_t size)
{
    if (transaction->flaw.status == PAWL_OK && reserve_is_short(size))
        transaction->flaw = (struct failure){PAWL_SYSTEM_ERROR, TEXT(OUT_OF_MEMORY_MESSAGE)};
    return transaction->flaw.status == PAWL_OK;
}

static struct text keep(struct pawl_transaction *transaction, struct text text)
{
    if (text.size == 0) return text;
    char *copy = text_copy(text);
    buffer_append(&transaction->copies, (const void *)&copy, sizeof copy);
    return (struct text){copy, text.size};
}

void pawl_transaction_if(struct pawl_transaction *transaction, enum pawl_condition_type type,
                         const char *subject, uint64_t revision, const void *contents, size_t size)
{
    if (!has_room(transaction, size)) return;
    struct condition condition = {
        .type = type,
        .revision = revision,
        .contents = text_bytes(keep(transaction, (struct text){contents, size})),
    };
    *(type == PAWL_IF_SEQUENCER ? &condition.sequencer : &condition.path) =
        keep(transaction, text_of(subject));
    buffer_append(&transaction->conditions, &condition, sizeof condition);
}

static void add(struct pawl_transaction *transaction, struct buffer *branch,
                struct operation operation)
{
    if (!has_room(transaction, operation.contents.size)) return;
    operation.path = keep(transaction, operation.path);
    operation.contents = text_bytes(keep(transaction, bytes_text(operation.contents)));
    buffer_append(branch, &operation, sizeof operation);
    transaction->last_branch = branch;
}

void pawl_transaction_then(struct pawl_transaction *transaction, enum pawl_operation_type type,
                           const char *path, const void *contents, size_t size, uint32_t flags,
                           enum pawl_lifetime lifetime)
{
    add(transaction, &transaction->then,
        (struct operation){type, text_of(path), flags, lifetime, bytes_of(contents, size)});
}

void pawl_transaction_else(struct pawl_transaction *transaction, enum pawl_operation_type type,
                           const char *path, const void *contents, size_t size, uint32_t flags,
                           enum pawl_lifetime lifetime)
{
    add(transaction, &transaction->otherwise,
        (struct operation){type, text_of(path), flags, lifetime, bytes_of(contents, size)});
}

struct pawl_transaction *library_transaction_restricted(const struct pawl_transaction *transaction,
                                                        const char *source)
{
    struct pawl_transaction *copy = pawl_transaction_create();
    copy->flaw = transaction->flaw;
    pawl_transaction_then(copy, PAWL_DO_RESTRICT, source, NULL, 0, 0, 0);
    buffer_append(&copy->conditions, transaction->conditions.data, transaction->conditions.size);
    buffer_append(&copy->then, transaction->then.data, transaction->then.size);
    buffer_append(&copy->otherwise, transaction->otherwise.data, transaction->otherwise.size);
    return copy;
}

static operation_array operations_in(const struct buffer *branch)
{
    return (operation_array){(struct operation *)branch->data,
                             branch->size / sizeof(struct operation)};
}

static enum pawl_status amend_last(struct pawl_transaction *transaction,
                                   const struct pawl_options *given)
{
    struct pawl_options options;
    RETURN_IF_FAILED(library_read_options(&options, sizeof options, given));
    if (transaction->last_branch == NULL)
        return library_fail_with(PAWL_INVALID, "add an operation before giving it options");
    struct pawl_options rest = options;
    rest.generation = rest.ttl_ms = rest.acl_list_count = 0;
    rest.acl_list = NULL;
    RETURN_IF_FAILED(library_refuse_options(rest, UINT32_MAX));

    operation_array branch = operations_in(transaction->last_branch);
    struct operation *operation = &branch.items[branch.count - 1];
    operation->flags |= library_flags(&options);
    if (options.generation != 0) operation->generation = options.generation;
    if (options.ttl_ms != 0) operation->ttl_ms = options.ttl_ms;
    if (operation->lifetime == PAWL_PERMANENT) operation->lifetime = library_lifetime(&options);
    acl_entry_array list;
    RETURN_IF_FAILED(library_acl_list(&options, &list));
    if (list.count == 0) return PAWL_OK;
    buffer_append(&transaction->copies, (const void *)&list.items, sizeof(void *));
    for (size_t i = 0; i < list.count; i++) {
        list.items[i].scheme = keep(transaction, list.items[i].scheme);
        list.items[i].id = keep(transaction, list.items[i].id);
    }
    operation->acl_list = list;
    return PAWL_OK;
}

void pawl_transaction_with(struct pawl_transaction *transaction, const struct pawl_options *options)
{
    if (!has_room(transaction, 0)) return;
    enum pawl_status status = amend_last(transaction, options);
    if (status != PAWL_OK)
        transaction->flaw = (struct failure){status, keep(transaction, text_of(pawl_message()))};
}

enum pawl_status pawl_transact(struct pawl_session *session,
                               const struct pawl_transaction *transaction,
                               const struct pawl_options *options, struct pawl_call **call)
{
    const struct failure *flaw = &transaction->flaw;
    if (flaw->status != PAWL_OK)
        return library_refuse_call(library_fail_with(flaw->status, flaw->message.data), call);
    struct request request = {
        .method = METHOD_TRANSACT,
        .transact.conditions = {(struct condition *)transaction->conditions.data,
                                transaction->conditions.size / sizeof(struct condition)},
        .transact.then = operations_in(&transaction->then),
        .transact.otherwise = operations_in(&transaction->otherwise),
    };
    return library_ask_session(session, &request, options, call);
}
