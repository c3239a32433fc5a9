/* gateways/http/shell/refusal.h: why the shell does not pass a request on. Refusals are constants,
 * so none repeats a caller's bytes. */
#pragma once

struct http_refusal {
    unsigned status;
    const char *error;
    const char *message;
};
