#include "tools/pawl/setup/interruption.h"

#include "common/base/memory.h"

static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction before[COUNT_OF(signals)];
static volatile sig_atomic_t received;

static void remember(int number)
{
    received = number;
}

bool hangups_are_ignored(void)
{
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void interruption_defer(void)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        sigaction(signals[i], NULL, &before[i]);
        if (signals[i] == SIGHUP && hangups_are_ignored()) continue;
        sigaction(signals[i], &(struct sigaction){.sa_handler = remember}, NULL);
    }
}

int interruption_signal(void)
{
    return received;
}

void interruption_resume(void)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++) sigaction(signals[i], &before[i], NULL);
    if (received != 0) raise(received);
}
