/* Sessions, and the changes that they ask for. */
#include "tests/simulation/model/parts.h"

#define SWEPT_AT_ONCE 10000

static struct model_account *account_of(struct model *model, struct text principal)
{
    for (size_t i = 0; i < model->accounts.count; i++)
        if (text_equal(model->accounts.items[i]->principal, principal))
            return model->accounts.items[i];
    struct model_account *account = decoder_allocate(&model->memory, sizeof *account);
    account->principal = model_keep_text(model, principal);
    VECTOR_PUSH(model->accounts, account);
    return account;
}

static void found(struct model *model, const char *text, const char *contents)
{
    struct text users = model->cell_version < 2 ? TEXT("everyone") : TEXT("admin");
    struct model_version plan = {.stat.kind =
                                     contents != NULL ? PAWL_KIND_FILE : PAWL_KIND_DIRECTORY,
                                 .contents = text_bytes(text_of(contents)),
                                 .acl = {users, users, TEXT("admin")}};
    nodes_add(model, paths_name(model, text_of(text)), plan);
}

struct model *model_create(uint32_t cell_version, uint64_t cell, uint64_t revision,
                           struct model_hooks hooks)
{
    struct model *model = memory_zeroed(sizeof *model);
    *model = (struct model){.cell_version = cell_version,
                            .cell = cell,
                            .totals.revision = revision + 1,
                            .hooks = hooks,
                            .actor.principal = TEXT("admin")};
    decoder_init(&model->memory);
    found(model, "/", NULL);
    found(model, "/pawl", NULL);
    struct model_version *own = paths_edit(model, paths_find(model, TEXT("/pawl")));
    own->acl.write = TEXT("admin");
    own->stat.acl_generation++;
    audit_note(model, paths_find(model, TEXT("/pawl")),
               (struct audit_entry){.type = PAWL_AUDIT_ACL});
    found(model, "/pawl/acl", NULL);
    found(model, "/pawl/acl/admin", "admin\n");
    found(model, "/pawl/acl/everyone", "*\n");
    paths_commit(model);
    return model;
}

void model_destroy(struct model *model)
{
    for (struct model_path *path = model->paths; path != NULL; path = path->hh.next) {
        void *arrays[] = {path->children.items, path->versions.items, path->open.items,
                          path->holders.items,  path->waiters.items,  path->delays.items,
                          path->untold.items};
        for (size_t i = 0; i < COUNT_OF(arrays); i++) free(arrays[i]);
    }
    HASH_CLEAR(hh, model->paths);
    for (size_t i = 0; i < model->sessions.count; i++) {
        free(model->sessions.items[i]->handles.items);
        free(model->sessions.items[i]->nodes.items);
        free(model->sessions.items[i]->identities.items);
    }
    void *arrays[] = {model->sessions.items, model->accounts.items, model->changes.items,
                      model->edited.items,   model->nodes.items,    model->claims.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) free(arrays[i]);
    free(model->events.items);
    free(model->events_read.items);
    buffer_free(&model->text);
    decoder_free(&model->memory);
    free(model);
}

static int compare_ids(const void *id, const void *session)
{
    uint64_t left = *(const uint64_t *)id;
    uint64_t right = (*(struct model_session *const *)session)->id;
    return (left > right) - (left < right);
}

struct model_session *model_session(const struct model *model, uint64_t id)
{
    if (model->sessions.count == 0) return NULL;
    struct model_session **session = bsearch(&id, model->sessions.items, model->sessions.count,
                                             sizeof(struct model_session *), compare_ids);
    return session != NULL ? *session : NULL;
}

static void overlay(struct pawl_quota *limit, struct pawl_quota given)
{
    if (given.nodes != 0) limit->nodes = given.nodes;
    if (given.handles != 0) limit->handles = given.handles;
    if (given.sessions != 0) limit->sessions = given.sessions;
}

static struct pawl_quota limit_of(const struct model *model, const struct model_account *account)
{
    if (text_equal(account->principal, TEXT("admin"))) return account->limit;
    struct pawl_quota limit = model->default_limit;
    overlay(&limit, account->limit);
    return limit;
}

/* Counts only what has a limit. */
static struct pawl_quota count_use(const struct model *model, const struct model_account *account)
{
    struct pawl_quota used = {0};
    const struct model_path *path = limit_of(model, account).nodes != 0 ? model->paths : NULL;
    for (; path != NULL; path = path->hh.next)
        used.nodes += paths_now(path) != NULL && paths_now(path)->creator == account;
    if (limit_of(model, account).sessions == 0 && limit_of(model, account).handles == 0)
        return used;
    for (size_t i = 0; i < model->sessions.count; i++) {
        const struct model_session *session = model->sessions.items[i];
        if (session->account != account || session->state == MODEL_GONE) continue;
        used.sessions++;
        used.handles += session->handles.count;
    }
    return used;
}

static uint64_t exceeds(uint64_t use, uint64_t limit)
{
    return REFUSAL_IF(limit != 0 && use > limit, PAWL_OVER_LIMIT);
}

struct model_session *model_open_session(struct model *model, struct text principal,
                                         uint32_t lease_ms, uint64_t last_number)
{
    struct model_account *account = account_of(model, principal);
    if (exceeds(count_use(model, account).sessions + 1, limit_of(model, account).sessions) != 0)
        return NULL;
    if (weights_check_session(model, account) != 0) return NULL;
    struct model_session *session = decoder_allocate(&model->memory, sizeof *session);
    *session = (struct model_session){++model->totals.revision, .account = account,
                                      .lease_ms = lease_ms, .number = last_number};
    VECTOR_PUSH(model->sessions, session);
    model->totals.sessions++;
    return session;
}

void model_resume(struct model *model, struct model_session *session, uint64_t tenancy,
                  uint32_t lease_ms)
{
    session->tenancy = tenancy;
    session->lease_ms = lease_ms;
    session->resumed_number = session->number += WINDOW_REQUESTS;
    if (session->identities.count > 0) lists_identify(model, session, (credential_array){0});
}

static int compare_backwards(const void *left, const void *right)
{
    return bytes_compare(text_bytes((*(struct model_path *const *)right)->text),
                         text_bytes((*(struct model_path *const *)left)->text));
}

static void end_session(struct model *model, struct model_session *session)
{
    model->totals.revision++;
    session->state = MODEL_ENDED;
    if (session->nodes.count > 0)
        qsort(session->nodes.items, session->nodes.count, sizeof(struct model_path *),
              compare_backwards);
}

void model_expire(struct model *model, struct model_session *session)
{
    session->expired = true;
    end_session(model, session);
}

static struct model_path *first_node(struct model_session *session)
{
    for (; session->nodes.count > 0; session->nodes.count--) {
        struct model_path *path = session->nodes.items[session->nodes.count - 1];
        if (paths_now(path) != NULL && paths_now(path)->stat.owner == session->id) return path;
    }
    return NULL;
}

void model_sweep(struct model *model, struct model_session *session, uint32_t budget)
{
    bool at_once = model->cell_version >= 2;
    model->actor = audit_actor(session);
    for (; session->handles.count > 0 || (!at_once && first_node(session) != NULL); budget--) {
        if (budget == 0) return;
        model->totals.revision++;
        if (session->handles.count > 0)
            locks_close(model, session->handles.items[0]);
        else
            nodes_remove(model, first_node(session));
        paths_commit(model);
    }
    model->totals.revision += first_node(session) != NULL;
    for (size_t count = 0; count < SWEPT_AT_ONCE && first_node(session) != NULL; count++)
        nodes_remove(model, first_node(session));
    paths_commit(model);
    if (first_node(session) != NULL) return;
    session->state = MODEL_GONE;
    model->totals.sessions--;
}

static uint64_t check_node_quota(const struct model *model, const struct model_account *account,
                                 uint64_t margin)
{
    size_t made = 0;
    size_t removed = 0;
    for (size_t i = model->committed_changes;
         limit_of(model, account).nodes != 0 && i < model->changes.count; i++) {
        const struct model_change *change = &model->changes.items[i];
        made += change->entry.type == PAWL_CREATED;
        removed += change->entry.type == PAWL_DELETED && change->creator == account;
    }
    return made > removed
               ? exceeds(count_use(model, account).nodes, limit_of(model, account).nodes + margin)
               : 0;
}

static struct operation operation_of(const struct request *request)
{
    struct operation operation = {0,
                                  request->path,
                                  request->flags,
                                  request->lifetime,
                                  request->contents,
                                  request->generation};
    if (request->method != METHOD_CREATE) return operation;
    operation.ttl_ms = request->create.ttl_ms;
    operation.acl_list = request->create.acl_list;
    return operation;
}

uint64_t changes_try_open(struct model *model, struct model_session *session,
                          const struct request *request, struct result *result)
{
    uint32_t flags = request->flags;
    struct model_path *path = paths_find(model, request->path);
    struct operation creation = operation_of(request);
    uint64_t refusals = 0;
    result->created =
        paths_now(path) == NULL || (flags & (PAWL_MUST_CREATE | PAWL_SEQUENTIAL)) != 0;
    if (result->created && (flags & (PAWL_CREATE | PAWL_MUST_CREATE | PAWL_SEQUENTIAL)) == 0)
        return access_refuse_absent(model, session, request->path);
    if (result->created)
        refusals = nodes_try_create(model, session, &creation, request->if_revision, &path);
    if (refusals != 0) return refusals;

    const struct model_version *now = paths_now(path);
    uint64_t unreadable = nodes_forbid(model, session, now->acl.read) |
                          lists_forbid(model, session, now, PAWL_MAY_READ);
    uint64_t unwritable = nodes_forbid(model, session, now->acl.write) |
                          lists_forbid(model, session, now, PAWL_MAY_WRITE);
    if ((flags & PAWL_READ) != 0) refusals |= unreadable;
    if ((flags & PAWL_WRITE) != 0) refusals |= unwritable;
    if ((flags & PAWL_CHANGE_ACL) != 0) refusals |= nodes_forbid(model, session, now->acl.change);
    refusals |= REFUSAL_IF(!result->created && request->if_revision != 0 &&
                               request->if_revision != now->stat.revision,
                           PAWL_WRONG_REVISION) |
                exceeds(count_use(model, session->account).handles + 1,
                        limit_of(model, session->account).handles) |
                check_node_quota(model, session->account, 0);
    if (refusals == 0) refusals = weights_check(model, session, request);
    if (refusals != 0) return refusals;

    if ((flags & PAWL_CREATE) != 0 && request->lifetime == PAWL_PERMANENT &&
        now->stat.lifetime == PAWL_EPHEMERAL && unwritable == 0)
        nodes_make_permanent(model, path);
    struct model_handle *handle = decoder_allocate(&model->memory, sizeof *handle);
    *handle = (struct model_handle){session, request->handle, path, .flags = flags,
                                    .lock_delay_ms = request->open.lock_delay_ms};
    VECTOR_PUSH(session->handles, handle);
    VECTOR_PUSH(path->open, handle);
    model->totals.handles++;
    result->path = path->text;
    if (unreadable == 0) result->stat = paths_now(path)->stat;
    return 0;
}

static uint64_t try_set_acl(struct model *model, const struct model_session *session,
                            struct model_path *path, const struct request *request)
{
    const struct model_version *now = paths_now(path);
    if (now == NULL) return access_refuse_absent(model, session, request->path);
    uint64_t refusals = nodes_forbid(model, session, now->acl.change);
    if (refusals != 0) return refusals;
    nodes_make_permanent(model, path);
    struct model_version *next = paths_edit(model, path);
    const struct acl_names *names = &request->set_acl.names;
    if (names->read.size > 0) next->acl.read = model_keep_text(model, names->read);
    if (names->write.size > 0) next->acl.write = model_keep_text(model, names->write);
    if (names->change.size > 0) next->acl.change = model_keep_text(model, names->change);
    next->stat.acl_generation++;
    access_note_edit(model, path);
    return 0;
}

static uint64_t try_set_through(struct model *model, struct model_handle *handle,
                                const struct request *request, struct result *result)
{
    bool publishes = (request->flags & PAWL_PUBLISH) != 0;
    if (publishes && handle->mode != PAWL_EXCLUSIVE) return REFUSAL(PAWL_INVALID);
    struct operation write = operation_of(request);
    write.path = handle->path->text;
    bool created = false;
    uint64_t refusals =
        nodes_try_set(model, handle->session, &write, request->if_revision, &created);
    if (refusals == 0) refusals = weights_check(model, handle->session, request);
    if (refusals == 0)
        result->stat = nodes_stat_after(model, handle->session, &write, handle->path);
    if (refusals != 0 || !publishes) return refusals;
    handle->publishes = true;
    handle->value = paths_now(handle->path)->contents;
    paths_announce(model, handle->path, PAWL_ELECTED, handle->token);
    return 0;
}

/* These three work whatever has become of the handle's sequencer. */
static uint64_t try_detaching(struct model *model, struct model_handle *handle,
                              const struct request *request)
{
    if (handle == NULL) return REFUSAL(PAWL_HANDLE_CLOSED);
    if (request->method == METHOD_CLOSE) {
        locks_close(model, handle);
    } else if (handle->stale) {
        return REFUSAL(PAWL_NODE_DELETED);
    } else if (request->method == METHOD_SET_SEQUENCER) {
        handle->sequencer = model_keep_text(model, request->sequencer);
    } else if (handle->claim == MODEL_UNCLAIMED) {
        return REFUSAL(PAWL_NOT_HOLDER);
    } else {
        locks_let_go(model, handle);
    }
    return 0;
}

static uint64_t try_through_handle(struct model *model, struct model_session *session,
                                   const struct request *request, struct result *result)
{
    enum method method = request->method;
    struct model_handle *handle = model_handle(session, request->handle);
    if (method == METHOD_CLOSE || method == METHOD_RELEASE || method == METHOD_SET_SEQUENCER)
        return try_detaching(model, handle, request);
    uint64_t refusals =
        locks_use_handle(model, session, request->handle,
                         method == METHOD_SET_ACL ? PAWL_CHANGE_ACL : PAWL_WRITE, &handle);
    if (refusals != 0) return refusals;
    if (method == METHOD_ACQUIRE) return locks_try_acquire(model, handle, request);
    if ((request->flags & (PAWL_IF_HOLDING | PAWL_PUBLISH)) != 0 && handle->claim != MODEL_HOLDING)
        return REFUSAL(PAWL_NOT_HOLDER);
    if (method == METHOD_SET) return try_set_through(model, handle, request, result);
    if (method == METHOD_SET_ACL) return try_set_acl(model, session, handle->path, request);
    struct operation deletion = operation_of(request);
    return nodes_try_delete(model, session, handle->path, handle, &deletion, request->if_revision);
}

static uint64_t try_evict(struct model *model, const struct model_session *session, uint64_t id)
{
    struct model_session *target = model_session(model, id);
    bool is_live = target != NULL && target->state == MODEL_LIVE;
    bool is_own = is_live && target->account == session->account && model->cell_version >= 2;
    if (!nodes_is_administrator(session) && !is_own) return REFUSAL(PAWL_DENIED);
    if (!is_live) return REFUSAL(PAWL_NOT_FOUND);
    target->evicted = true;
    audit_note(model, NULL,
               (struct audit_entry){.type = PAWL_AUDIT_EVICTED,
                                    .subject = target->account->principal,
                                    .subject_session = id});
    return 0;
}

static uint64_t try_administering(struct model *model, const struct model_session *session,
                                  const struct request *request)
{
    if (request->method == METHOD_EVICT) return try_evict(model, session, request->evict.session);
    if (request->method == METHOD_SET_COUNTERS)
        return nodes_try_set_counters(model, session, request);
    if (!nodes_is_administrator(session)) return REFUSAL(PAWL_DENIED);
    INVARIANT(request->method == METHOD_SET_QUOTA);
    struct pawl_quota *limit = text_equal(request->principal, TEXT("*"))
                                   ? &model->default_limit
                                   : &account_of(model, request->principal)->limit;
    if ((request->flags & PAWL_RESET) != 0) *limit = (struct pawl_quota){0};
    overlay(limit, request->set_quota.quota);
    audit_note(model, NULL,
               (struct audit_entry){.type = PAWL_AUDIT_QUOTA,
                                    .subject = model_keep_text(model, request->principal)});
    return 0;
}

static uint64_t try_by_path(struct model *model, struct model_session *session,
                            const struct request *request, struct result *result)
{
    struct operation operation = operation_of(request);
    struct model_path *path = request->path.size > 0 ? paths_find(model, request->path) : NULL;
    uint64_t refusals = 0;
    switch (request->method) {
    case METHOD_CREATE:
        if (request->lifetime == PAWL_EPHEMERAL) return REFUSAL(PAWL_INVALID);
        refusals = nodes_try_create(model, session, &operation, request->if_revision, &path);
        if (refusals != 0) return refusals;
        result->path = path->text;
        result->stat = nodes_stat_after(model, session, &operation, path);
        return 0;
    case METHOD_SET:
        refusals =
            nodes_try_set(model, session, &operation, request->if_revision, &result->created);
        if (refusals == 0)
            result->stat =
                nodes_stat_after(model, session, &operation, paths_find(model, request->path));
        return refusals;
    case METHOD_DELETE:
        if (paths_now(path) == NULL) return nodes_refuse_absent(model, session, request->path);
        return nodes_try_delete(model, session, path, NULL, &operation, request->if_revision);
    case METHOD_SET_ACL:
        return try_set_acl(model, session, path, request);
    case METHOD_EDIT_ACLS:
        return access_try_edit(model, session, request, result);
    case METHOD_TRANSACT:
        return transactions_try(model, session, request, result);
    default:
        return try_administering(model, session, request);
    }
}

static uint64_t try_identify(struct model *model, struct model_session *session,
                             const struct request *request, struct result *result)
{
    lists_identify(model, session, request->identify.credentials);
    result->succeeded = lists_believe(model, session);
    uint64_t refusals = weights_check(model, session, request);
    if (refusals != 0) session->identities.count--;
    return refusals;
}

static uint64_t try_change(struct model *model, struct model_session *session,
                           const struct request *request, struct result *result)
{
    enum method method = request->method;
    /* Version 1 refuses an operation that it does not know before it looks at the session. */
    if (method == METHOD_TRANSACT && model->cell_version < 2)
        for (size_t i = 0; i < request->transact.then.count; i++)
            if (request->transact.then.items[i].type == PAWL_DO_RESTRICT)
                return REFUSAL(PAWL_UNSUPPORTED);
    if (session->evicted && method != METHOD_RELEASE && method != METHOD_CLOSE)
        return REFUSAL(PAWL_SESSION_EVICTED);
    if ((request->flags & PAWL_CACHE) != 0 && session->secret.size > 0)
        return REFUSAL(PAWL_INVALID);
    if (method != METHOD_RELEASE && method != METHOD_CLOSE &&
        acting_forbids(model, session, request))
        return REFUSAL(PAWL_DENIED);
    if (method != METHOD_SET_SEQUENCER && request->sequencer.size > 0 &&
        !locks_sequencer_stands(model, request->sequencer))
        return REFUSAL(PAWL_STALE_SEQUENCER);
    if (method == METHOD_OPEN) return changes_try_open(model, session, request, result);
    if (method == METHOD_LOCK) return carried_try_lock(model, session, request, result);
    if (method == METHOD_UNLOCK) return carried_try_unlock(model, session, request);
    if (method == METHOD_WITHDRAW) return locks_try_withdraw(model, session, request->sequencer);
    if (method == METHOD_IDENTIFY) return try_identify(model, session, request, result);
    if (request->handle != 0 || method == METHOD_CLOSE)
        return try_through_handle(model, session, request, result);
    uint64_t refusals = try_by_path(model, session, request, result);
    if (refusals == 0)
        refusals = check_node_quota(model, session->account, queues_is_lone_take(request) ? 64 : 0);
    /* Only administrators edit ACLs here, and the budget does not stop them. */
    bool edits_acls = method == METHOD_SET_ACL || method == METHOD_EDIT_ACLS;
    return refusals != 0 || edits_acls ? refusals : weights_check(model, session, request);
}

uint64_t changes_apply(struct model *model, struct model_session *session,
                       const struct request *request, struct result *result)
{
    model->refused_at = 0;
    model->source = (struct acl_names){0};
    model->writer = session->account;
    model->actor = audit_actor(session);
    weights_begin(model, session->account);
    if (request->method == METHOD_CLOSE_SESSION) {
        result->revision = model->totals.revision;
        end_session(model, session);
        return 0;
    }
    result->revision = ++model->totals.revision;
    uint64_t refusals = try_change(model, session, request, result);
    if (request->method == METHOD_SET_COUNTERS) result->revision = model->totals.revision;
    if (refusals == 0) {
        paths_commit(model);
        if (text_equal(request->path, TEXT("/pawl/acl/role.gateway"))) acting_note_barred(model);
    } else {
        paths_undo(model);
        model->totals.revision--;
    }
    return refusals;
}

uint64_t model_change(struct model *model, struct model_session *session,
                      const struct request *request, struct result *result)
{
    session->number++;
    return request->carried.secret.size > 0 ? carried_change(model, session, request, result)
                                            : changes_apply(model, session, request, result);
}
