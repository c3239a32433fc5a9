#include "client/json/status.h"

#include "common/base/memory.h"
#include "common/base/words.h"

const char *replica_role_name(const struct pawl_replica *replica, const struct health *health)
{
    static const char *const names[] = {
        [PAWL_ROLE_UNKNOWN] = "unknown",   [PAWL_ROLE_MASTER] = "master",
        [PAWL_ROLE_FOLLOWER] = "follower", [PAWL_ROLE_CANDIDATE] = "candidate",
        [PAWL_ROLE_LEARNER] = "learner",   [PAWL_ROLE_FORMING] = "forming",
    };
    if (replica->status != PAWL_OK) return "unreachable";
    enum pawl_role role = health_role(health, replica);
    return names[role < COUNT_OF(names) ? role : PAWL_ROLE_UNKNOWN];
}

static void put_number_or_null(json_t *object, const char *key, uint64_t number)
{
    if (number != 0)
        json_put_number(object, key, number);
    else
        json_put_text(object, key, NULL);
}

static json_t *replica_json(const struct pawl_replica *replica, const struct health *health)
{
    json_t *object = json_object();
    put_number_or_null(object, "id", replica->id);
    json_put_text(object, "address", replica->address);
    json_put_text(object, "role", replica_role_name(replica, health));
    json_put_flag(object, "reachable", replica->status == PAWL_OK);
    json_put_flag(object, "voting", replica->voting);
    if (replica->replaces != 0) json_put_number(object, "replaces", replica->replaces);
    if (replica->status != PAWL_OK) {
        json_put_text(object, "error", replica->message);
        return object;
    }
    json_put_number(object, "epoch", replica->epoch);
    json_put_number(object, "slot", replica->slot);
    json_put_number(object, "revision", health_revision(health, replica));
    json_put_number(object, "lag", health->revision - health_revision(health, replica));
    json_put_flag(object, "caught_up", health_has_caught_up(health, replica));
    json_put_number(object, "sessions", replica->sessions);
    json_put_number(object, "nodes", replica->nodes);
    json_put_text(object, "release", replica->release);
    json_put_number(object, "cell_version", replica->cell_version);
    json_put_number(object, "supported_version", replica->supported_version);
    json_put_text(object, "certificate_expires_at",
                  time_words(replica->certificate_expires_s).text);
    json_put_text(object, "ca_expires_at", time_words(replica->authority_expires_s).text);
    return object;
}

json_t *status_json(const struct pawl_cell *cell, const struct health *health)
{
    json_t *replicas = json_array();
    for (size_t i = 0; i < cell->count; i++)
        json_array_append_new(replicas, replica_json(cell->replicas[i], health));
    json_t *object = json_object();
    json_put_text(object, "cell", cell->lineage != 0 ? hex_words(cell->lineage).text : NULL);
    json_put_text(object, "cell_id", cell->id != 0 ? hex_words(cell->id).text : NULL);
    put_number_or_null(object, "master", health->master != NULL ? health->master->id : 0);
    json_put_number(object, "epoch", cell->epoch);
    json_put_number(object, "revision", health->revision);
    json_put_flag(object, "healthy",
                  health->master != NULL && json_array_size(health->problems) == 0);
    json_put_number(object, "failures_tolerated", health->spare);
    json_put_flag(object, "changing", cell->changing);
    json_put_number(object, "freeze_left_ms", cell->freeze_left_ms);
    json_put_flag(object, "root_open", cell->root_openness != 0);
    put_number_or_null(object, "memory_budget_bytes", cell->budget_bytes);
    put_number_or_null(object, "memory_budget_replica", cell->budget_replica);
    put_number_or_null(object, "memory_used_bytes", cell->budget_used_bytes);
    json_object_set(object, "problems", health->problems);
    json_object_set(object, "warnings", health->warnings);
    json_object_set_new(object, "replicas", replicas);
    return object;
}
