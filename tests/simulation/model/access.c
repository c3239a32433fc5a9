/* ACL names and their grants. Only ann and bob are ever granted anything. */
#include "common/api/path.h"
#include "tests/simulation/model/parts.h"

static const char *const grantees[] = {"ann", "bob"};

struct parsed_name {
    struct text file;
    bool granted[COUNT_OF(grantees)];
};

static struct parsed_name parse(struct text name)
{
    struct parsed_name parsed = {{name.data, 0}};
    while (parsed.file.size < name.size && name.data[parsed.file.size] != '+') parsed.file.size++;
    for (size_t i = 0; i < COUNT_OF(grantees); i++)
        parsed.granted[i] = memmem(name.data, name.size, grantees[i], strlen(grantees[i])) != NULL;
    return parsed;
}

static struct text spell(struct model *model, struct parsed_name parsed)
{
    struct buffer name = {0};
    buffer_format(&name, "%.*s", TEXT_ARGUMENTS(parsed.file));
    for (size_t i = 0; i < COUNT_OF(grantees); i++)
        if (parsed.granted[i]) buffer_format(&name, "+%s", grantees[i]);
    struct text kept = model_keep_text(model, bytes_text(buffer_bytes(&name)));
    buffer_free(&name);
    return kept;
}

static bool has_grant(struct text name, struct text principal)
{
    for (size_t i = 0; i < COUNT_OF(grantees); i++)
        if (parse(name).granted[i] && text_equal(principal, text_of(grantees[i]))) return true;
    return false;
}

bool access_lists(const struct model *model, struct text name, struct text principal)
{
    char path[16 + PAWL_MAX_NAME];
    (void)snprintf(path, sizeof path, "/pawl/acl/%.*s", TEXT_ARGUMENTS(parse(name).file));
    const struct model_version *file = paths_now(paths_find(model, text_of(path)));
    struct bytes rest = file != NULL ? file->contents : (struct bytes){0};
    while (rest.size > 0) {
        struct text line = {(const char *)rest.data, 0};
        while (line.size < rest.size && line.data[line.size] != '\n') line.size++;
        if (text_equal(line, TEXT("*")) || text_equal(line, principal)) return true;
        rest = bytes_after(rest, line.size + 1);
    }
    return has_grant(name, principal);
}

bool access_could_list(struct text name, struct text principal)
{
    return !text_equal(parse(name).file, TEXT("admin")) || has_grant(name, principal);
}

uint64_t access_refuse_absent(const struct model *model, const struct model_session *session,
                              struct text text)
{
    struct acl_names above = paths_now(paths_nearest(model, text, UINT64_MAX))->acl;
    bool is_shut_out = nodes_forbid(model, session, above.read) != 0 &&
                       nodes_forbid(model, session, above.write) != 0;
    return REFUSAL(model->cell_version >= 2 && is_shut_out ? PAWL_DENIED : PAWL_NOT_FOUND);
}

void access_note_edit(struct model *model, struct model_path *path)
{
    audit_note(model, path, (struct audit_entry){.type = PAWL_AUDIT_ACL});
    struct acl_names acl = paths_now(path)->acl;
    path->ever_hidden |= !text_equal(parse(acl.read).file, TEXT("everyone"));
    model->restricted |= path->ever_hidden || !text_equal(parse(acl.write).file, TEXT("everyone"));
}

static struct text narrow(struct model *model, struct text own, struct text source)
{
    if (text_equal(parse(source).file, TEXT("everyone"))) return own;
    struct parsed_name both = {text_equal(parse(own).file, TEXT("admin")) ? TEXT("admin")
                                                                          : parse(source).file};
    for (size_t i = 0; i < COUNT_OF(grantees); i++)
        both.granted[i] = (parse(own).granted[i] || parse(source).granted[i]) &&
                          access_lists(model, own, text_of(grantees[i])) &&
                          access_lists(model, source, text_of(grantees[i]));
    return spell(model, both);
}

struct acl_names access_restrict(struct model *model, struct acl_names inherited,
                                 struct model_path *path)
{
    struct acl_names acl = {narrow(model, inherited.read, model->source.read),
                            narrow(model, inherited.write, model->source.write), inherited.change};
    path->ever_hidden |= !text_equal(acl.read, inherited.read);
    return acl;
}

static struct text edited(struct model *model, struct text name, struct text given, uint64_t edit)
{
    if (given.size == 0) return name;
    if (edit == ACL_EDIT_SET) return model_keep_text(model, given);
    struct parsed_name parsed = parse(name);
    for (size_t i = 0; i < COUNT_OF(grantees); i++)
        if (text_equal(given, text_of(grantees[i]))) parsed.granted[i] = edit == ACL_EDIT_GRANT;
    return spell(model, parsed);
}

/* The workload's subtrees always fit one page. */
static void edit_subtree(struct model *model, struct model_path *path,
                         const struct request *request, struct result *result)
{
    if (paths_now(path) == NULL) return;
    struct acl_names former = paths_now(path)->acl;
    struct acl_names acl = {
        edited(model, former.read, request->edit_acls.names.read, request->edit_acls.edit),
        edited(model, former.write, request->edit_acls.names.write, request->edit_acls.edit),
        former.change};
    bool is_top = text_equal(path->text, request->path);
    bool counts = request->edit_acls.edit == ACL_EDIT_SET || !text_equal(acl.read, former.read) ||
                  !text_equal(acl.write, former.write);
    if (is_top || request->edit_acls.edit == ACL_EDIT_SET) nodes_make_permanent(model, path);
    if (counts || (is_top && request->edit_acls.edit == ACL_EDIT_REVOKE)) {
        struct model_version *next = paths_edit(model, path);
        next->acl = acl;
        next->stat.acl_generation++;
        access_note_edit(model, path);
    }
    result->position += counts;
    const struct text rights[] = {acl.read, acl.write};
    for (size_t i = 0; i < COUNT_OF(rights) && request->edit_acls.edit == ACL_EDIT_REVOKE; i++) {
        if (result->path.size > 0 || !access_lists(model, rights[i], request->edit_acls.names.read))
            continue;
        result->path = path->text;
        result->contents = text_bytes(parse(rights[i]).file);
    }
    for (size_t i = 0; i < path->children.count; i++)
        edit_subtree(model, path->children.items[i], request, result);
}

uint64_t access_try_edit(struct model *model, struct model_session *session,
                         const struct request *request, struct result *result)
{
    struct model_path *top = paths_find(model, request->path);
    if (paths_now(top) == NULL && request->edit_acls.edit != ACL_EDIT_GRANT)
        return access_refuse_absent(model, session, request->path);
    if (!nodes_is_administrator(session)) return REFUSAL(PAWL_DENIED);
    result->created = paths_now(top) == NULL;
    struct operation creation = {.path = request->path, .flags = PAWL_DIRECTORY | PAWL_PARENTS};
    uint64_t refusals = result->created ? nodes_try_create(model, session, &creation, 0, &top) : 0;
    if (refusals == 0) refusals = weights_check(model, session, request);
    if (refusals == 0) edit_subtree(model, top, request, result);
    return refusals;
}

/* The last version of the node that `path` had in `version`. */
static const struct model_version *last_of(const struct model_path *path,
                                           const struct model_version *version)
{
    while (version + 1 < path->versions.items + path->versions.count && version[1].exists)
        version++;
    return version;
}

bool access_hides_deleted(const struct model *model, const struct model_session *session,
                          const struct model_path *path, uint64_t revision)
{
    const struct model_version *last = last_of(path, paths_at(path, revision));
    if (last == paths_now(path)) return false;
    uint64_t deleted = last[1].from;
    for (const struct model_path *above = path->parent;; above = above->parent) {
        const struct model_version *then = paths_at(above, deleted - 1);
        const struct model_version *latest = last_of(above, then);
        if (latest->stat.acl_generation != then->stat.acl_generation &&
            nodes_forbid(model, session, latest->acl.read) != 0)
            return true;
        if (latest == paths_now(above)) break;
    }
    const struct model_version *successor = paths_now(paths_nearest(model, path->text, UINT64_MAX));
    return successor->stat.instance >= deleted &&
           nodes_forbid(model, session, successor->acl.read) != 0;
}
