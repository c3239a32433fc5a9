/* gateways/http/shell/pages.h: the files that are compiled into the program: the console, its
 * sign-in page and the OpenAPI description. */
#pragma once

#include "common/base/bytes.h"

struct page {
    const char *path;
    const char *content_type;
    struct bytes contents;
};

/* embed.cmake writes this list. It ends with a zeroed entry. */
extern const struct page compiled_pages[];

/* NULL if the target names none. */
const struct page *page_find(const char *target);
/* The Content-Security-Policy under which the console runs. */
extern const char page_policy[];

/* The body of the 401 that a browser gets instead of the console. It asks for the token. */
const struct page *page_for_sign_in(void);
const char *page_sign_in_policy(void);
