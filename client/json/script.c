#include "client/json/script.h"

#include "client/json/nodes.h"
#include "common/api/path.h"
#include "common/api/sequencer.h"
#include "common/base/buffer.h"
#include "common/base/duration.h"
#include "common/base/memory.h"

#include <stdlib.h>

/* One condition or operation being read. After the first fault, the rest go unreported. */
struct script_entry {
    struct script *script;
    json_t *object;
    char place[64]; /* Such as "then[2]"; empty for the document itself. */
    enum pawl_status status;
};

struct operation_form {
    const char *name;
    enum pawl_operation_type type;
    const char *const *keys;
};

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct operation_form forms[] = {
    {"set", PAWL_DO_SET,
     KEYS("op", "path", "value", "value_base64", "parents", "generation", "null", "stat")},
    {"create", PAWL_DO_CREATE,
     KEYS("op", "path", "value", "value_base64", "parents", "sequential", "directory", "ten_digits",
          "container", "ttl", "acl_list", "null", "stat")},
    {"delete", PAWL_DO_DELETE, KEYS("op", "path", "generation")},
    {"get", PAWL_DO_GET, KEYS("op", "path")},
    {"check", PAWL_DO_CHECK, KEYS("op", "path", "generation")},
    {"set_acl_list", PAWL_DO_SET_ACL_LIST, KEYS("op", "path", "acl_list", "generation", "stat")},
};

static void fault_with(struct script_entry *entry, enum pawl_status status, const char *key,
                       const char *problem)
{
    if (entry->status != PAWL_OK) return;
    const char *dot = entry->place[0] != '\0' && key[0] != '\0' ? "." : "";
    entry->status = status;
    entry->script->problem = memory_format("%s: %s%s%.100s %s; nothing was changed",
                                           entry->script->source, entry->place, dot, key, problem);
}

static void fault(struct script_entry *entry, const char *key, const char *problem)
{
    fault_with(entry, PAWL_INVALID, key, problem);
}

static bool has(const struct script_entry *entry, const char *key)
{
    return json_object_get(entry->object, key) != NULL;
}

/* A key that went unread could be a condition that its author relies on. */
static void check_keys(struct script_entry *entry, const char *const *keys)
{
    const char *key;
    json_t *value;
    json_object_foreach (entry->object, key, value) {
        const char *const *known = keys;
        while (*known != NULL && strcmp(*known, key) != 0) known++;
        if (*known != NULL) continue;
        struct buffer problem = {0};
        buffer_format(&problem, "is not a key here; use");
        for (known = keys; *known != NULL; known++)
            buffer_format(&problem, "%s \"%s\"",
                          known == keys ? ""
                          : known[1]    ? ","
                                        : " or",
                          *known);
        fault(entry, key, (const char *)problem.data);
        buffer_free(&problem);
    }
}

static struct text take_text(struct script_entry *entry, const char *key)
{
    json_t *value = json_object_get(entry->object, key);
    if (json_is_string(value))
        return (struct text){json_string_value(value), json_string_length(value)};
    fault(entry, key, value == NULL ? "is missing" : "must be a string, in quotes");
    return TEXT("");
}

static bool take_flag(struct script_entry *entry, const char *key)
{
    json_t *value = json_object_get(entry->object, key);
    if (value != NULL && !json_is_boolean(value)) fault(entry, key, "must be true or false");
    return json_is_true(value);
}

static const char *take_path(struct script_entry *entry, uint32_t flags)
{
    struct text path = take_text(entry, "path");
    const char *problem = path_problem_before_digits(path, path_digits_for(flags));
    if (problem != NULL) fault(entry, "path", problem);
    return path.data;
}

/* A string of digits will do, for tools whose numbers are not exact past 2^53. */
static uint64_t take_number(struct script_entry *entry, const char *key, const char *problem)
{
    json_t *value = json_object_get(entry->object, key);
    uint64_t number = 0;
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        return (uint64_t)json_integer_value(value);
    if (!json_is_string(value) || !text_is_printable(take_text(entry, key)) ||
        !number_parse(json_string_value(value), &number))
        fault(entry, key, problem);
    return number;
}

/* Refuses a zero byte, at which C text would be cut short. */
static const char *take_string(struct script_entry *entry, const char *key)
{
    struct text text = take_text(entry, key);
    if (strlen(text.data) != text.size) fault(entry, key, "has a zero byte");
    return text.data;
}

static uint64_t take_ttl_ms(struct script_entry *entry)
{
    uint64_t ttl_ms = 0;
    if (has(entry, "ttl") && (!duration_parse(take_string(entry, "ttl"), &ttl_ms) || ttl_ms == 0))
        fault(entry, "ttl", "must be " DURATION_EXAMPLES);
    return ttl_ms;
}

/* The list borrows from the document. */
static void take_acl_list(struct script_entry *entry, acl_entry_array *list)
{
    json_t *array = json_object_get(entry->object, "acl_list");
    if (json_array_size(array) == 0)
        fault(entry, "acl_list", "must be a list with an entry, in [ ]");
    if (json_array_size(array) > PAWL_MAX_ACL_ENTRIES)
        fault_with(entry, PAWL_OVER_LIMIT, "acl_list", "is over the limit of 128 entries");
    if (entry->status != PAWL_OK) return;
    list->items =
        decoder_allocate(&entry->script->memory, json_array_size(array) * sizeof *list->items);
    while (list->count < json_array_size(array) && entry->status == PAWL_OK) {
        struct script_entry item = {entry->script, json_array_get(array, list->count)};
        snprintf(item.place, sizeof item.place, "%.30s.acl_list[%zu]", entry->place, list->count);
        if (!json_is_object(item.object)) fault(&item, "", "must be an object, in { }");
        check_keys(&item, KEYS("scheme", "id", "rights"));
        struct acl_entry *taken = &list->items[list->count++];
        taken->scheme = text_of(take_string(&item, "scheme"));
        taken->id = text_of(has(&item, "id") ? take_string(&item, "id") : "");
        if (!acl_rights_parse(take_string(&item, "rights"), &taken->rights))
            fault(&item, "rights", "must be " RIGHTS_LETTERS);
        entry->status = item.status;
    }
}

static struct bytes take_base64(struct script_entry *entry)
{
    struct buffer decoded = {0};
    if (!json_decode_base64(take_text(entry, "value_base64"), &decoded))
        fault(entry, "value_base64", "is not base64 in the standard alphabet, with padding");
    struct bytes kept = {memcpy(decoder_allocate(&entry->script->memory, decoded.size + 1),
                                decoded.data, decoded.size),
                         decoded.size};
    buffer_free(&decoded);
    return kept;
}

static struct bytes take_contents(struct script_entry *entry, bool required)
{
    struct bytes contents = {0};
    if (has(entry, "value_base64")) {
        if (has(entry, "value")) fault(entry, "", "has both \"value\" and \"value_base64\"");
        contents = take_base64(entry);
    } else if (required || has(entry, "value")) {
        contents = text_bytes(take_text(entry, "value"));
    }
    if (contents.size > PAWL_MAX_CONTENTS)
        fault_with(entry, PAWL_OVER_LIMIT, "value", "is over the limit of 1 MiB");
    return contents;
}

static void add_condition(struct script *script, struct condition condition)
{
    buffer_append(&script->conditions, &condition, sizeof condition);
}

void script_require_revision(struct script *script, const char *path, uint64_t revision)
{
    add_condition(script, (struct condition){revision != 0 ? PAWL_IF_REVISION : PAWL_IF_ABSENT,
                                             text_of(path), revision});
}

static void read_sequencer_condition(struct script_entry *entry)
{
    check_keys(entry, KEYS("sequencer"));
    struct text text = take_text(entry, "sequencer");
    char path[PAWL_MAX_PATH];
    if (!sequencer_parse(text, &(struct sequencer){0}, path))
        fault(entry, "sequencer", "is not a sequencer, which starts with \"pawl1:\"");
    add_condition(entry->script, (struct condition){PAWL_IF_SEQUENCER, .sequencer = text});
}

static void read_condition(struct script_entry *entry)
{
    if (has(entry, "sequencer")) {
        read_sequencer_condition(entry);
        return;
    }
    check_keys(entry, KEYS("path", "revision", "exists", "value", "value_base64", "sequencer"));
    const char *path = take_path(entry, 0);
    if (json_object_size(entry->object) != 2)
        fault(entry, "",
              "needs exactly one of \"revision\", \"exists\" and \"value\" beside its path");
    if (has(entry, "revision")) {
        script_require_revision(
            entry->script, path,
            take_number(entry, "revision",
                        "must be a whole number, or 0 for a node that is absent"));
    } else if (has(entry, "exists")) {
        bool exists = take_flag(entry, "exists");
        add_condition(entry->script,
                      (struct condition){exists ? PAWL_IF_EXISTS : PAWL_IF_ABSENT, text_of(path)});
    } else {
        add_condition(entry->script, (struct condition){PAWL_IF_CONTENTS, text_of(path),
                                                        .contents = take_contents(entry, true)});
    }
}

static void read_operation_options(struct script_entry *entry, struct operation *operation)
{
    if (take_flag(entry, "container")) operation->lifetime = PAWL_CONTAINER;
    operation->ttl_ms = take_ttl_ms(entry);
    if (operation->ttl_ms != 0 && operation->lifetime == PAWL_CONTAINER)
        fault(entry, "", "has both \"ttl\" and \"container\"");
    if (operation->ttl_ms != 0) operation->lifetime = PAWL_WITH_TTL;
    if (has(entry, "generation")) {
        operation->flags |= PAWL_IF_GENERATION;
        operation->generation = take_number(entry, "generation", "must be a whole number");
    }
    if (has(entry, "acl_list") || operation->type == PAWL_DO_SET_ACL_LIST)
        take_acl_list(entry, &operation->acl_list);
}

static void read_operation(struct script_entry *entry, bool is_then)
{
    struct text name = take_text(entry, "op");
    const struct operation_form *form = NULL;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (text_equal(name, text_of(forms[i].name))) form = &forms[i];
    }
    if (form == NULL) {
        fault(entry, "op",
              "must be \"set\", \"create\", \"delete\", \"get\", \"check\" or \"set_acl_list\"");
        return;
    }
    check_keys(entry, form->keys);
    uint32_t flags = (form->type == PAWL_DO_SET ? PAWL_CREATE : 0) |
                     (take_flag(entry, "parents") ? PAWL_PARENTS : 0) |
                     (take_flag(entry, "sequential") ? PAWL_SEQUENTIAL : 0) |
                     (take_flag(entry, "directory") ? PAWL_DIRECTORY : 0) |
                     (take_flag(entry, "ten_digits") ? PAWL_TEN_DIGITS : 0) |
                     (take_flag(entry, "null") ? PAWL_NULL_CONTENTS : 0) |
                     (take_flag(entry, "stat") ? PAWL_WITH_STAT : 0);
    const char *path = take_path(entry, flags);
    struct operation operation = {form->type, text_of(path), flags};
    operation.contents =
        take_contents(entry, form->type == PAWL_DO_SET && (flags & PAWL_NULL_CONTENTS) == 0);
    struct script *script = entry->script;
    bool writes = form->type != PAWL_DO_GET && form->type != PAWL_DO_CHECK;
    if (is_then && writes && script->first_written == NULL) script->first_written = path;
    read_operation_options(entry, &operation);
    buffer_append(is_then ? &script->then : &script->otherwise, &operation, sizeof operation);
}

static void read_list(struct script_entry *document, const char *key)
{
    json_t *list = json_object_get(document->object, key);
    if (list != NULL && !json_is_array(list)) fault(document, key, "must be a list, in [ ]");
    for (size_t i = 0; i < json_array_size(list) && document->status == PAWL_OK; i++) {
        struct script_entry entry = {document->script, json_array_get(list, i)};
        snprintf(entry.place, sizeof entry.place, "%s[%zu]", key, i);
        if (!json_is_object(entry.object))
            fault(&entry, "", "must be an object, in { }");
        else if (strcmp(key, "if") == 0)
            read_condition(&entry);
        else
            read_operation(&entry, strcmp(key, "then") == 0);
        document->status = entry.status;
    }
}

enum pawl_status script_parse(struct script *script, struct bytes text)
{
    decoder_init(&script->memory);
    struct bytes mark = text_bytes(TEXT("\xEF\xBB\xBF"));
    if (bytes_start_with(text, mark)) text = bytes_after(text, mark.size);
    if (text.size == 0) {
        script->problem =
            memory_format("%s is empty; write the transaction as JSON", script->source);
        return PAWL_INVALID;
    }
    json_error_t error;
    script->document = json_loadb((const char *)text.data, text.size,
                                  JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (script->document == NULL) {
        script->problem = memory_format(
            "%s: line %d, column %d: %s; it must be JSON in UTF-8, and nothing was changed",
            script->source, error.line, error.column, error.text);
        return PAWL_INVALID;
    }
    struct script_entry document = {script, script->document};
    if (!json_is_object(script->document))
        fault(&document, "the transaction", "must be an object with \"if\", \"then\" and \"else\"");
    check_keys(&document, KEYS("if", "then", "else"));
    read_list(&document, "if");
    read_list(&document, "then");
    read_list(&document, "else");
    return document.status;
}

void script_free(struct script *script)
{
    free(script->problem);
    buffer_free(&script->conditions);
    buffer_free(&script->then);
    buffer_free(&script->otherwise);
    decoder_free(&script->memory);
    json_decref(script->document);
}

static operation_array operations_in(const struct buffer *branch)
{
    return (operation_array){(struct operation *)branch->data,
                             branch->size / sizeof(struct operation)};
}

struct request script_request(const struct script *script)
{
    return (struct request){
        .method = METHOD_TRANSACT,
        .transact.conditions = {(struct condition *)script->conditions.data,
                                script->conditions.size / sizeof(struct condition)},
        .transact.then = operations_in(&script->then),
        .transact.otherwise = operations_in(&script->otherwise),
    };
}

static json_t *operation_json(const struct operation *operation, const struct pawl_node *node,
                              uint64_t revision, size_t hidden)
{
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (forms[i].type == operation->type) json_put_text(object, "op", forms[i].name);
    const char *path = operation->path.size > hidden ? operation->path.data + hidden : "/";
    if (operation->type == PAWL_DO_CREATE && strlen(node->path) > hidden)
        path = node->path + hidden;
    json_put_text(object, "path", path);
    if (operation->type != PAWL_DO_GET) {
        json_put_number(object, "revision", revision);
        json_put_stat(object, path, &node->stat);
        return object;
    }
    json_put_flag(object, "exists", node->stat.instance != 0);
    json_put_number(object, "revision", node->stat.revision);
    if (node->stat.instance != 0)
        json_put_value(object, bytes_of(node->contents, node->contents_size));
    if ((node->stat.marks & PAWL_IS_NULL) != 0) json_put_flag(object, "null", true);
    return object;
}

json_t *script_result_json(const struct request *request, const struct pawl_result *result,
                           size_t hidden)
{
    operation_array branch =
        result->succeeded ? request->transact.then : request->transact.otherwise;
    json_t *object = json_object(), *results = json_array();
    for (size_t i = 0; i < result->count && i < branch.count; i++)
        json_array_append_new(
            results, operation_json(&branch.items[i], result->nodes[i], result->revision, hidden));
    json_put_flag(object, "succeeded", result->succeeded);
    json_put_number(object, "revision", result->revision);
    if (!result->succeeded) json_put_number(object, "failed_condition", result->position - 1);
    json_object_set_new(object, "results", results);
    return object;
}
