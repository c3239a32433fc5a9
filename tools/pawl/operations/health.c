#include "tools/pawl/operations/health.h"

#include "common/base/escape.h"
#include "common/base/invariant.h"
#include "common/net/certificates.h"
#include "tools/pawl/frame/output.h"
#include "tools/pawl/operations/operations.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    EXPIRY_WARNING_DAYS = 30,
    /* Replicas answer at different moments, so under load a healthy one can seem far behind. */
    LAG_WARNING_REVISIONS = 100000
};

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
    if (expires_s == 0 || expires_s > now_s + EXPIRY_WARNING_DAYS * SECONDS_PER_DAY) return;
    if (expires_s <= now_s)
        add(health->warnings, "%s has expired; %s", what, remedy);
    else
        add(health->warnings, "%s expires in %s; %s", what,
            age_words((expires_s - now_s) * 1000).text, remedy);
}

static void assess_member(struct health *health, const struct pawl_cell *cell,
                          const struct pawl_replica *replica)
{
    uint32_t id = replica->id;
    bool is_cut_off = cell->master != 0 && id != cell->master && !replica->linked;
    health->voters += replica->voting != 0;
    health->live_voters += replica->voting && replica->status == PAWL_OK && !is_cut_off;
    if (id == 0) {
        add(health->problems, "%s did not answer: %s", replica->address, replica->message);
    } else if (replica->status != PAWL_OK) {
        add(health->problems, "replica %" PRIu32 " did not answer (%s); %s", id, replica->message,
            replica->linked && cell->master != 0
                ? "the master hears it, so look at the network from here"
            : cell->master == 0
                ? "start it; if a majority is lost for good, restore with \"pawl init --restore\""
            : replica->voting ? "start it, or if it is lost, use \"pawl cell replace\""
                              : "start it, or undo its joining with \"pawl cell remove\"");
    } else if (replica->role == PAWL_ROLE_FORMING) {
        add(health->problems, "replica %" PRIu32 " is waiting until every replica has started once",
            id);
    } else if (is_cut_off) {
        add(health->problems,
            "replica %" PRIu32
            " runs but the master cannot reach it; look at its log and the network between them",
            id);
    } else if (!replica->voting || replica->role == PAWL_ROLE_LEARNER) {
        add(health->problems,
            "replica %" PRIu32 " does not vote yet; it will once it has caught up", id);
    } else if (health->revision - replica->revision > LAG_WARNING_REVISIONS) {
        add(health->warnings,
            "replica %" PRIu32 " is %" PRIu64
            " revisions behind; if that lasts, look at its disk and its link",
            id, health->revision - replica->revision);
    }
}

static void assess_upkeep(struct health *health, const struct pawl_cell *cell, uint64_t now_s)
{
    uint64_t authority_expires_s = UINT64_MAX;
    const char *release = NULL;
    bool releases_differ = false;
    for (size_t i = 0; i < cell->count; i++) {
        const struct pawl_replica *replica = cell->replicas[i];
        if (replica->status != PAWL_OK) continue;
        char what[48];
        snprintf(what, sizeof what, "the certificate of replica %" PRIu32, replica->id);
        assess_expiry(health, what, replica->certificate_expires_s, now_s,
                      "run \"pawl cert renew\" on its folder and send it SIGHUP");
        authority_expires_s = MIN(authority_expires_s, replica->authority_expires_s);
        releases_differ |= release != NULL && strcmp(release, replica->release) != 0;
        release = replica->release;
    }
    assess_expiry(health, "the CA", authority_expires_s, now_s, "see \"pawl cert rotate --help\"");
    if (releases_differ)
        add(health->warnings, "the replicas run different releases; finish the upgrade");
}

struct health health_assess(const struct pawl_cell *cell, uint64_t own_expiry_s, uint64_t now_s)
{
    struct health health = {.problems = json_array(), .warnings = json_array()};
    for (size_t i = 0; i < cell->count; i++)
        health.revision = MAX(health.revision, cell->replicas[i]->revision);
    for (size_t i = 0; i < cell->count; i++) assess_member(&health, cell, cell->replicas[i]);
    size_t majority = health.voters / 2 + 1;
    if (cell->master != 0 && health.live_voters > majority)
        health.spare = health.live_voters - majority;
    if (cell->changing)
        add(health.problems,
            "a change of members is unfinished; it ends by itself once the newcomer has caught up");
    assess_upkeep(&health, cell, now_s);
    assess_expiry(&health, "this client's certificate", own_expiry_s, now_s,
                  "run \"pawl cert renew\" on its folder");
    return health;
}

void health_free(struct health *health)
{
    json_decref(health->problems);
    json_decref(health->warnings);
}
