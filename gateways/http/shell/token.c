#include "gateways/http/shell/token.h"

#include "common/base/file.h"
#include "common/base/invariant.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/random.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <stdio.h>
#include <unistd.h>

enum {
    RANDOM_BYTES = 32,
    SHORTEST_SAFE_SIZE = 16,
    PASS_NAME_BYTES = 4,
    PASS_VALUE_BYTES = 16
};

static void append_hex(struct buffer *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) buffer_format(out, "%02x", bytes[i]);
}

/* The pass's name depends on the token too, so that the consoles of one host keep their own. */
static void set(struct token *token, struct text text)
{
    snprintf(token->text, sizeof token->text, "%.*s", TEXT_ARGUMENTS(text));
    static const uint8_t purpose[] = "the console's files";
    uint8_t digest[EVP_MAX_MD_SIZE];
    INVARIANT(HMAC(EVP_sha256(), text.data, (int)text.size, purpose, sizeof purpose, digest, NULL));
    struct buffer pass = {0};
    buffer_format(&pass, "pawl-");
    append_hex(&pass, digest, PASS_NAME_BYTES);
    buffer_format(&pass, "=");
    append_hex(&pass, digest + PASS_NAME_BYTES, PASS_VALUE_BYTES);
    snprintf(token->pass, sizeof token->pass, "%s", (const char *)pass.data);
    buffer_free(&pass);
}

static void append_random_token(struct buffer *out)
{
    uint8_t bytes[RANDOM_BYTES];
    random_fill(bytes, sizeof bytes);
    append_hex(out, bytes, sizeof bytes);
}

void token_generate(struct token *token)
{
    struct buffer text = {0};
    append_random_token(&text);
    set(token, bytes_text(buffer_bytes(&text)));
    buffer_free(&text);
}

/* Of gateways that start together, all use the file of the first, and none sees it half written. */
static int make_file(const char *path)
{
    struct buffer line = {0};
    append_random_token(&line);
    buffer_format(&line, "\n");
    struct file_draft draft;
    int error = file_draft_open(&draft, path);
    if (error == 0) error = file_write_descriptor(draft.descriptor, buffer_bytes(&line));
    if (error == 0 && (fsync(draft.descriptor) != 0 || link(draft.hidden, draft.path) != 0))
        error = errno;
    file_draft_close(&draft);
    buffer_free(&line);
    if (error != 0) return error == EEXIST ? 0 : error;
    log_info("made a token in %s", path);
    return file_sync_parent(path);
}

/* Without what an editor adds. */
static struct text trim(struct bytes contents)
{
    struct bytes mark = text_bytes(TEXT("\xef\xbb\xbf"));
    if (bytes_start_with(contents, mark)) contents = bytes_after(contents, mark.size);
    while (contents.size > 0 && isspace(contents.data[0])) contents = bytes_after(contents, 1);
    while (contents.size > 0 && isspace(contents.data[contents.size - 1])) contents.size--;
    return bytes_text(contents);
}

static bool is_one_word(struct text text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isgraph((unsigned char)text.data[i])) return false;
    return text.size > 0 && text.size <= TOKEN_MAX_SIZE;
}

static void warn_if_weak(const char *path, struct text text)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && (facts.st_mode & S_IRWXO) != 0)
        log_warning("every user of this host has access to the token in %s; run chmod 600 on it",
                    path);
    if (text.size < SHORTEST_SAFE_SIZE)
        log_warning("the token in %s is short enough to guess; remove the file to get a new one",
                    path);
}

char *token_load(struct token *token, const char *path, bool may_make)
{
    if (may_make && access(path, F_OK) != 0 && errno == ENOENT) {
        int error = make_file(path);
        if (error != 0)
            return memory_format("cannot make the token file %s: %s", path, file_error_text(error));
    }
    struct buffer contents = {0};
    int error = file_read(path, (size_t)2 * TOKEN_MAX_SIZE, &contents);
    struct text text = trim(buffer_bytes(&contents));
    char *problem = NULL;
    if (error != 0 && error != EFBIG) {
        problem = memory_format("cannot read the token file %s: %s", path, strerror(error));
    } else if (error == EFBIG || !is_one_word(text)) {
        problem = memory_format("the token file %s must hold one word of up to %d ASCII "
                                "characters; remove it to get a new one",
                                path, TOKEN_MAX_SIZE);
    } else {
        warn_if_weak(path, text);
        set(token, text);
    }
    buffer_free(&contents);
    return problem;
}

static bool is_secret(const char *secret, struct text shown)
{
    return shown.size > 0 && shown.size == strlen(secret) &&
           CRYPTO_memcmp(secret, shown.data, shown.size) == 0;
}

bool token_matches(const struct token *token, struct text shown)
{
    return is_secret(token->text, shown);
}

bool token_pass_is_among(const struct token *token, const char *cookies)
{
    while (cookies != NULL && *cookies != '\0') {
        struct text cookie = {cookies, strcspn(cookies, "; ")};
        if (is_secret(token->pass, cookie)) return true;
        cookies += cookie.size + strspn(cookies + cookie.size, "; ");
    }
    return false;
}
