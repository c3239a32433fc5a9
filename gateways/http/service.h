/* gateways/http/service.h: runs the HTTP gateway in the frame. */
#pragma once

#include "gateways/frame/options.h"
#include "gateways/http/shell/guard.h"

struct http_service {
    struct guard guard;
    const char *token_file; /* Read again on SIGHUP. NULL if there is none. */
    const char *root;
    uint32_t max_connections;
    uint64_t memory_bytes;
    bool prints_address; /* The console's, with the token, once it listens. */
};

/* Returns the exit status. */
int http_service_run(struct http_service *service, const struct gateway_options *options);
