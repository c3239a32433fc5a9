/* gateways/http/shell/token.h: the secret that lets a caller act as the gateway's principal. No
 * message here quotes it, and the time that a comparison takes depends only on sizes. */
#pragma once

#include "common/base/bytes.h"

#define TOKEN_MAX_SIZE 1024

/* Zeroed, there is no token, and nothing matches it. */
struct token {
    char text[TOKEN_MAX_SIZE + 1];
    /* A cookie, NAME=VALUE, that opens the console's files and nothing else. A browser sends it to
     * every port of the host, so it must not reveal the token. */
    char pass[64];
};

void token_generate(struct token *token);
/* Reads the file. If it is absent and `may_make`, first makes it, for its owner alone. Returns
 * NULL; or a message to free, and leaves the token as it was. */
char *token_load(struct token *token, const char *path, bool may_make);
bool token_matches(const struct token *token, struct text shown);
/* Whether the value of a Cookie header has the pass. */
bool token_pass_is_among(const struct token *token, const char *cookies);
