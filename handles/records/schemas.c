#include "handles/records/schemas.h"

#include "common/wire/methods.h"
#include "handles/access/acl_name.h"

#define OPEN(type, ...) SCHEMA(SCHEMA_OPEN, struct type, __VA_ARGS__)
#define PLAIN(type, member) FIELD(struct type, member)
#define NESTED(type, member, schema) STRUCT_FIELD(struct type, member, schema)

static const struct schema version_schema =
    OPEN(stored_version, PLAIN(stored_version, revision), PLAIN(stored_version, children.revision),
         PLAIN(stored_version, content_generation), PLAIN(stored_version, lock_generation),
         PLAIN(stored_version, acl_generation), PLAIN(stored_version, children.count),
         PLAIN(stored_version, children.created), PLAIN(stored_version, modified_ms),
         OPTIONAL_FIELD(struct stored_version, is_null),
         OPTIONAL_FIELD(struct stored_version, shows_writer));

static const struct schema contents_schema =
    OPEN(stored_contents, PLAIN(stored_contents, size), PLAIN(stored_contents, bytes));

static const struct schema stored_acl_schema =
    OPEN(stored_acl, PLAIN(stored_acl, files.read), PLAIN(stored_acl, files.write),
         PLAIN(stored_acl, files.change), OPTIONAL_FIELD(struct stored_acl, read_grants),
         OPTIONAL_FIELD(struct stored_acl, write_grants),
         OPTIONAL_ARRAY_FIELD(struct stored_acl, list, acl_entry_schema));

static const struct schema identity_schema =
    OPEN(stored_identity, PLAIN(stored_identity, kind), PLAIN(stored_identity, lifetime),
         PLAIN(stored_identity, owner), PLAIN(stored_identity, instance),
         PLAIN(stored_identity, created_ms), NESTED(stored_identity, acl, stored_acl_schema),
         OPTIONAL_FIELD(struct stored_identity, ttl_ms));

static const struct schema fence_schema =
    OPEN(fence, PLAIN(fence, token), PLAIN(fence, session), PLAIN(fence, handle));

static const struct schema claim_schema = OPEN(
    claim, PLAIN(claim, state), PLAIN(claim, mode), PLAIN(claim, limit), PLAIN(claim, publishes),
    PLAIN(claim, warned), PLAIN(claim, revision), PLAIN(claim, number), PLAIN(claim, since_ms));

static const struct schema budget_schema =
    OPEN(stored_budget, ARRAY_FIELD(struct stored_budget, voters, voter_budget_schema),
         PLAIN(stored_budget, reserve_start_bytes));

const struct schema stored_cell_schema =
    OPEN(stored_cell, PLAIN(stored_cell, cell), PLAIN(stored_cell, revision),
         OPTIONAL_ARRAY_FIELD(struct stored_cell, budget, budget_schema));

const struct schema stored_account_schema =
    OPEN(stored_account, NESTED(stored_account, limit, quota_schema),
         PLAIN(stored_account, revoked_before_us));

const struct schema stored_delay_schema = OPEN(
    stored_delay, PLAIN(stored_delay, path), PLAIN(stored_delay, length_ms),
    PLAIN(stored_delay, session), PLAIN(stored_delay, since_ms), PLAIN(stored_delay, mode),
    NESTED(stored_delay, acl, stored_acl_schema), OPTIONAL_FIELD(struct stored_delay, principal));

const struct schema stored_node_schema =
    OPEN(stored_node, NESTED(stored_node, identity, identity_schema),
         NESTED(stored_node, version, version_schema), PLAIN(stored_node, creator),
         PLAIN(stored_node, writer), NESTED(stored_node, contents, contents_schema));

const struct schema stored_session_schema =
    OPEN(stored_session, PLAIN(stored_session, principal), PLAIN(stored_session, last_handle),
         PLAIN(stored_session, barred), PLAIN(stored_session, ended),
         PLAIN(stored_session, expired), OPTIONAL_FIELD(struct stored_session, identified),
         OPTIONAL_ARRAY_FIELD(struct stored_session, credentials, credential_schema));

const struct schema stored_handle_schema =
    OPEN(stored_handle, PLAIN(stored_handle, session), PLAIN(stored_handle, number),
         PLAIN(stored_handle, path), PLAIN(stored_handle, flags),
         PLAIN(stored_handle, lock_delay_ms), NESTED(stored_handle, fence, fence_schema),
         NESTED(stored_handle, claim, claim_schema), NESTED(stored_handle, value, contents_schema));

const struct schema stored_history_start_schema = OPEN(
    stored_history_start, PLAIN(stored_history_start, first), PLAIN(stored_history_start, floor));

const struct schema stored_edit_schema = OPEN(
    stored_edit, PLAIN(stored_edit, revision), PLAIN(stored_edit, type), PLAIN(stored_edit, path),
    NESTED(stored_edit, prior, version_schema), PLAIN(stored_edit, prior_contents),
    PLAIN(stored_edit, token), ARRAY_FIELD(struct stored_edit, identity, identity_schema),
    OPTIONAL_FIELD(struct stored_edit, actor), OPTIONAL_FIELD(struct stored_edit, prior_writer));

const struct schema stored_trail_block_schema =
    OPEN(stored_trail_block, PLAIN(stored_trail_block, after),
         ARRAY_FIELD(struct stored_trail_block, principals, text_schema),
         ARRAY_FIELD(struct stored_trail_block, acls, stored_acl_schema),
         PLAIN(stored_trail_block, events));

struct stored_acl stored_acl_of(const struct acl *acl)
{
    struct acl_names names = acl_names_of(acl);
    return (struct stored_acl){
        {acl_name_file(names.read), acl_name_file(names.write), names.change},
        acl_name_grants(names.read),
        acl_name_grants(names.write),
        acl_entries_of(acl)};
}

static struct text join(struct decoder *decoder, struct text file, struct text grants)
{
    if (grants.size == 0) return file;
    char *name = decoder_allocate(decoder, file.size + grants.size);
    text_place(name, file);
    text_place(name + file.size, grants);
    return (struct text){name, file.size + grants.size};
}

struct acl *stored_make_acl(struct acls *acls, struct decoder *decoder, struct acl *model,
                            const struct stored_acl *stored)
{
    struct acl_names names = {join(decoder, stored->files.read, stored->read_grants),
                              join(decoder, stored->files.write, stored->write_grants),
                              stored->files.change};
    if (!acl_list_is_sound(stored->list)) return NULL;
    if (acl_is_like(model, names, stored->list)) return acl_share(model);
    return acl_names_are_valid(names) ? acl_make(acls, names, stored->list) : NULL;
}

struct stored_version stored_version_of(const struct version *version,
                                        const struct child_counts *children)
{
    return (struct stored_version){
        .revision = version->revision,
        .content_generation = version->content_generation,
        .lock_generation = version->lock_generation,
        .acl_generation = version->acl_generation,
        .children = *children,
        .modified_ms = version->modified_ms,
        .is_null = version->is_null,
        .shows_writer = version->shows_writer,
    };
}

bool stored_make_version(const struct stored_version *stored, struct version *version)
{
    *version = (struct version){
        .revision = stored->revision,
        .content_generation = stored->content_generation,
        .lock_generation = stored->lock_generation,
        .acl_generation = stored->acl_generation,
        .modified_ms = stored->modified_ms,
        .is_null = stored->is_null,
        .shows_writer = stored->shows_writer,
    };
    uint64_t all_bits = stored->content_generation | stored->lock_generation |
                        stored->acl_generation | stored->modified_ms;
    return all_bits >> NODE_COUNTER_BITS == 0;
}

struct stored_identity stored_identity_of(const struct node *node, const struct version *version)
{
    return (struct stored_identity){
        .kind = node->kind,
        .lifetime = node->now.lifetime,
        .owner = node_owner(node),
        .instance = node->instance,
        .created_ms = version->created_ms,
        .acl = stored_acl_of(version->acl),
        .ttl_ms = node_refs(node) != NULL ? node_refs(node)->ttl_ms : 0,
    };
}

struct node *stored_make_node(struct tree *tree, struct decoder *decoder, struct node *parent,
                              struct text path, const struct stored_identity *identity,
                              const struct stored_version *stored)
{
    struct version version;
    if (!stored_make_version(stored, &version) || identity->created_ms >> NODE_COUNTER_BITS != 0)
        return NULL;
    bool owned = identity->lifetime == PAWL_WITH_SESSION;
    bool lasting = identity->kind == PAWL_KIND_DIRECTORY && identity->lifetime == PAWL_PERMANENT;
    if (identity->kind > PAWL_KIND_DIRECTORY || identity->lifetime > PAWL_WITH_TTL ||
        (owned && identity->kind != PAWL_KIND_FILE) || identity->ttl_ms > MAX_TTL_MS ||
        (identity->lifetime == PAWL_WITH_TTL) != (identity->ttl_ms > 0) ||
        identity->instance > tree->revision || version.revision > tree->revision ||
        (parent != NULL ? !node_takes_children(parent) : !lasting))
        return NULL;
    version.acl = stored_make_acl(tree->acls, decoder, parent != NULL ? parent->now.acl : NULL,
                                  &identity->acl);
    if (version.acl == NULL) return NULL;
    version.created_ms = identity->created_ms;
    version.lifetime = identity->lifetime;
    struct node *node = node_make(parent, path, &version, identity->owner);
    node->kind = (uint8_t)identity->kind;
    node->instance = identity->instance;
    node_set_children(node, stored->children);
    if (lifetime_lapses(identity->lifetime)) node_get_refs(node)->ttl_ms = identity->ttl_ms;
    return node;
}
