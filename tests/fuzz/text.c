/* What people type or keep in files. Where a value has one spelling, it must survive the round
 * trip.
 */
#include "cell/daemon/config.h"
#include "client/loop/config.h"
#include "common/api/party.h"
#include "common/api/path.h"
#include "common/api/sequencer.h"
#include "common/base/duration.h"
#include "common/base/escape.h"
#include "common/base/invariant.h"
#include "common/net/address.h"
#include "tests/fuzz/support/acl.h"
#include "tests/fuzz/support/input.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void fuzz_sequencer(struct text text)
{
    struct sequencer sequencer;
    char path[PAWL_MAX_PATH];
    if (!sequencer_parse(text, &sequencer, path)) return;
    struct buffer again = {0};
    sequencer_write(&again, &sequencer);
    INVARIANT(bytes_equal(buffer_bytes(&again), text_bytes(text)));
    buffer_free(&again);
}

static void fuzz_path(struct text text)
{
    path_problem(text, true);
    if (path_problem(text, false) != NULL) return;
    INVARIANT(path_problem(path_parent(text), false) == NULL);
    INVARIANT(path_is_within(text, path_parent(text)) && path_name(text).size < text.size);
}

static void fuzz_quantities(struct text text)
{
    char *string = text_copy(text);
    uint64_t value;
    uint64_t again;
    if (duration_parse(string, &value))
        INVARIANT(duration_parse(duration_format(value).text, &again) && again == value);
    if (size_parse(string, &value)) size_format(value);
    number_parse(string, &value);
    free(string);
}

static void fuzz_address(struct text text)
{
    char *string = text_copy(text);
    struct address address;
    struct address again;
    if (address_parse(string, &address) == NULL) {
        INVARIANT(address_parse(address_format(&address).text, &again) == NULL);
        INVARIANT(strcmp(address.host, again.host) == 0 && address.port == again.port);
    }
    free(string);
}

static void fuzz_party(struct text text)
{
    for (enum scheme scheme = SCHEME_DIGEST; scheme < SCHEME_UNKNOWN; scheme++) {
        struct party party;
        if (party_parse(scheme_name(scheme), text, &party))
            INVARIANT(party_includes(&party, &party));
    }
}

static void fuzz_escape(struct text text)
{
    char *once = escape_copy(text);
    char *twice = escape_copy(text_of(once));
    INVARIANT(text_is_printable(text_of(once)) && strcmp(once, twice) == 0);
    free(once);
    free(twice);
}

static void fuzz_configs(struct text text)
{
    int file = memfd_create("config", MFD_CLOEXEC);
    INVARIANT(write(file, text.data, text.size) == (ssize_t)text.size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct config config = {0};
    struct client_config client_config = {0};
    char *problems[] = {config_read(path, &config), client_config_read(path, &client_config)};
    for (size_t i = 0; i < COUNT_OF(problems); i++) {
        INVARIANT(text_is_printable(text_of(problems[i])));
        free(problems[i]);
    }
    config_free(&config);
    client_config_release(&client_config);
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const kinds[])(struct text) = {fuzz_sequencer, fuzz_path,   fuzz_quantities,
                                                 fuzz_address,   fuzz_escape, fuzz_acl,
                                                 fuzz_configs,   fuzz_party};
    struct bytes input = bytes_of(data, size);
    size_t kind = take_byte(&input) % COUNT_OF(kinds);
    kinds[kind](bytes_text(input));
    return 0;
}
