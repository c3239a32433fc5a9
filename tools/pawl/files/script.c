#include "tools/pawl/files/script.h"

#include "common/api/path.h"
#include "common/api/sequencer.h"
#include "common/base/buffer.h"
#include "common/base/duration.h"
#include "common/base/memory.h"
#include "tools/pawl/files/acl_list.h"
#include "tools/pawl/frame/json.h"
#include "tools/pawl/frame/report.h"

#include <stdlib.h>

/* One condition or operation being read. After the first fault, the rest go unreported. */
struct script_entry {
    struct script *script;
    json_t *object;
    char place[64]; /* Such as "then[2]"; empty for the document itself. */
    struct buffer contents;
    int status;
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

static void fault_with(struct script_entry *entry, int status, const char *key, const char *problem)
{
    if (entry->status != EXIT_DONE) return;
    const char *dot = entry->place[0] != '\0' && key[0] != '\0' ? "." : "";
    entry->status = report(status, "%s: %s%s%.100s %s; nothing was changed", entry->script->source,
                           entry->place, dot, key, problem);
}

static void fault(struct script_entry *entry, const char *key, const char *problem)
{
    fault_with(entry, EXIT_USAGE, key, problem);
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

/* Refuses a zero byte, at which libpawl would cut it short. */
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
static void take_acl_list(struct script_entry *entry, struct acl_list *list)
{
    json_t *array = json_object_get(entry->object, "acl_list");
    if (json_array_size(array) == 0)
        fault(entry, "acl_list", "must be a list with an entry, in [ ]");
    if (json_array_size(array) > PAWL_MAX_ACL_ENTRIES)
        fault_with(entry, EXIT_NO, "acl_list", "is over the limit of 128 entries");
    while (list->count < json_array_size(array) && entry->status == EXIT_DONE) {
        struct script_entry item = {entry->script, json_array_get(array, list->count)};
        snprintf(item.place, sizeof item.place, "%.30s.acl_list[%zu]", entry->place, list->count);
        if (!json_is_object(item.object)) fault(&item, "", "must be an object, in { }");
        check_keys(&item, KEYS("scheme", "id", "rights"));
        struct pawl_acl_entry *taken = &list->entries[list->count++];
        taken->scheme = take_string(&item, "scheme");
        taken->id = has(&item, "id") ? take_string(&item, "id") : "";
        if (!acl_rights_parse(take_string(&item, "rights"), &taken->rights))
            fault(&item, "rights", "must be " RIGHTS_LETTERS);
        entry->status = item.status;
    }
}

static void take_contents(struct script_entry *entry, bool required)
{
    if (has(entry, "value_base64")) {
        if (has(entry, "value")) fault(entry, "", "has both \"value\" and \"value_base64\"");
        if (!json_decode_base64(take_text(entry, "value_base64"), &entry->contents))
            fault(entry, "value_base64", "is not base64 in the standard alphabet, with padding");
    } else if (required || has(entry, "value")) {
        struct text value = take_text(entry, "value");
        buffer_append(&entry->contents, value.data, value.size);
    }
    if (entry->contents.size > PAWL_MAX_CONTENTS)
        fault_with(entry, EXIT_NO, "value", "is over the limit of 1 MiB");
}

void script_require_revision(struct script *script, const char *path, uint64_t revision)
{
    pawl_transaction_if(script->transaction, revision != 0 ? PAWL_IF_REVISION : PAWL_IF_ABSENT,
                        path, revision, NULL, 0);
}

static void read_sequencer_condition(struct script_entry *entry)
{
    check_keys(entry, KEYS("sequencer"));
    struct text text = take_text(entry, "sequencer");
    char path[PAWL_MAX_PATH];
    if (!sequencer_parse(text, &(struct sequencer){0}, path))
        fault(entry, "sequencer", "is not a sequencer, which starts with \"pawl1:\"");
    pawl_transaction_if(entry->script->transaction, PAWL_IF_SEQUENCER, text.data, 0, NULL, 0);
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
    struct pawl_transaction *transaction = entry->script->transaction;
    if (has(entry, "revision")) {
        script_require_revision(
            entry->script, path,
            take_number(entry, "revision",
                        "must be a whole number, or 0 for a node that is absent"));
    } else if (has(entry, "exists")) {
        bool exists = take_flag(entry, "exists");
        pawl_transaction_if(transaction, exists ? PAWL_IF_EXISTS : PAWL_IF_ABSENT, path, 0, NULL,
                            0);
    } else {
        take_contents(entry, true);
        pawl_transaction_if(transaction, PAWL_IF_CONTENTS, path, 0, entry->contents.data,
                            entry->contents.size);
    }
}

static void read_operation_options(struct script_entry *entry, enum pawl_operation_type type)
{
    struct pawl_options *options = PAWL_OPTIONS(.ttl_ms = take_ttl_ms(entry));
    if (options->ttl_ms != 0 && take_flag(entry, "container"))
        fault(entry, "", "has both \"ttl\" and \"container\"");
    if (has(entry, "generation")) {
        options->flags = PAWL_IF_GENERATION;
        options->generation = take_number(entry, "generation", "must be a whole number");
    }
    struct acl_list list = {0};
    if (has(entry, "acl_list") || type == PAWL_DO_SET_ACL_LIST) take_acl_list(entry, &list);
    acl_list_give(&list, options);
    pawl_transaction_with(entry->script->transaction, options);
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
    take_contents(entry, form->type == PAWL_DO_SET && (flags & PAWL_NULL_CONTENTS) == 0);
    struct script *script = entry->script;
    bool writes = form->type != PAWL_DO_GET && form->type != PAWL_DO_CHECK;
    if (is_then && writes && script->first_written == NULL) script->first_written = path;
    (is_then ? pawl_transaction_then : pawl_transaction_else)(
        script->transaction, form->type, path, entry->contents.data, entry->contents.size, flags,
        take_flag(entry, "container") ? PAWL_CONTAINER : PAWL_PERMANENT);
    read_operation_options(entry, form->type);
}

static void read_list(struct script_entry *document, const char *key)
{
    json_t *list = json_object_get(document->object, key);
    if (list != NULL && !json_is_array(list)) fault(document, key, "must be a list, in [ ]");
    for (size_t i = 0; i < json_array_size(list) && document->status == EXIT_DONE; i++) {
        struct script_entry entry = {document->script, json_array_get(list, i)};
        snprintf(entry.place, sizeof entry.place, "%s[%zu]", key, i);
        if (!json_is_object(entry.object))
            fault(&entry, "", "must be an object, in { }");
        else if (strcmp(key, "if") == 0)
            read_condition(&entry);
        else
            read_operation(&entry, strcmp(key, "then") == 0);
        buffer_free(&entry.contents);
        document->status = entry.status;
    }
}

int script_parse(struct script *script, struct bytes text)
{
    struct bytes mark = text_bytes(TEXT("\xEF\xBB\xBF"));
    if (bytes_start_with(text, mark)) text = bytes_after(text, mark.size);
    if (text.size == 0)
        return report(EXIT_USAGE, "%s is empty; write the transaction as JSON", script->source);
    json_error_t error;
    script->document = json_loadb((const char *)text.data, text.size,
                                  JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (script->document == NULL) {
        return report(
            EXIT_USAGE,
            "%s: line %d, column %d: %s; it must be JSON in UTF-8, and nothing was changed",
            script->source, error.line, error.column, error.text);
    }
    script->transaction = pawl_transaction_create();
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
    if (script->transaction != NULL) pawl_transaction_free(script->transaction);
    json_decref(script->document);
}
