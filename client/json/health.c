#include "client/json/health.h"

#include "common/base/escape.h"
#include "common/base/invariant.h"
#include "common/base/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    EXPIRY_WARNING_S = 30 * 24 * 60 * 60,
    /* For replicas whose release does not report who is behind. They answer at different moments,
     * so under load a healthy one can seem to lack many revisions. */
    MAX_LAG_REVISIONS = 100000
};

const struct pawl_replica *cell_member(const struct pawl_cell *cell, uint32_t id)
{
    for (size_t i = 0; i < cell->count && id != 0; i++) {
        if (cell->replicas[i]->id == id) return cell->replicas[i];
    }
    return NULL;
}

__attribute__((format(printf, 2, 3))) static void add(json_t *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sentence;
    int size = vasprintf(&sentence, format, arguments);
    va_end(arguments);
    INVARIANT(size >= 0);
    char *safe = escape_copy(text_of(sentence));
    json_array_append_new(list, json_string(safe));
    free(safe);
    free(sentence);
}

static void assess_expiry(struct health *health, const char *what, uint64_t expires_s,
                          uint64_t now_s, const char *remedy)
{
    if (expires_s == 0 || expires_s > now_s + EXPIRY_WARNING_S) return;
    if (expires_s <= now_s)
        add(health->warnings, "%s has expired; %s", what, remedy);
    else
        add(health->warnings, "%s expires in %s; %s", what,
            age_words((expires_s - now_s) * 1000).text, remedy);
}

enum pawl_role health_role(const struct health *health, const struct pawl_replica *replica)
{
    if (replica == health->master) return PAWL_ROLE_MASTER;
    if (replica->role == PAWL_ROLE_MASTER) return PAWL_ROLE_CANDIDATE;
    if (replica->role != PAWL_ROLE_LEARNER && replica->role != PAWL_ROLE_FOLLOWER)
        return replica->role;
    return replica->voting ? PAWL_ROLE_FOLLOWER : PAWL_ROLE_LEARNER;
}

/* A follower that answered later than the master can report more, but has it from the master. */
uint64_t health_revision(const struct health *health, const struct pawl_replica *replica)
{
    return replica == health->master ? health->revision : replica->revision;
}

static bool follows_master(const struct health *health, const struct pawl_replica *replica)
{
    return health->master != NULL && replica->status == PAWL_OK && replica->linked &&
           replica->master == health->master->id;
}

bool health_has_caught_up(const struct health *health, const struct pawl_replica *replica)
{
    return follows_master(health, replica) && !replica->behind &&
           replica->role != PAWL_ROLE_FORMING &&
           health->revision - health_revision(health, replica) <= MAX_LAG_REVISIONS;
}

/* A master goes on calling itself that for a moment after it has lost its majority. */
static const struct pawl_replica *find_master(const struct pawl_cell *cell, size_t majority)
{
    const struct pawl_replica *master = cell_member(cell, cell->master);
    if (cell->master == 0 || master == NULL || master->status != PAWL_OK) return NULL;
    size_t followers = 0;
    for (size_t i = 0; i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        followers += replica->voting && replica->linked &&
                     (replica->status != PAWL_OK || replica->master == master->id);
    }
    return followers >= majority ? master : NULL;
}

static void assess_state(struct health *health, const struct pawl_cell *cell)
{
    size_t forming_voters = 0;
    for (size_t i = 0; i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        health->voters += replica->voting != 0;
        if (replica->status != PAWL_OK) continue;
        health->revision = MAX(health->revision, replica->revision);
        health->answering_voters += replica->voting != 0;
        forming_voters += replica->voting && replica->role == PAWL_ROLE_FORMING;
        const struct pawl_replica *named = cell_member(cell, replica->master);
        if (replica->master != 0 && named != NULL && named->status != PAWL_OK)
            health->unreachable_master = named->id;
    }
    health->majority = health->voters / 2 + 1;
    health->master = find_master(cell, health->majority);
    if (health->master != NULL)
        health->state = CELL_HAS_MASTER;
    else if (health->unreachable_master != 0)
        health->state = CELL_MASTER_UNREACHABLE;
    else if (forming_voters > 0 && forming_voters == health->answering_voters)
        health->state = CELL_FORMING;
    else if (health->answering_voters < health->majority)
        health->state = CELL_LACKS_MAJORITY;
    else
        health->state = CELL_ELECTING;
}

static const char *remedy_for_silence(const struct health *health,
                                      const struct pawl_replica *replica)
{
    if (health->state == CELL_MASTER_UNREACHABLE)
        return "if it runs, look at the network from here";
    if (health->state == CELL_LACKS_MAJORITY)
        return "start it; if a majority is lost for good, restore with \"pawl init --restore\"";
    if (health->master == NULL) return "start it";
    if (replica->linked) return "the master has a link to it, so look at the network from here";
    return replica->voting ? "start it, or if it is lost, use \"pawl cell replace\""
                           : "start it, or undo its joining with \"pawl cell remove\"";
}

/* What is wrong with a replica that answered, or NULL. */
static const char *member_problem(const struct health *health, const struct pawl_replica *replica)
{
    if (replica == health->master) return NULL;
    if (replica->role == PAWL_ROLE_FORMING && replica->voting)
        return "is waiting until every replica has started once";
    if (health->master != NULL && !follows_master(health, replica))
        return "runs but does not follow the master; look at its log and the network between them";
    if (!replica->voting) return "does not vote yet; it will once it has caught up";
    if (health->master != NULL && !health_has_caught_up(health, replica))
        return "has not caught up; if that lasts, look at its disk and its link";
    return NULL;
}

static void assess_member(struct health *health, const struct pawl_replica *replica)
{
    const char *problem = NULL;
    if (replica->id == 0)
        add(health->problems, "%s did not answer: %s", replica->address, replica->message);
    else if (replica->status != PAWL_OK)
        add(health->problems, "replica %" PRIu32 " did not answer (%s); %s", replica->id,
            replica->message, remedy_for_silence(health, replica));
    else if ((problem = member_problem(health, replica)) != NULL)
        add(health->problems, "replica %" PRIu32 " %s", replica->id, problem);
}

static void assess_upkeep(struct health *health, const struct pawl_cell *cell, bool is_external,
                          uint64_t now_s)
{
    uint64_t authority_expires_s = UINT64_MAX;
    const struct pawl_replica *previous = NULL;
    bool releases_differ = false;
    for (size_t i = 0; i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        if (replica->status != PAWL_OK) continue;
        char what[48];
        snprintf(what, sizeof what, "the certificate of replica %" PRIu32, replica->id);
        if (now_s >= replica->certificate_due_s)
            assess_expiry(health, what, replica->certificate_expires_s, now_s,
                          is_external ? "renew it in place"
                                      : "run \"pawl cert renew\" on its folder and send it SIGHUP");
        authority_expires_s = MIN(authority_expires_s, replica->authority_expires_s);
        releases_differ |=
            previous != NULL && (strcmp(previous->release, replica->release) != 0 ||
                                 previous->supported_version != replica->supported_version);
        previous = replica;
    }
    assess_expiry(health, "the CA", authority_expires_s, now_s,
                  is_external ? "ask its owner for the next one"
                              : "see \"pawl cert rotate --help\"");
    if (releases_differ)
        add(health->warnings, "the replicas run different releases; finish the upgrade");
}

static void assess_root(struct health *health, uint32_t openness)
{
    if (openness == 0) return;
    add(health->warnings,
        "the root is open to all: any certificate may %s /; to close it, see \"pawl acl grant "
        "--help\"",
        openness == PAWL_READ    ? "read"
        : openness == PAWL_WRITE ? "write"
                                 : "read and write");
}

struct health health_assess(const struct pawl_cell *cell, const struct identity *own,
                            uint64_t now_s)
{
    struct health health = {.problems = json_array(), .warnings = json_array()};
    assess_state(&health, cell);
    if (health.state == CELL_ELECTING)
        add(health.problems, "no master has been elected; if that lasts, look at the replicas' "
                             "logs and the network between them");
    size_t fit_voters = 0;
    for (size_t i = 0; i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        assess_member(&health, replica);
        fit_voters += replica->voting && health_has_caught_up(&health, replica);
    }
    if (fit_voters > health.majority) health.spare = fit_voters - health.majority;
    if (cell->changing)
        add(health.problems, "a change of members is unfinished; the master finishes it once the "
                             "members that are to stay have caught up");
    if (cell->freeze_left_ms > 0)
        add(health.warnings,
            "all locks are frozen for %s more, while those granted before the restore run out",
            age_words(cell->freeze_left_ms).text);
    assess_root(&health, cell->root_openness);
    if (cell->budget_bytes != 0 && cell->budget_used_bytes > cell->budget_bytes / 10 * 9)
        add(health.warnings,
            "over 90%% of the memory budget is used, and growth past it is refused: delete files, "
            "or restart replica %" PRIu32 ", and any as small, with more memory",
            cell->budget_replica);
    assess_upkeep(&health, cell, own->is_external, now_s);
    if (now_s >= identity_due_s(own))
        assess_expiry(&health, "this client's certificate", own->expires_s, now_s,
                      own->is_external ? "renew it in place"
                                       : "run \"pawl cert renew\" on its folder");
    return health;
}

void health_free(struct health *health)
{
    json_decref(health->problems);
    json_decref(health->warnings);
}
