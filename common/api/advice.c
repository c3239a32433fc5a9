#include "common/api/advice.h"

#include <pawl_types.h>
#include <stdlib.h>

#define ADVICE_START "; an administrator can allow it with: pawl acl grant "
/* So that the whole message fits a struct refusal. */
#define ADVICE_MAX_MESSAGE (PAWL_MAX_PATH + 255)

static bool is_plain(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || (byte != '\0' && strchr("/._@-+:,=", byte) != NULL);
}

static void append_quoted(struct buffer *out, struct text word)
{
    bool needs_quotes = false;
    for (size_t i = 0; i < word.size; i++) needs_quotes |= !is_plain(word.data[i]);
    if (needs_quotes) buffer_append(out, "'", 1);
    for (size_t i = 0; i < word.size; i++) {
        struct text piece = word.data[i] == '\'' ? TEXT("'\\''") : (struct text){word.data + i, 1};
        buffer_append(out, piece.data, piece.size);
    }
    if (needs_quotes) buffer_append(out, "'", 1);
}

void advice_append_grant(struct buffer *message, struct text principal, struct text path,
                         bool read_only)
{
    const char *option = read_only ? " --read-only" : "";
    buffer_format(message, ADVICE_START "%.*s ", TEXT_ARGUMENTS(principal));
    size_t path_start = message->size;
    append_quoted(message, path);
    if (message->size + strlen(option) > ADVICE_MAX_MESSAGE) {
        message->size = path_start;
        buffer_format(message, "PATH");
    }
    buffer_format(message, "%s", option);
}

void advice_withhold_root(struct buffer *message)
{
    const char *text = (const char *)message->data;
    const char *advice = strstr(text, ADVICE_START);
    const char *path = advice != NULL ? strchr(advice + strlen(ADVICE_START), ' ') : NULL;
    if (path == NULL || (strcmp(path, " /") != 0 && strcmp(path, " / --read-only") != 0)) return;
    message->size = (size_t)(advice - text);
    buffer_format(message, "; name a path that you were granted, or ask an administrator");
}

void advice_replace_grant(struct buffer *message, struct text path, bool read_only)
{
    const char *text = (const char *)message->data;
    const char *advice = strstr(text, ADVICE_START);
    if (advice == NULL) return;
    /* Take the principal from the start of the denial. A path in the message could itself contain
     * ADVICE_START, so the word after that cannot be trusted. */
    char *principal = text_copy((struct text){text, strcspn(text, " ")});
    message->size = (size_t)(advice - text);
    advice_append_grant(message, text_of(principal), path, read_only);
    advice_withhold_root(message);
    free(principal);
}
