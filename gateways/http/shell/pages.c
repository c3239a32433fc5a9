#include "gateways/http/shell/pages.h"

#include "common/base/invariant.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>

#define COMMON_POLICY                                                                              \
    "default-src 'none'; connect-src 'self'; img-src 'self' data:; base-uri 'none'; "              \
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "

const char page_policy[] = COMMON_POLICY "script-src 'self'; style-src 'self'";

static const struct page *page_at(struct text path)
{
    for (const struct page *page = compiled_pages; page->path != NULL; page++)
        if (text_equal(path, text_of(page->path))) return page;
    return NULL;
}

const struct page *page_find(const char *target)
{
    if (strncmp(target, "/v1/", strlen("/v1/")) == 0) return NULL;
    struct text path = {target, strcspn(target, "?")};
    return page_at(path.size == 1 ? TEXT("/console/index.html") : path);
}

/* Its path has no slash, so no target names it. */
const struct page *page_for_sign_in(void)
{
    return page_at(TEXT("sign-in.html"));
}

struct hash_text {
    unsigned char text[2 * SHA256_DIGEST_LENGTH];
};

static struct hash_text hash_between(struct bytes page, const char *opening, const char *closing)
{
    const uint8_t *start = memmem(page.data, page.size, opening, strlen(opening));
    const uint8_t *end = memmem(page.data, page.size, closing, strlen(closing));
    INVARIANT(start != NULL && end != NULL);
    start += strlen(opening);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct hash_text hash;
    EVP_EncodeBlock(hash.text, SHA256(start, (size_t)(end - start), digest), sizeof digest);
    return hash;
}

/* Whoever gets that page may load no file, so its script and its style are inside it. */
const char *page_sign_in_policy(void)
{
    static char policy[512];
    struct bytes page = page_for_sign_in()->contents;
    if (policy[0] == '\0')
        snprintf(policy, sizeof policy,
                 COMMON_POLICY "script-src 'sha256-%s'; style-src 'sha256-%s'",
                 hash_between(page, "<script>", "</script>").text,
                 hash_between(page, "<style>", "</style>").text);
    return policy;
}
