/* What a watcher is shown of a change depends on ACLs, lists and credentials at the moment that it
 * is sent, which is some time between the change and now. These are the bounds. */
#include "tests/simulation/model/parts.h"

static enum model_sight by_acl(const struct model_session *session,
                               const struct model_change *change)
{
    if (nodes_is_administrator(session)) return MODEL_ALWAYS;
    if (!access_could_list(change->readers, session->account->principal)) return MODEL_NEVER;
    for (const struct model_path *path = change->path; path != NULL; path = path->parent)
        if (path->ever_hidden) return MODEL_PERHAPS;
    return MODEL_ALWAYS;
}

/* Over all the credentials that the session has had since `revision`. */
static enum model_sight by_list(const struct model_session *session, acl_entry_array list,
                                uint64_t revision)
{
    bool ever = false;
    bool always = true;
    bool administers = nodes_is_administrator(session);
    for (size_t i = session->identities.count;; i--) {
        struct model_identity identity = {0};
        if (i > 0) identity = session->identities.items[i - 1];
        if (i == 0 && administers) return always ? MODEL_ALWAYS : MODEL_PERHAPS;
        ever |= lists_allow(list, identity.credentials, true, PAWL_MAY_READ);
        always &= lists_allow(list, identity.credentials, administers, PAWL_MAY_READ);
        if (identity.from < revision) break;
    }
    return always ? MODEL_ALWAYS : ever ? MODEL_PERHAPS : MODEL_NEVER;
}

/* `then` is the place of the node's version as the change left it. */
static enum model_sight by_lists_since(const struct model_session *session,
                                       const struct model_path *path, size_t then)
{
    const struct model_version *versions = path->versions.items;
    uint64_t revision = versions[then].from;
    size_t last = then;
    while (last + 1 < path->versions.count && versions[last + 1].exists &&
           versions[last + 1].from == revision)
        last++;
    /* A transaction may replace the list just after the change. */
    enum model_sight sight = MAX(by_list(session, versions[then].list, revision),
                                 by_list(session, versions[last].list, revision));
    for (size_t i = then; i < path->versions.count && versions[i].exists && sight == MODEL_ALWAYS;
         i++)
        if (by_list(session, versions[i].list, revision) != MODEL_ALWAYS) sight = MODEL_PERHAPS;
    return sight;
}

enum model_sight model_sight(const struct model *model, const struct model_session *session,
                             const struct model_change *change, bool as_a_name)
{
    enum model_sight sight = by_acl(session, change);
    if (!model->has_had_lists || sight == MODEL_NEVER) return sight;
    enum model_sight listed =
        as_a_name ? by_lists_since(session, change->path->parent, change->parent_version)
                  : by_lists_since(session, change->path, change->version);
    return MIN(sight, listed);
}
