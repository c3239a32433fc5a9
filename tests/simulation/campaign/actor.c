#include "tests/simulation/campaign/actor.h"

#define MAX_CONTENTS 1024
#define MAX_BULK 200000

static const char *const usual_paths[] = {"/d/a",   "/d", "/d/b", "/l/0", "/f",    "/q",
                                          "/d/a/x", "/l", "/v",   "/v/a", "/d/a.b"};
static const char *const directories[] = {"/d", "/q", "/l", "/", "/v", "/bank", "/z"};

bool chance(const struct actor *actor, unsigned percent)
{
    return draw_percent(actor->world, percent);
}

uint32_t perhaps(const struct actor *actor, unsigned percent, uint32_t flags)
{
    return chance(actor, percent) ? flags : 0;
}

bool tries_version_2(const struct actor *actor)
{
    return referee_model(actor->sim->referee)->cell_version >= CELL_VERSION_2 ||
           chance(actor, actor->habits->rashness_percent);
}

struct text any_path(const struct actor *actor)
{
    return text_of(
        usual_paths[draw_below(actor->world, MIN(actor->habits->paths, COUNT_OF(usual_paths)))]);
}

struct text any_directory(const struct actor *actor)
{
    return text_of(directories[draw_below(actor->world, COUNT_OF(directories))]);
}

uint64_t any_past_revision(const struct actor *actor)
{
    uint64_t back = draw_scale(actor->world, 1, 256) - 1;
    uint64_t latest = actor->habits->revision;
    return latest > actor->sim->options.revision + back ? latest - back : 0;
}

struct bytes new_contents(const struct actor *actor)
{
    if (chance(actor, 5)) return (struct bytes){0};
    size_t size = chance(actor, 5) ? draw_scale(actor->world, 8, MAX_CONTENTS) : 8;
    if (actor->habits->bulky && chance(actor, 25)) size = draw_scale(actor->world, 16384, MAX_BULK);
    char *contents = memset(sim_allocate(actor->sim, size), '.', size);
    uint64_t rest = ++actor->habits->contents_written;
    for (size_t i = 8; rest > 0 && i > 0; rest /= 10) contents[--i] = (char)('0' + rest % 10);
    return bytes_of(contents, size);
}

bool note_end(struct sim_call *call)
{
    struct actor *actor = call->context;
    if (call->session != actor->session || call->session->core == NULL) return false;
    if (call->request.method != METHOD_ACQUIRE && call->watch == NULL) actor->under_way--;
    if (call->status != PAWL_OK) return false;
    actor->habits->revision = MAX(actor->habits->revision, call->result.revision);
    return !actor->paused;
}

static void just_note_end(struct sim_call *call)
{
    note_end(call);
}

struct sim_call *track(struct actor *actor, struct sim_call *call)
{
    if (call->request.method != METHOD_ACQUIRE && call->watch == NULL) actor->under_way++;
    call->context = actor;
    call->then = just_note_end;
    return call;
}

struct sim_call *submit(struct actor *actor, struct sim_handle *handle, struct request request)
{
    bool impatient = chance(actor, actor->habits->impatience_percent) &&
                     request.method != METHOD_CLOSE && request.method != METHOD_RELEASE;
    if (request.method == METHOD_ACQUIRE) impatient = chance(actor, 50);
    uint64_t timeout_ms = impatient ? draw_scale(actor->world, 1, 1500) : 0;
    return track(actor, sim_submit(actor->session, handle, request, timeout_ms));
}
