#include "tools/pawl/files/script.h"

#include "common/api/path.h"
#include "common/api/sequencer.h"
#include "common/base/buffer.h"
#include "common/base/duration.h"
#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <openssl/evp.h>
#include <stdlib.h>

/* One condition or operation being read. After the first fault, the rest go unreported. */
struct script_entry {
    struct script *script;
    json_t *object;
    char place[32]; /* Such as "then[2]"; empty for the document itself. */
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
    {"set", PAWL_DO_SET, KEYS("op", "path", "value", "value_base64", "parents")},
    {"create", PAWL_DO_CREATE,
     KEYS("op", "path", "value", "value_base64", "parents", "sequential", "directory")},
    {"delete", PAWL_DO_DELETE, KEYS("op", "path")},
    {"get", PAWL_DO_GET, KEYS("op", "path")},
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

static const char *take_path(struct script_entry *entry, bool is_prefix)
{
    struct text path = take_text(entry, "path");
    const char *problem = path_problem(path, is_prefix);
    if (problem != NULL) fault(entry, "path", problem);
    return path.data;
}

/* A string of digits will do, for tools whose numbers are not exact past 2^53. */
static uint64_t take_revision(struct script_entry *entry)
{
    json_t *value = json_object_get(entry->object, "revision");
    uint64_t revision = 0;
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        return (uint64_t)json_integer_value(value);
    if (!json_is_string(value) || !text_is_printable(take_text(entry, "revision")) ||
        !number_parse(json_string_value(value), &revision))
        fault(entry, "revision", "must be a whole number, or 0 for a node that is absent");
    return revision;
}

static void decode_base64(struct script_entry *entry, struct text text)
{
    uint8_t *room = buffer_reserve(&entry->contents, text.size + 1);
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    int size = 0;
    int last = 0;
    if (decoder != NULL) EVP_DecodeInit(decoder);
    /* OpenSSL takes "-" for the end of a PEM block, and would drop the rest in silence. */
    if (decoder == NULL || memchr(text.data, '-', text.size) != NULL ||
        EVP_DecodeUpdate(decoder, room, &size, (const uint8_t *)text.data, (int)text.size) < 0 ||
        EVP_DecodeFinal(decoder, room + size, &last) < 0)
        fault(entry, "value_base64", "is not base64 in the standard alphabet, with padding");
    entry->contents.size = (size_t)size + (size_t)last;
    EVP_ENCODE_CTX_free(decoder);
}

static void take_contents(struct script_entry *entry, bool required)
{
    if (has(entry, "value_base64")) {
        if (has(entry, "value")) fault(entry, "", "has both \"value\" and \"value_base64\"");
        decode_base64(entry, take_text(entry, "value_base64"));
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
    const char *path = take_path(entry, false);
    if (json_object_size(entry->object) != 2)
        fault(entry, "",
              "needs exactly one of \"revision\", \"exists\" and \"value\" beside its path");
    struct pawl_transaction *transaction = entry->script->transaction;
    if (has(entry, "revision")) {
        script_require_revision(entry->script, path, take_revision(entry));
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

static void read_operation(struct script_entry *entry, bool is_then)
{
    struct text name = take_text(entry, "op");
    const struct operation_form *form = NULL;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (text_equal(name, text_of(forms[i].name))) form = &forms[i];
    }
    if (form == NULL) {
        fault(entry, "op", "must be \"set\", \"create\", \"delete\" or \"get\"");
        return;
    }
    check_keys(entry, form->keys);
    uint32_t flags = (form->type == PAWL_DO_SET ? PAWL_CREATE : 0) |
                     (take_flag(entry, "parents") ? PAWL_PARENTS : 0) |
                     (take_flag(entry, "sequential") ? PAWL_SEQUENTIAL : 0) |
                     (take_flag(entry, "directory") ? PAWL_DIRECTORY : 0);
    const char *path = take_path(entry, (flags & PAWL_SEQUENTIAL) != 0);
    take_contents(entry, form->type == PAWL_DO_SET);
    struct script *script = entry->script;
    if (is_then && form->type != PAWL_DO_GET && script->first_written == NULL)
        script->first_written = path;
    (is_then ? pawl_transaction_then
             : pawl_transaction_else)(script->transaction, form->type, path, entry->contents.data,
                                      entry->contents.size, flags, PAWL_PERMANENT);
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
