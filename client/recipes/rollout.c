/* Waiting for hosts to take a version. The records are listed once and then followed, so that the
 * cost is one change for each host however many there are. */
#include "client/recipes/hosts.h"
#include "common/base/hash.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

struct taker {
    UT_hash_handle hh;
    char path[]; /* Of its record. */
};

struct rollout {
    uint64_t revision;
    uint64_t wanted;
    struct taker *takers;
    char *refusal; /* The first one's message, or NULL. */
    char *skip;    /* Likewise, of a host that went straight to a newer version. */
};

static void set_taker(struct rollout *rollout, const char *path, bool has_taken)
{
    struct taker *taker;
    size_t size = strlen(path);
    HASH_FIND(hh, rollout->takers, path, size, taker);
    if (has_taken && taker == NULL) {
        taker = memory_zeroed(sizeof *taker + size + 1);
        memcpy(taker->path, path, size + 1);
        HASH_ADD_KEYPTR(hh, rollout->takers, taker->path, size, taker);
    } else if (!has_taken && taker != NULL) {
        HASH_DELETE(hh, rollout->takers, taker);
        free(taker);
    }
}

static void forget_all(struct rollout *rollout)
{
    struct taker *taker = rollout->takers;
    HASH_CLEAR(hh, rollout->takers);
    while (taker != NULL) {
        struct taker *next = taker->hh.next;
        free(taker);
        taker = next;
    }
    free(rollout->refusal);
    free(rollout->skip);
    rollout->refusal = rollout->skip = NULL;
}

/* The caller frees it. */
static char *name_of(const struct host_record *record)
{
    return memory_format("%.*s%s%.*s", TEXT_ARGUMENTS(record->host),
                         record->place.size > 0 ? ":" : "", TEXT_ARGUMENTS(record->place));
}

static void note_record(struct rollout *rollout, const char *path, const char *contents)
{
    struct host_record record = hosts_parse(contents);
    const struct host_verdict *ours = NULL;
    uint64_t newest = 0;
    for (size_t i = 0; i < record.count; i++) {
        if (record.verdicts[i].revision == rollout->revision) ours = &record.verdicts[i];
        newest = MAX(newest, record.verdicts[i].revision);
    }
    bool took = ours != NULL && ours->verdict == PAWL_VERDICT_TOOK;
    /* A host that has gone back to an older version does not count. */
    set_taker(rollout, path, took && record.in_place >= rollout->revision);

    char *name = name_of(&record);
    if (ours != NULL && !took && rollout->refusal == NULL)
        rollout->refusal = memory_format(
            "%s %s revision %" PRIu64 "%s%.*s", name,
            ours->verdict == PAWL_VERDICT_REFUSED ? "refused" : "could not use", rollout->revision,
            ours->reason.size > 0 ? ": " : "", TEXT_ARGUMENTS(ours->reason));
    if (ours == NULL && newest > rollout->revision && rollout->skip == NULL)
        rollout->skip = memory_format("%s skipped revision %" PRIu64 ", which %" PRIu64 " replaced",
                                      name, rollout->revision, newest);
    free(name);
}

static bool note_node(void *rollout, const struct pawl_node *node)
{
    note_record(rollout, node->path, node->contents);
    return true;
}

static enum pawl_status judge(const struct rollout *rollout)
{
    if (rollout->refusal != NULL) return library_fail_with(PAWL_UNSAFE, rollout->refusal);
    if (HASH_COUNT(rollout->takers) >= rollout->wanted) return PAWL_OK;
    if (rollout->skip != NULL) return library_fail_with(PAWL_WRONG_REVISION, rollout->skip);
    return RECIPE_NOT_YET;
}

static enum pawl_status note_changes(struct recipe_call *recipe, struct rollout *rollout,
                                     struct pawl_watch *watch)
{
    struct pawl_call *call;
    enum pawl_status status = recipe_call_next_changes(recipe, watch, &call);
    const struct pawl_result *result = pawl_call_result(call);
    for (size_t i = 0; i < result->count; i++)
        note_record(rollout, result->changes[i]->path, result->changes[i]->contents);
    pawl_call_free(call);
    return status;
}

static enum pawl_status await_hosts(struct recipe_call *recipe, void *context)
{
    struct rollout *rollout = context;
    char *path = recipe_call_path(recipe, HOSTS_ALL);
    struct pawl_watch *watch;
    enum pawl_status status = pawl_watch_open(
        recipe->session, path, RECIPE_OPTIONS(recipe, .flags = PAWL_CHILDREN | PAWL_WITH_CONTENTS),
        &watch, NULL);
    free(path);
    if (status == PAWL_OK) {
        forget_all(rollout);
        status = hosts_walk(recipe, note_node, rollout);
    }
    while (status == PAWL_OK && judge(rollout) == RECIPE_NOT_YET)
        status = note_changes(recipe, rollout, watch);
    pawl_watch_close(watch);
    return status == PAWL_OK ? judge(rollout) : status;
}

enum pawl_status pawl_wait_for_hosts(struct pawl_agent *agent, const char *directory,
                                     uint64_t revision, uint64_t count,
                                     const struct pawl_options *options)
{
    struct recipe_call recipe;
    RETURN_IF_FAILED(recipe_call_begin(&recipe, agent, directory, options, TAKES_TRY));
    if (revision == 0) return library_fail_with(PAWL_INVALID, "no version has the revision zero");
    recipe.awaited = "the hosts of";
    struct rollout rollout = {.revision = revision, .wanted = count};
    enum pawl_status status = recipe_call_run(&recipe, await_hosts, &rollout);
    if (status == PAWL_TIMED_OUT)
        library_fail(status, "only %u of %" PRIu64 " hosts took revision %" PRIu64 " of %s in time",
                     HASH_COUNT(rollout.takers), count, revision, directory);
    forget_all(&rollout);
    return status;
}
