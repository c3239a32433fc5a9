#include "client/library/request.h"

#include "common/wire/methods.h"

#include <stdlib.h>

/* Copies an option that is set, or refuses it if the method has no such field. Ignoring a guard
 * would turn a conditional write into a plain one. */
#define APPLY_IF(applies, option, field, value)                                                    \
    do {                                                                                           \
        if (!options->option) break;                                                               \
        if (!(applies))                                                                            \
            return library_fail_with(PAWL_INVALID, "`" #option "` does not apply to this call");   \
        request->field = (value);                                                                  \
    } while (0)
/* For a field that methods share, and for one in the union, where offsets overlap. */
#define APPLY(option, field, value)                                                                \
    APPLY_IF(METHOD_TAKES(request->method, field), option, field, value)
#define APPLY_OWN(option, owner, field)                                                            \
    APPLY_IF(request->method == (owner), option, field, options->option)

/* Zero means the default in the options, but no delay on the wire. A handle that may not write
 * cannot lock, and so gets no default. */
static uint32_t lock_delay_ms(const struct request *request)
{
    if (request->open.lock_delay_ms == PAWL_NO_LOCK_DELAY) return 0;
    bool wants_default = request->open.lock_delay_ms == 0 && (request->flags & PAWL_WRITE) != 0;
    return wants_default ? PAWL_DEFAULT_LOCK_DELAY_MS : request->open.lock_delay_ms;
}

uint32_t library_flags(const struct pawl_options *options)
{
    return options->flags | (options->generation != 0 ? PAWL_IF_GENERATION : 0);
}

enum pawl_lifetime library_lifetime(const struct pawl_options *options)
{
    bool is_implied = options->ttl_ms != 0 && options->lifetime == PAWL_PERMANENT;
    return is_implied ? PAWL_WITH_TTL : options->lifetime;
}

enum pawl_status library_acl_list(const struct pawl_options *options, acl_entry_array *list)
{
    *list = (acl_entry_array){0};
    size_t count = options->acl_list_count;
    if (options->acl_list == NULL && count == 0) return PAWL_OK;
    /* To the cell an empty list is none, so the node would get its parent's, which may be open. */
    if (options->acl_list == NULL || count == 0)
        return library_fail_with(PAWL_BAD_ACL_LIST, "the ACL list is empty: give it an entry");
    if (count > PAWL_MAX_ACL_ENTRIES)
        return library_fail(PAWL_OVER_LIMIT, "an ACL list of %zu entries is over the limit of %d",
                            count, PAWL_MAX_ACL_ENTRIES);
    *list = (acl_entry_array){memory_allocate(count * sizeof *list->items), count};
    for (size_t i = 0; i < count; i++) {
        const struct pawl_acl_entry *entry = &options->acl_list[i];
        list->items[i] =
            (struct acl_entry){entry->rights, text_of(entry->scheme), text_of(entry->id)};
    }
    return PAWL_OK;
}

enum pawl_status library_apply_options(struct request *request, const struct pawl_options *options)
{
    /* Refuse an empty sequencer. A failed pawl_get_sequencer leaves one, and the master would read
     * it as no condition, so the write would run unfenced. */
    if (options->sequencer != NULL && options->sequencer[0] == '\0')
        return library_fail_with(PAWL_INVALID,
                                 "the sequencer is empty: pass a grant's, or NULL for no guard");
    if ((options->flags & PAWL_IN_ORDER) != 0)
        return library_fail_with(PAWL_INVALID, "PAWL_IN_ORDER is not for this library's calls");
    if (request->method != METHOD_CREATE &&
        (options->acl_list != NULL || options->acl_list_count != 0))
        return library_fail_with(PAWL_INVALID, "`acl_list` does not apply to this call");
    APPLY(flags, flags, request->flags | options->flags);
    APPLY(generation, generation, options->generation);
    APPLY(generation, flags, request->flags | library_flags(options));
    APPLY(if_revision, if_revision, options->if_revision);
    APPLY(sequencer, sequencer, text_of(options->sequencer));
    if (request->method == METHOD_WATCH)
        APPLY_OWN(revision, METHOD_WATCH, watch.from_revision);
    else if (request->method == METHOD_AUDIT)
        APPLY_OWN(revision, METHOD_AUDIT, audit.from_revision);
    else
        APPLY(revision, at_revision, options->revision);
    APPLY(after, after, text_of(options->after));
    if (request->method == METHOD_ACQUIRE)
        APPLY_OWN(limit, METHOD_ACQUIRE, acquire.limit);
    else
        APPLY(limit, page_limit, options->limit);
    APPLY_OWN(mode, METHOD_ACQUIRE, acquire.mode);
    APPLY(lifetime, lifetime, options->lifetime);
    APPLY_OWN(ttl_ms, METHOD_CREATE, create.ttl_ms);
    APPLY(ttl_ms, lifetime, library_lifetime(options));
    APPLY_OWN(lock_delay_ms, METHOD_OPEN, open.lock_delay_ms);
    if (request->method == METHOD_OPEN) request->open.lock_delay_ms = lock_delay_ms(request);
    if (options->sequencer != NULL &&
        (request->method == METHOD_CHECK || request->method == METHOD_SET_SEQUENCER))
        return library_fail_with(PAWL_INVALID, "this call takes its sequencer as an argument");
    if (request->method == METHOD_OPEN || request->method == METHOD_ACQUIRE)
        request->contents = bytes_of(options->contents, options->contents_size);
    if (request->contents.data == NULL && request->contents.size > 0)
        return library_fail_with(PAWL_INVALID, "the contents are NULL, but their size is not zero");
    return PAWL_OK;
}

enum pawl_status library_refuse_options(struct pawl_options options, uint32_t honoured_flags)
{
    options.flags &= ~honoured_flags;
    return library_apply_options(&(struct request){.method = METHOD_CLOSE_SESSION}, &options);
}

enum pawl_status library_refuse_call(enum pawl_status status, struct pawl_call **call)
{
    struct public_call start;
    public_call_prepare(&start, NULL, call);
    return public_call_refuse(&start, status);
}

static enum pawl_status apply_child(struct request *request, const char *child, bool has_handle)
{
    if (child == NULL) return PAWL_OK;
    request->path = text_of(child);
    bool reads = request->method == METHOD_GET || request->method == METHOD_STAT;
    if (has_handle && reads && child[0] != '\0') return PAWL_OK;
    return library_fail_with(PAWL_INVALID,
                             "`child` is a name, for a get or a stat through a handle");
}

static enum pawl_status begin(struct public_call *start, struct library_object *owner,
                              struct request *request, bool has_handle)
{
    enum pawl_status status = library_apply_options(request, &start->options);
    if (status == PAWL_OK) status = apply_child(request, start->options.child, has_handle);
    if (status != PAWL_OK) return status;
    enum default_timeout timeout = TIMEOUT_SESSION;
    if (methods[request->method].class == CLASS_CALL) timeout = TIMEOUT_BOUNDED;
    if (request->method == METHOD_ACQUIRE && (request->flags & PAWL_TRY) == 0)
        timeout = TIMEOUT_NONE;
    start->lets_go = request->method == METHOD_RELEASE;
    return public_call_begin(start, owner, timeout);
}

enum pawl_status library_ask_handle(struct pawl_handle *handle, struct request *request,
                                    const struct pawl_options *options, struct pawl_call **call)
{
    struct public_call start;
    enum pawl_status status = public_call_prepare(&start, options, call);
    if (status == PAWL_OK) status = begin(&start, (struct library_object *)handle, request, true);
    if (status != PAWL_OK) return public_call_refuse(&start, status);
    client_submit(handle->object.session->core, handle->core, request, start.ticket, start.now_ms);
    return public_call_end(&start);
}

enum pawl_status library_ask_session(struct pawl_session *session, struct request *request,
                                     const struct pawl_options *options, struct pawl_call **call)
{
    struct public_call start;
    enum pawl_status status = public_call_prepare(&start, options, call);
    bool creates = request->method == METHOD_CREATE;
    if (status == PAWL_OK && creates)
        status = library_acl_list(&start.options, &request->create.acl_list);
    if (status == PAWL_OK) status = begin(&start, (struct library_object *)session, request, false);
    if (status == PAWL_OK) client_submit(session->core, NULL, request, start.ticket, start.now_ms);
    if (creates) free(request->create.acl_list.items);
    return status == PAWL_OK ? public_call_end(&start) : public_call_refuse(&start, status);
}

enum pawl_status library_ask_cell(struct pawl_client *client, struct request *request,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    struct public_call start;
    enum pawl_status status = public_call_prepare(&start, options, call);
    if (status == PAWL_OK) status = begin(&start, (struct library_object *)client, request, false);
    if (status != PAWL_OK) return public_call_refuse(&start, status);
    client_operate(client->driver.core, request, start.ticket, start.now_ms);
    return public_call_end(&start);
}

struct acl_names library_acl_names(const struct pawl_acl *acl)
{
    if (acl == NULL) return (struct acl_names){0};
    return (struct acl_names){text_of(acl->read), text_of(acl->write), text_of(acl->change)};
}
