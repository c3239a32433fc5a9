/* Jobs that run once. Every change carries the sequencer of the job's lock, so what a holder has
 * read stays true until it writes. */
#include "client/recipes/once.h"

#include "client/recipes/recipe_call.h"
#include "client/recipes/run_record.h"
#include "common/api/path.h"
#include "common/api/sequencer.h"

#include <inttypes.h>
#include <stdlib.h>

#define RUNS ".once/runs"
#define KEYS ".once/keys"
#define LAST ".once/last"
/* Written only to learn the cell's time. */
#define CLOCK ".once/clock"
/* During a run, two nodes hold the room that the records of a success will take, so that a full
 * quota refuses the run rather than its record. */
#define SPARE ".once/spare"
#define RESERVED_BYTES 2048
/* Listing the keys only this often spreads its cost over that many runs. */
#define KEYS_BETWEEN_SWEEPS 1000
#define MAX_SWEPT_KEYS 2000

/* The key's path beneath the job's, for the caller to free. */
static char *key_name(const char *key)
{
    struct buffer name = {0};
    buffer_format(&name, KEYS "/");
    for (const char *at = key; *at != '\0'; at++) {
        bool is_special = *at == '/' || *at == '%' || (*at == '.' && at == key);
        buffer_format(&name, is_special ? "%%%02X" : "%c", *at);
    }
    return (char *)name.data;
}

enum pawl_status once_check_names(const char *path, const char *key)
{
    RETURN_IF_FAILED(recipe_call_check_path(path));
    size_t needed = strlen("/" RUNS "/") + SEQUENTIAL_DIGITS;
    if (key != NULL) {
        if (key[0] == '\0') return library_fail_with(PAWL_INVALID, "the key is empty");
        if (strlen(key) > PAWL_MAX_KEY)
            return library_fail(PAWL_INVALID, "the key is over the limit of %d bytes",
                                PAWL_MAX_KEY);
        if (!text_is_printable(text_of(key)))
            return library_fail(PAWL_INVALID, "the key \"%s\" is not printable UTF-8", key);
        char *name = key_name(key);
        if (strlen(name) >= needed) needed = strlen(name) + 1;
        free(name);
    }
    if (strlen(path) + needed <= PAWL_MAX_PATH) return PAWL_OK;
    return library_fail(PAWL_INVALID,
                        "the job's path is over the limit of %zu bytes, which leaves room for its "
                        "records: use a shorter one",
                        PAWL_MAX_PATH - needed);
}

/* Adds an operation on a node beneath the job's. */
static void add(const struct recipe_call *recipe, struct pawl_transaction *transaction,
                enum pawl_operation_type type, const char *name, const char *contents)
{
    char *path = recipe_call_path(recipe, name);
    pawl_transaction_then(transaction, type, path, contents, text_of(contents).size,
                          type == PAWL_DO_SET ? PAWL_CREATE | PAWL_PARENTS : 0, PAWL_PERMANENT);
    free(path);
}

/* Every step here can be run again from what it finds, so an unknown outcome is retried. */
static enum pawl_status transact(struct recipe_call *recipe, struct pawl_transaction *transaction,
                                 struct pawl_call **call)
{
    enum pawl_status status = recipe_call_transact(recipe, transaction, call);
    bool has_time = pawl_now_ms() < recipe->deadline_ms;
    return has_time && pawl_call_result(*call)->status == PAWL_OUTCOME_UNKNOWN ? RECIPE_AGAIN
                                                                               : status;
}

static enum pawl_status commit(struct recipe_call *recipe, struct pawl_transaction *transaction)
{
    struct pawl_call *call;
    enum pawl_status status = transact(recipe, transaction, &call);
    pawl_call_free(call);
    return status;
}

/* Gives NULL, and PAWL_OK, if the node is absent or holds no record. */
static enum pawl_status get_record(struct recipe_call *recipe, const char *name,
                                   struct run_record **record)
{
    char *path = recipe_call_path(recipe, name);
    struct pawl_call *call;
    enum pawl_status status = pawl_node_get(recipe->session, path, RECIPE_OPTIONS(recipe), &call);
    const struct pawl_result *result = pawl_call_result(call);
    *record =
        run_record_read(&(struct pawl_node){.contents = result->contents, .stat = *result->stat});
    pawl_call_free(call);
    free(path);
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

static enum pawl_status get_success(struct recipe_call *recipe, const char *key,
                                    struct run_record **record)
{
    char *name = key != NULL ? key_name(key) : memory_format(LAST);
    enum pawl_status status = get_record(recipe, name, record);
    free(name);
    if (*record != NULL && (*record)->run.state != PAWL_RUN_SUCCEEDED) {
        run_record_free(*record);
        *record = NULL;
    }
    return status;
}

/* Records in the order of their names, each with its `node`. */
struct records {
    struct run_record **items;
    size_t count;
    const char *folder;
    struct buffer storage;
};

static bool collect_record(void *context, const struct pawl_node *node)
{
    struct records *records = context;
    struct run_record *record = node->stat.child_count == 0 ? run_record_read(node) : NULL;
    if (record == NULL) return true;
    record->node = memory_format("%s/%s", records->folder, node->name);
    buffer_append(&records->storage, (const void *)&record, sizeof(struct run_record *));
    records->items = (struct run_record **)records->storage.data;
    records->count++;
    return true;
}

static void free_records(struct records *records)
{
    for (size_t i = 0; i < records->count; i++) run_record_free(records->items[i]);
    buffer_free(&records->storage);
    *records = (struct records){0};
}

static enum pawl_status list_records(struct recipe_call *recipe, const char *folder,
                                     struct records *records)
{
    free_records(records);
    records->folder = folder;
    char *path = recipe_call_path(recipe, folder);
    enum pawl_status status =
        recipe_call_walk(recipe, &(struct recipe_walk){.path = path,
                                                       .flags = PAWL_WITH_CONTENTS,
                                                       .is_live = true,
                                                       .visit = collect_record,
                                                       .context = records});
    free(path);
    return status == PAWL_NOT_FOUND ? PAWL_OK : status;
}

/* `*holder` is NULL if the lock is free, and lasts as long as the call. */
static enum pawl_status find_holder(struct recipe_call *recipe, struct pawl_call **call,
                                    const struct pawl_claim **holder)
{
    enum pawl_status status =
        pawl_list_locks(recipe->session, recipe->path, RECIPE_OPTIONS(recipe, .limit = 1), call);
    const struct pawl_result *result = pawl_call_result(*call);
    bool is_held = result->count > 0 && result->claims[0]->state == PAWL_CLAIM_HOLDING;
    *holder = is_held ? result->claims[0] : NULL;
    return status;
}

static int compare_tokens(const void *left_record, const void *right_record)
{
    const struct run_record *left = *(struct run_record *const *)left_record;
    const struct run_record *right = *(struct run_record *const *)right_record;
    if (left->run.token != right->run.token) return left->run.token < right->run.token ? -1 : 1;
    return (left->run.began_ms > right->run.began_ms) - (left->run.began_ms < right->run.began_ms);
}

static enum pawl_status forget_old_keys(struct recipe_call *recipe, uint64_t now_ms)
{
    char *path = recipe_call_path(recipe, KEYS);
    struct pawl_stat stat;
    enum pawl_status status = recipe_call_stat(recipe, path, 0, &stat);
    free(path);
    uint64_t count = stat.child_count;
    bool is_due = count > PAWL_KEPT_KEYS && count % KEYS_BETWEEN_SWEEPS == 0;
    if (status != PAWL_OK || (!is_due && count < PAWL_MAX_KEYS)) return status;

    struct records keys = {0};
    status = list_records(recipe, KEYS, &keys);
    size_t swept = 0;
    if (status == PAWL_OK && keys.count > PAWL_KEPT_KEYS) {
        qsort((void *)keys.items, keys.count, sizeof(struct run_record *), compare_tokens);
        struct pawl_transaction *transaction = pawl_transaction_create();
        for (size_t i = 0; i < keys.count - PAWL_KEPT_KEYS && swept < MAX_SWEPT_KEYS; i++) {
            if (keys.items[i]->run.ended_ms + PAWL_KEY_KEPT_MS > now_ms) continue;
            add(recipe, transaction, PAWL_DO_DELETE, keys.items[i]->node, NULL);
            swept++;
        }
        status = commit(recipe, transaction);
    }
    free_records(&keys);
    if (status != PAWL_OK || count - swept < PAWL_MAX_KEYS) return status;
    return library_fail(PAWL_OVER_LIMIT,
                        "%s has %d keys that are too new to forget, which is the limit: spread "
                        "the keys over several paths",
                        recipe->path, PAWL_MAX_KEYS);
}

struct beginning {
    const char *key;
    uint64_t min_gap_ms;
    uint64_t token;
    uint64_t now_ms;   /* The cell's. */
    uint64_t revision; /* At which that was learned. It names the run. */
    struct run_record *record;
};

static enum pawl_status read_clock(struct recipe_call *recipe, struct beginning *beginning)
{
    struct pawl_transaction *transaction = pawl_transaction_create();
    add(recipe, transaction, PAWL_DO_SET, CLOCK, NULL);
    add(recipe, transaction, PAWL_DO_GET, CLOCK, NULL);
    struct pawl_call *call;
    enum pawl_status status = transact(recipe, transaction, &call);
    if (status == PAWL_OK) {
        beginning->now_ms = pawl_call_result(call)->nodes[1]->stat.modified_ms;
        beginning->revision = pawl_call_result(call)->revision;
    }
    pawl_call_free(call);
    return status;
}

/* A success that lies far in the future was timed by a wrong clock, and must not stop the job until
 * then. */
static bool is_within_gap(const struct beginning *beginning, uint64_t began_ms)
{
    uint64_t now_ms = beginning->now_ms;
    return (now_ms > began_ms ? now_ms - began_ms : began_ms - now_ms) < beginning->min_gap_ms;
}

static void add_reserve(const struct recipe_call *recipe, struct pawl_transaction *transaction,
                        bool takes_room)
{
    char padding[RESERVED_BYTES + 1] = "";
    if (takes_room) memset(padding, ' ', RESERVED_BYTES);
    static const char *const names[] = {SPARE "-1", SPARE "-2"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        /* A node that has just been set can be deleted, whether or not it was there before. */
        add(recipe, transaction, PAWL_DO_SET, names[i], padding);
        if (!takes_room) add(recipe, transaction, PAWL_DO_DELETE, names[i], NULL);
    }
}

static enum pawl_status add_run(struct recipe_call *recipe, struct beginning *beginning,
                                const struct records *runs)
{
    struct pawl_call *call;
    const struct pawl_claim *holder;
    enum pawl_status status = find_holder(recipe, &call, &holder);
    if (status == PAWL_OK && holder != NULL && holder->token == beginning->token)
        beginning->record = run_record_begin(beginning->key, holder, beginning->now_ms);
    pawl_call_free(call);
    if (status != PAWL_OK) return status;
    struct run_record *record = beginning->record;
    if (record == NULL)
        return library_fail(PAWL_STALE_SEQUENCER, "the lock on %s has been lost", recipe->path);

    record->node = memory_format(RUNS "/%0*" PRIu64, SEQUENTIAL_DIGITS, beginning->revision);
    struct pawl_transaction *transaction = pawl_transaction_create();
    for (size_t i = 0; i + PAWL_KEPT_RUNS <= runs->count; i++)
        add(recipe, transaction, PAWL_DO_DELETE, runs->items[i]->node, NULL);
    char *contents = run_record_write(&record->run, NULL);
    add(recipe, transaction, PAWL_DO_SET, record->node, contents);
    free(contents);
    char *keys = recipe_call_path(recipe, KEYS);
    struct pawl_stat stat;
    status = recipe_call_stat(recipe, keys, 0, &stat);
    if (stat.instance == 0)
        pawl_transaction_then(transaction, PAWL_DO_CREATE, keys, NULL, 0, PAWL_DIRECTORY,
                              PAWL_PERMANENT);
    free(keys);
    add_reserve(recipe, transaction, true);
    if (status == PAWL_OK) return commit(recipe, transaction);
    pawl_transaction_free(transaction);
    return status;
}

/* Goes on with the newest run if an earlier attempt under this grant made it. */
static bool resume_run(struct beginning *beginning, struct records *runs)
{
    struct run_record *newest = runs->count > 0 ? runs->items[runs->count - 1] : NULL;
    if (newest == NULL || newest->run.state != PAWL_RUN_LOST ||
        newest->run.token != beginning->token ||
        !text_equal(text_of(newest->run.key), text_of(beginning->key)))
        return false;
    newest->run.state = PAWL_RUN_RUNNING;
    beginning->record = newest;
    runs->count--;
    return true;
}

static enum pawl_status attempt_begin(struct recipe_call *recipe, void *context)
{
    struct beginning *beginning = context;
    run_record_free(beginning->record);
    beginning->record = NULL;
    RETURN_IF_FAILED(read_clock(recipe, beginning));
    struct run_record *success;
    RETURN_IF_FAILED(get_success(recipe, beginning->key, &success));
    if (success != NULL &&
        (beginning->key != NULL || is_within_gap(beginning, success->run.began_ms))) {
        beginning->record = success;
        return PAWL_OK;
    }
    run_record_free(success);
    if (beginning->key != NULL) RETURN_IF_FAILED(forget_old_keys(recipe, beginning->now_ms));
    struct records runs = {0};
    enum pawl_status status = list_records(recipe, RUNS, &runs);
    if (status == PAWL_OK && !resume_run(beginning, &runs))
        status = add_run(recipe, beginning, &runs);
    free_records(&runs);
    return status;
}

static enum pawl_status read_grant(const struct recipe_call *recipe, uint64_t *token)
{
    struct sequencer grant;
    char path[PAWL_MAX_PATH];
    if (!sequencer_parse(text_of(recipe->options.sequencer), &grant, path) ||
        grant.mode != PAWL_EXCLUSIVE || !text_equal(grant.path, text_of(recipe->path)))
        return library_fail(PAWL_INVALID,
                            "`sequencer` must name an exclusive grant of %s: lock that path first",
                            recipe->path);
    *token = grant.token;
    return PAWL_OK;
}

enum pawl_status pawl_once_begin(struct pawl_agent *agent, const char *path, const char *key,
                                 uint64_t min_gap_ms, const struct pawl_options *options,
                                 struct pawl_run **run)
{
    *run = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, path, options, TAKES_SEQUENCER));
    RETURN_IF_FAILED(once_check_names(path, key));
    if ((key != NULL) == (min_gap_ms != 0))
        return library_fail_with(PAWL_INVALID, "give either a key or a gap");
    struct beginning beginning = {.key = key, .min_gap_ms = min_gap_ms};
    RETURN_IF_FAILED(read_grant(&recipe, &beginning.token));
    enum pawl_status status = recipe_call_run(&recipe, attempt_begin, &beginning);
    struct run_record *record = beginning.record;
    if (status != PAWL_OK) {
        run_record_free(record);
        return status;
    }
    if (record->run.state == PAWL_RUN_RUNNING) {
        record->job = text_copy(text_of(path));
        record->sequencer = text_copy(text_of(recipe.options.sequencer));
    }
    *run = &record->run;
    return PAWL_OK;
}

struct ending {
    const struct run_record *record;
    uint32_t status;
};

/* Tells whether an earlier attempt, whose answer was lost, recorded the end. */
static enum pawl_status look_for_end(struct recipe_call *recipe, const struct ending *ending,
                                     bool *has_ended)
{
    struct run_record *stored;
    enum pawl_status status = get_record(recipe, ending->record->node, &stored);
    *has_ended = stored != NULL && stored->run.state != PAWL_RUN_LOST;
    if (*has_ended && stored->run.status != ending->status)
        status =
            library_fail(PAWL_INVALID, "this run of %s has ended already, with status %" PRIu32,
                         recipe->path, stored->run.status);
    run_record_free(stored);
    return status;
}

static enum pawl_status attempt_end(struct recipe_call *recipe, void *context)
{
    const struct ending *ending = context;
    const struct pawl_run *run = &ending->record->run;
    bool has_ended;
    RETURN_IF_FAILED(look_for_end(recipe, ending, &has_ended));
    if (has_ended) return PAWL_OK;

    char *contents = run_record_write(run, &ending->status);
    struct pawl_transaction *transaction = pawl_transaction_create();
    add_reserve(recipe, transaction, false);
    add(recipe, transaction, PAWL_DO_SET, ending->record->node, contents);
    if (ending->status == 0) add(recipe, transaction, PAWL_DO_SET, LAST, contents);
    if (ending->status == 0 && run->key[0] != '\0') {
        char *name = key_name(run->key);
        add(recipe, transaction, PAWL_DO_SET, name, contents);
        free(name);
    }
    free(contents);
    enum pawl_status status = commit(recipe, transaction);
    if (status != PAWL_STALE_SEQUENCER) return status;
    /* An earlier attempt on another session may have landed since we looked. None can now. */
    RETURN_IF_FAILED(look_for_end(recipe, ending, &has_ended));
    if (has_ended) return PAWL_OK;
    return library_fail(status, "the lock on %s was lost before the run's end was recorded",
                        recipe->path);
}

enum pawl_status pawl_once_end(struct pawl_agent *agent, const struct pawl_run *run,
                               uint32_t status, const struct pawl_options *options)
{
    if (run == NULL) return library_fail_with(PAWL_INVALID, "the run is NULL");
    const struct run_record *record = CONTAINER_OF(run, const struct run_record, run);
    if (record->sequencer == NULL)
        return library_fail_with(PAWL_INVALID, "that run is not yours to end");
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, record->job, options, 0));
    recipe.options.sequencer = record->sequencer;
    recipe.only_reads = false;
    return recipe_call_run(&recipe, attempt_end, &(struct ending){record, status});
}

static enum pawl_status attempt_find(struct recipe_call *recipe, void *context)
{
    struct beginning *search = context;
    return get_success(recipe, search->key, &search->record);
}

enum pawl_status pawl_once_find(struct pawl_agent *agent, const char *path, const char *key,
                                const struct pawl_options *options, struct pawl_run **run)
{
    *run = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, path, options, 0));
    RETURN_IF_FAILED(once_check_names(path, key != NULL ? key : ""));
    struct beginning search = {.key = key};
    RETURN_IF_FAILED(recipe_call_run(&recipe, attempt_find, &search));
    if (search.record == NULL)
        return library_fail(PAWL_NOT_FOUND, "no run of %s has succeeded with the key \"%s\"", path,
                            key);
    *run = &search.record->run;
    return PAWL_OK;
}

/* The holder is read first. A run that ends in between then shows its end, rather than as lost. */
static enum pawl_status attempt_list(struct recipe_call *recipe, void *context)
{
    struct records *runs = context;
    struct pawl_call *call;
    const struct pawl_claim *holder;
    enum pawl_status status = find_holder(recipe, &call, &holder);
    uint64_t token = holder != NULL ? holder->token : 0;
    uint64_t revision = pawl_call_result(call)->revision;
    pawl_call_free(call);
    if (status == PAWL_OK) status = list_records(recipe, RUNS, runs);
    if (status != PAWL_OK || runs->count == 0) return status == PAWL_NOT_FOUND ? PAWL_OK : status;
    struct pawl_run *newest = &runs->items[runs->count - 1]->run;
    if (newest->state == PAWL_RUN_LOST && (newest->token == token || newest->token > revision))
        newest->state = PAWL_RUN_RUNNING;
    return PAWL_OK;
}

enum pawl_status pawl_runs(struct pawl_agent *agent, const char *path,
                           const struct pawl_options *options, struct pawl_run_list **list)
{
    *list = NULL;
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, path, options, 0));
    RETURN_IF_FAILED(once_check_names(path, NULL));
    struct records records = {0};
    enum pawl_status status = recipe_call_run(&recipe, attempt_list, &records);
    if (status == PAWL_OK) {
        size_t count = records.count;
        const struct pawl_run **runs =
            (const struct pawl_run **)memory_zeroed((count + 1) * sizeof(struct pawl_run *));
        for (size_t i = 0; i < count; i++) runs[i] = &records.items[count - 1 - i]->run;
        records.count = 0;
        *list = memory_allocate(sizeof **list);
        **list = (struct pawl_run_list){count, runs};
    }
    free_records(&records);
    return status;
}

void pawl_run_list_free(struct pawl_run_list *list)
{
    if (list == NULL) return;
    for (size_t i = 0; i < list->count; i++) pawl_run_free((struct pawl_run *)list->runs[i]);
    free((void *)list->runs);
    free(list);
}
