/* common/api/methods.h: one row of traits for each method. Code that treats methods differently
 * asks for a trait here instead of naming methods, so that a new method is right everywhere once
 * its row is. The state machine reads these rows, so changing one needs a new cell version. */
#pragma once

#include "common/api/cell_version.h"
#include "common/api/validate.h"

/* clang-format off */
#define WIRE_NAME(literal) {literal, sizeof(literal) - 1}
/* clang-format on */

enum method_class {
    CLASS_CALL,   /* Needs no session. */
    CLASS_LEASE,  /* Makes a session, or keeps it alive. */
    CLASS_CHANGE, /* Is numbered and logged, and takes effect once. */
    CLASS_READ,   /* Waits for the session's earlier changes, and for proof of mastership. */
};

struct method_info {
    struct text name; /* On the wire and in the log. */
    enum method_class class;
    request_validator *validate; /* Of what is particular to the method. NULL for nothing. */
    uint32_t flags;              /* Those that it accepts. */
    uint32_t version_2_flags;    /* Those among `flags` that cell version 1 lacks. */
    uint32_t least_version;      /* The cell version that brought it; zero for the first. */
    /* It only gives something up. An evicted session may still send it. Unless it is carried, the
     * client acts at once as if it were done, and so must send it even after its deadline. */
    bool lets_go;
    /* A read that returns one page of a listing, which costs the master far more than one node. */
    bool paged;
    /* A call that changes the cell, so its outcome is unknown if the answer is lost. */
    bool reconfigures;
};

extern const struct method_info methods[METHOD_COUNT];

/* The lowest cell version that has the request's method and all that its parameters use. */
uint32_t request_least_version(const struct request *request);

/* Checks all that can be checked without the cell's state, by the rules and in the words of that
 * cell version. Returns PAWL_OK, PAWL_INVALID or PAWL_OVER_LIMIT. The cell checks each change as it
 * applies it, so a refused change still uses its number up. */
enum pawl_status request_validate_at(const struct request *request, uint32_t cell_version,
                                     struct refusal *refusal);
/* The same by the latest rules. The library checks this before it sends. */
enum pawl_status request_validate(const struct request *request, struct refusal *refusal);
