/* From a public function's arguments to the core's request. */
#include "client/library/shell.h"
#include "common/wire/methods.h"

static bool takes(enum method method, size_t offset)
{
    const struct schema *parameters = &method_schemas[method].parameters;
    for (size_t i = 0; i < parameters->field_count; i++)
        if (parameters->fields[i].offset == offset) return true;
    return false;
}

/* Ignoring a guard would turn a conditional write into a plain one. */
#define APPLY_IF(applies, option, field, value)                                                    \
    do {                                                                                           \
        if (!options->option) break;                                                               \
        if (!(applies))                                                                            \
            return shell_fail_with(PAWL_INVALID, "`" #option "` does not apply to this call");     \
        request->field = (value);                                                                  \
    } while (0)
/* For a field that methods share, and for one in the union, where offsets overlap. */
#define APPLY(option, field, value)                                                                \
    APPLY_IF(takes(request->method, offsetof(struct request, field)), option, field, value)
#define APPLY_OWN(option, owner, field)                                                            \
    APPLY_IF(request->method == (owner), option, field, options->option)

/* On the wire, zero means none. Only a handle that may write can lock. */
static uint32_t lock_delay_ms(const struct request *request)
{
    if (request->open.lock_delay_ms == PAWL_NO_LOCK_DELAY) return 0;
    bool wants_default = request->open.lock_delay_ms == 0 && (request->flags & PAWL_WRITE) != 0;
    return wants_default ? PAWL_DEFAULT_LOCK_DELAY_MS : request->open.lock_delay_ms;
}

enum pawl_status shell_apply_options(struct request *request, const struct pawl_options *options)
{
    /* On the wire it would mean no guard, and it is what a failure to get a sequencer leaves. */
    if (options->sequencer != NULL && options->sequencer[0] == '\0')
        return shell_fail_with(PAWL_INVALID,
                               "the sequencer is empty: pass a grant's, or NULL for no guard");
    APPLY(flags, flags, request->flags | options->flags);
    APPLY(if_revision, if_revision, options->if_revision);
    APPLY(sequencer, sequencer, text_of(options->sequencer));
    if (request->method == METHOD_WATCH)
        APPLY_OWN(revision, METHOD_WATCH, watch.from_revision);
    else
        APPLY(revision, at_revision, options->revision);
    APPLY(after, after, text_of(options->after));
    if (request->method == METHOD_ACQUIRE)
        APPLY_OWN(limit, METHOD_ACQUIRE, acquire.limit);
    else
        APPLY(limit, page_limit, options->limit);
    APPLY_OWN(mode, METHOD_ACQUIRE, acquire.mode);
    APPLY(lifetime, lifetime, options->lifetime);
    APPLY_OWN(lock_delay_ms, METHOD_OPEN, open.lock_delay_ms);
    if (request->method == METHOD_OPEN) request->open.lock_delay_ms = lock_delay_ms(request);
    if (options->sequencer != NULL &&
        (request->method == METHOD_CHECK || request->method == METHOD_SET_SEQUENCER))
        return shell_fail_with(PAWL_INVALID, "this call takes its sequencer as an argument");
    if (request->method == METHOD_OPEN || request->method == METHOD_ACQUIRE)
        request->contents = bytes_of(options->contents, options->contents_size);
    if (request->contents.data == NULL && request->contents.size > 0)
        return shell_fail_with(PAWL_INVALID, "the contents are NULL, but their size is not zero");
    return PAWL_OK;
}

enum pawl_status shell_refuse_options(struct pawl_options options, uint32_t honoured_flags)
{
    options.flags &= ~honoured_flags;
    return shell_apply_options(&(struct request){.method = METHOD_CLOSE_SESSION}, &options);
}

static enum pawl_status apply_child(struct request *request, const char *child, bool has_handle)
{
    if (child == NULL) return PAWL_OK;
    request->path = text_of(child);
    bool reads = request->method == METHOD_GET || request->method == METHOD_STAT;
    if (has_handle && reads && child[0] != '\0') return PAWL_OK;
    return shell_fail_with(PAWL_INVALID, "`child` is a name, for a get or a stat through a handle");
}

static enum pawl_status begin(struct shell_call *start, struct shell_object *owner,
                              struct request *request, bool has_handle)
{
    enum pawl_status status = shell_apply_options(request, &start->options);
    if (status == PAWL_OK) status = apply_child(request, start->options.child, has_handle);
    if (status != PAWL_OK) return status;
    enum patience patience = PATIENCE_SESSION;
    if (methods[request->method].class == CLASS_CALL) patience = PATIENCE_BOUNDED;
    if (request->method == METHOD_ACQUIRE && (request->flags & PAWL_TRY) == 0)
        patience = PATIENCE_WAIT;
    start->lets_go = request->method == METHOD_RELEASE;
    return shell_begin(start, owner, patience);
}

enum pawl_status shell_ask_handle(struct pawl_handle *handle, struct request *request,
                                  const struct pawl_options *options, struct pawl_call **call)
{
    struct shell_call start;
    enum pawl_status status = shell_prepare(&start, options, call);
    if (status == PAWL_OK) status = begin(&start, (struct shell_object *)handle, request, true);
    if (status != PAWL_OK) return shell_refuse(&start, status);
    client_submit(handle->object.session->core, handle->core, request, start.ticket, start.now_ms);
    return shell_end(&start);
}

enum pawl_status shell_ask_session(struct pawl_session *session, struct request *request,
                                   const struct pawl_options *options, struct pawl_call **call)
{
    struct shell_call start;
    enum pawl_status status = shell_prepare(&start, options, call);
    if (status == PAWL_OK) status = begin(&start, (struct shell_object *)session, request, false);
    if (status != PAWL_OK) return shell_refuse(&start, status);
    client_submit(session->core, NULL, request, start.ticket, start.now_ms);
    return shell_end(&start);
}

enum pawl_status shell_ask_cell(struct pawl_client *client, struct request *request,
                                const struct pawl_options *options, struct pawl_call **call)
{
    struct shell_call start;
    enum pawl_status status = shell_prepare(&start, options, call);
    if (status == PAWL_OK) status = begin(&start, (struct shell_object *)client, request, false);
    if (status != PAWL_OK) return shell_refuse(&start, status);
    client_operate(client->core, request, start.ticket, start.now_ms);
    return shell_end(&start);
}

struct acl_names shell_acl_names(const struct pawl_acl *acl)
{
    if (acl == NULL) return (struct acl_names){0};
    return (struct acl_names){text_of(acl->read), text_of(acl->write), text_of(acl->change)};
}
