/* gateways/http/core/base/route.h: how a resource says which requests are its own. It has a table
 * of these, ending in a zeroed one, which router.c lists. */
#pragma once

#include "gateways/http/core/base/exchange.h"

/* What follows a route's prefix. */
enum http_operand {
    HTTP_NOTHING,
    HTTP_PATH, /* Fills `path`. With nothing there, or only "/", it is the root. */
    HTTP_NAME, /* A slash and one part, which fills `name`. */
};

struct http_route {
    const char *method;
    const char *prefix; /* Such as "/v1/nodes". */
    enum http_operand operand;
    http_step *handle;
    const char *parameters; /* Those that its query may have, with spaces between; or NULL. */
    size_t max_body;
    /* A stranger may ask it, if the query has this parameter. The handler must then tell no more
     * than the status does. */
    const char *open_with;
};
