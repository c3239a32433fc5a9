/* client/json/status.h: the cell's status and the verdict on it, as JSON. */
#pragma once

#include "client/json/health.h"
#include "client/json/json.h"

const char *replica_role_name(const struct pawl_replica *replica, const struct health *health);
/* A new object. Its "replicas" are in the order of the cell's. */
json_t *status_json(const struct pawl_cell *cell, const struct health *health);
