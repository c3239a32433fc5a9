#include "tests/simulation/zookeeper/watcher.h"

static const char *const event_names[] = {[ZK_NODE_CREATED] = "NodeCreated",
                                          [ZK_NODE_DELETED] = "NodeDeleted",
                                          [ZK_NODE_DATA_CHANGED] = "NodeDataChanged",
                                          [ZK_NODE_CHILDREN_CHANGED] = "NodeChildrenChanged"};

static unsigned one_shot_kinds(enum zk_event_type type)
{
    unsigned kinds = type != ZK_NODE_CHILDREN_CHANGED ? BIT(ZOO_DATA) | BIT(ZOO_EXIST) : 0;
    if (type == ZK_NODE_CHILDREN_CHANGED || type == ZK_NODE_DELETED) kinds |= BIT(ZOO_CHILD);
    return kinds;
}

static bool has(const struct zoo_watches *watches, unsigned kinds, unsigned path)
{
    for (unsigned kind = 0; kind < ZOO_WATCH_KINDS; kind++)
        if ((kinds & BIT(kind)) != 0 && (watches->paths[kind] & path) != 0) return true;
    return false;
}

static void drop(struct zoo_watches *watches, unsigned kinds, unsigned path)
{
    for (unsigned kind = 0; kind < ZOO_WATCH_KINDS; kind++)
        if ((kinds & BIT(kind)) != 0) watches->paths[kind] &= ~path;
}

void zoo_watches_on_event(struct zoo_watches *watches, enum zk_event_type type, unsigned path)
{
    drop(watches, one_shot_kinds(type), path);
}

void zoo_watches_on_reply(struct zoo_watches *watches, const struct zoo_request *request,
                          enum zk_error error)
{
    const struct zoo_operation *operation = &request->operations[0];
    enum zk_opcode opcode = request->opcode;
    unsigned path = zoo_path_bit(operation->path);
    bool lists = opcode == ZK_GET_CHILDREN || opcode == ZK_GET_CHILDREN_2;
    if (operation->watch && opcode == ZK_EXISTS && error == ZK_NO_NODE)
        watches->paths[ZOO_EXIST] |= path;
    if (error != ZK_OK) return;
    if (operation->watch) watches->paths[lists ? ZOO_CHILD : ZOO_DATA] |= path;
    if (opcode == ZK_ADD_WATCH) watches->paths[ZOO_PERSISTENT + operation->mode] |= path;
    if (opcode == ZK_REMOVE_WATCHES) drop(watches, zoo_kinds_of(operation->mode), path);
}

size_t zoo_watches_count(const struct zoo_watches *watches)
{
    size_t count = 0;
    for (unsigned kind = 0; kind < ZOO_WATCH_KINDS; kind++)
        count += (size_t)__builtin_popcount(watches->paths[kind]);
    return count;
}

void zoo_watcher_start(struct zoo_watcher *watcher, struct zoo_tree *tree, const char *name,
                       unsigned identities)
{
    *watcher = (struct zoo_watcher){tree, name, .shown = identities};
    for (unsigned who = 0; who < ZOO_WHO_COUNT; who++)
        watcher->known_from[who] = (identities & BIT(who)) != 0 ? 0 : SIZE_MAX;
    VECTOR_PUSH(watcher->accounts, (struct zoo_account){0});
}

void zoo_watcher_free(struct zoo_watcher *watcher)
{
    free(watcher->accounts.items);
}

static bool is_recursive(const struct zoo_watches *watches, const struct zoo_trigger *trigger)
{
    if (trigger->type == ZK_NODE_CHILDREN_CHANGED) return false;
    for (const struct zoo_node *node = trigger->node; node != NULL; node = node->parent)
        if (has(watches, BIT(ZOO_RECURSIVE), node->bit)) return true;
    return false;
}

static bool fires(const struct zoo_watches *watches, const struct zoo_trigger *trigger)
{
    return has(watches, one_shot_kinds(trigger->type) | BIT(ZOO_PERSISTENT), trigger->node->bit) ||
           is_recursive(watches, trigger);
}

static bool may_hear(const struct zoo_watcher *watcher, const struct zoo_trigger *trigger)
{
    return zoo_allows(&trigger->node->versions.items[trigger->version], watcher->shown, ZOO_READ);
}

static bool stays_readable(const struct zoo_node *node, size_t version, unsigned identities)
{
    for (size_t i = version; i < node->versions.count; i++)
        if (!zoo_allows(&node->versions.items[i], identities, ZOO_READ)) return false;
    return true;
}

/* Whether it could read the node at the change and at every moment since. */
static bool must_hear(const struct zoo_watcher *watcher, size_t place)
{
    const struct zoo_trigger *trigger = &watcher->tree->triggers.items[place];
    unsigned known = 0;
    for (unsigned who = 0; who < ZOO_WHO_COUNT; who++)
        if (watcher->known_from[who] <= place) known |= BIT(who);
    return stays_readable(trigger->node, trigger->version, known);
}

/* The first event that the account owes, or NULL. */
static const struct zoo_trigger *owed(const struct zoo_watcher *watcher,
                                      const struct zoo_account *account, uint64_t zxid)
{
    const struct zoo_tree *tree = watcher->tree;
    for (size_t i = account->next; i < tree->triggers.count && tree->triggers.items[i].zxid <= zxid;
         i++)
        if (fires(&account->watches, &tree->triggers.items[i]) && must_hear(watcher, i))
            return &tree->triggers.items[i];
    return NULL;
}

static void keep(zoo_accounts *accounts, struct zoo_account account)
{
    for (size_t i = accounts->count; i-- > 0;)
        if (accounts->items[i].next == account.next &&
            memcmp(&accounts->items[i], &account, sizeof account) == 0)
            return;
    VECTOR_PUSH(*accounts, account);
}

static void replace_accounts(struct zoo_watcher *watcher, zoo_accounts accounts)
{
    free(watcher->accounts.items);
    watcher->accounts = accounts;
}

void zoo_watcher_on_set_watches(struct zoo_watcher *watcher, const struct zoo_request *request)
{
    watcher->accounts.items[0] =
        (struct zoo_account){watcher->tree->triggers.count, .to_set = request->watches};
    watcher->relative_zxid = request->relative_zxid;
    watcher->shown_first = request->identities;
}

/* What setWatches reports at once for a watch, or zero if it sets it. */
static enum zk_event_type missed_event(enum zoo_watch_kind kind, const struct zoo_version *node,
                                       uint64_t relative_zxid)
{
    if (kind == ZOO_EXIST) return node != NULL ? ZK_NODE_CREATED : 0;
    if (kind != ZOO_DATA && kind != ZOO_CHILD) return 0;
    if (node == NULL) return ZK_NODE_DELETED;
    if (kind == ZOO_DATA) return node->mzxid > relative_zxid ? ZK_NODE_DATA_CHANGED : 0;
    return node->pzxid > relative_zxid ? ZK_NODE_CHILDREN_CHANGED : 0;
}

/* Keeps the account in which setWatches comes to its next watch at this point, and either sends
 * `event` for it or, if that is NULL, sets it. A node that the client may not read has no event. */
static void set_next(const struct zoo_watcher *watcher, struct zoo_account account,
                     const struct zoo_event *event, zoo_accounts *accounts)
{
    struct zoo_tree *tree = watcher->tree;
    enum zoo_watch_kind kind = 0;
    while (kind < ZOO_WATCH_KINDS && account.to_set.paths[kind] == 0) kind++;
    if (kind == ZOO_WATCH_KINDS) return;
    uint64_t zxid = tree->triggers.items[account.next - 1].zxid;
    if (account.next < tree->triggers.count && tree->triggers.items[account.next].zxid == zxid)
        return;
    const struct zoo_node *node =
        zoo_tree_node(tree, text_of(zoo_paths[__builtin_ctz(account.to_set.paths[kind])]));
    const struct zoo_version *then = zoo_node_at(node, zxid);
    enum zk_event_type missed = missed_event(kind, then, watcher->relative_zxid);
    bool readable = then == NULL;
    bool hidden = false;
    /* A change of ACL is no trigger, so there may be several versions at this point. */
    uint64_t end =
        account.next < tree->triggers.count ? tree->triggers.items[account.next].zxid : UINT64_MAX;
    for (; then != NULL && then < node->versions.items + node->versions.count && then->from < end;
         then++)
        *(zoo_allows(then, watcher->shown_first, ZOO_READ) ? &readable : &hidden) = true;

    account.to_set.paths[kind] &= ~node->bit;
    if (event == NULL) account.watches.paths[kind] |= node->bit;
    if (event == NULL ? missed == 0 || hidden
                      : missed == event->type && node->bit == event->path && readable)
        keep(accounts, account);
}

/* While setWatches is under way, adds all that can have happened without an event. */
static void spread(struct zoo_watcher *watcher)
{
    const struct zoo_tree *tree = watcher->tree;
    for (size_t i = 0; i < watcher->accounts.count; i++) {
        struct zoo_account account = watcher->accounts.items[i];
        if (zoo_watches_count(&account.to_set) == 0) continue;
        set_next(watcher, account, NULL, &watcher->accounts);
        if (account.next == tree->triggers.count ||
            (fires(&account.watches, &tree->triggers.items[account.next]) &&
             must_hear(watcher, account.next)))
            continue;
        account.next++;
        keep(&watcher->accounts, account);
    }
}

static void explain(const struct zoo_watcher *watcher, struct zoo_account account,
                    struct zoo_event event, zoo_accounts *accounts)
{
    struct tally *tally = watcher->tree->sim->tally;
    for (size_t i = account.next; i < watcher->tree->triggers.count; i++) {
        const struct zoo_trigger *trigger = &watcher->tree->triggers.items[i];
        if (!fires(&account.watches, trigger)) continue;
        if (trigger->type == event.type && text_equal(trigger->node->path, event.text) &&
            may_hear(watcher, trigger)) {
            struct zoo_account after = {i + 1, account.watches, account.to_set};
            zoo_watches_on_event(&after.watches, event.type, event.path);
            keep(accounts, after);
        }
        if (must_hear(watcher, i)) return;
        tally_path(tally, "zk_event_hidden", !may_hear(watcher, trigger));
    }
}

void zoo_watcher_on_event(struct zoo_watcher *watcher, struct zoo_event event)
{
    struct sim *sim = watcher->tree->sim;
    REQUIRE(&sim->world, event.type >= ZK_NODE_CREATED && event.type <= ZK_NODE_CHILDREN_CHANGED,
            "%s got an event of type %d", watcher->name, event.type);
    TRACE(&sim->world, watcher->name, "%s %.*s", event_names[event.type],
          TEXT_ARGUMENTS(event.text));
    spread(watcher);
    zoo_accounts accounts = {0};
    for (size_t i = 0; i < watcher->accounts.count; i++)
        set_next(watcher, watcher->accounts.items[i], &event, &accounts);
    tally_path(sim->tally, "zk_event_missed", accounts.count > 0);
    for (size_t i = 0; i < watcher->accounts.count; i++)
        explain(watcher, watcher->accounts.items[i], event, &accounts);
    REQUIRE(&sim->world, accounts.count > 0, "%s got %s of %.*s, which is not its next event",
            watcher->name, event_names[event.type], TEXT_ARGUMENTS(event.text));
    replace_accounts(watcher, accounts);
    tally_path(sim->tally, "zk_event", 1);
}

void zoo_watcher_on_zxid(struct zoo_watcher *watcher, uint64_t zxid, bool shows_tree)
{
    const struct zoo_tree *tree = watcher->tree;
    const struct zoo_trigger *triggers = tree->triggers.items;
    const struct zoo_trigger *missing = NULL;
    zoo_accounts accounts = {0};
    for (size_t i = 0; i < watcher->accounts.count; i++) {
        struct zoo_account account = watcher->accounts.items[i];
        if (shows_tree && account.next > 0 && triggers[account.next - 1].zxid > zxid) continue;
        const struct zoo_trigger *first = owed(watcher, &account, zxid);
        while (account.next < tree->triggers.count && triggers[account.next].zxid <= zxid)
            account.next++;
        if (first == NULL)
            keep(&accounts, account);
        else
            missing = first;
    }
    if (accounts.count == 0 && missing != NULL)
        world_fail(&tree->sim->world,
                   "%s got a reply at zxid %" PRIu64 " before %s of %.*s at %" PRIu64,
                   watcher->name, zxid, event_names[missing->type],
                   TEXT_ARGUMENTS(missing->node->path), missing->zxid);
    REQUIRE(&tree->sim->world, accounts.count > 0,
            "%s got a reply at zxid %" PRIu64 " after the event of a later change", watcher->name,
            zxid);
    replace_accounts(watcher, accounts);
}

static void finish_setting(struct zoo_watcher *watcher)
{
    spread(watcher);
    zoo_accounts accounts = {0};
    for (size_t i = 0; i < watcher->accounts.count; i++)
        if (zoo_watches_count(&watcher->accounts.items[i].to_set) == 0)
            VECTOR_PUSH(accounts, watcher->accounts.items[i]);
    REQUIRE(&watcher->tree->sim->world, accounts.count > 0,
            "%s set its watches again, and was not told of a change that it had missed",
            watcher->name);
    replace_accounts(watcher, accounts);
    tally_path(watcher->tree->sim->tally, "zk_watches_set_again", 1);
}

void zoo_watcher_on_reply(struct zoo_watcher *watcher, const struct zoo_request *request,
                          const struct zoo_reply *reply)
{
    if (request->xid == ZOO_SET_WATCHES_XID) finish_setting(watcher);
    const struct zoo_operation *operation = &request->operations[0];
    bool asks = request->opcode == ZK_CHECK_WATCHES || request->opcode == ZK_REMOVE_WATCHES;
    for (size_t i = watcher->accounts.count; i-- > 0;) {
        struct zoo_watches *watches = &watcher->accounts.items[i].watches;
        bool found =
            asks && has(watches, zoo_kinds_of(operation->mode), zoo_path_bit(operation->path));
        zoo_watches_on_reply(watches, request, reply->error);
        if (asks && reply->error != (found ? ZK_OK : ZK_NO_WATCHER))
            VECTOR_REMOVE(watcher->accounts, i);
    }
    REQUIRE(&watcher->tree->sim->world, watcher->accounts.count > 0,
            "%s was told wrongly whether it watches %.*s: %d", watcher->name,
            TEXT_ARGUMENTS(operation->path), reply->error);
}

bool zoo_watcher_is_behind(const struct zoo_watcher *watcher)
{
    for (size_t i = 0; i < watcher->accounts.count; i++)
        if (owed(watcher, &watcher->accounts.items[i], UINT64_MAX) == NULL) return false;
    return true;
}

size_t zoo_watcher_most_watches(const struct zoo_watcher *watcher)
{
    size_t most = 0;
    for (size_t i = 0; i < watcher->accounts.count; i++)
        most = MAX(most, zoo_watches_count(&watcher->accounts.items[i].watches));
    return most;
}
