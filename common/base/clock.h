/* common/base/clock.h: the two clocks. Only shells read them; cores are handed the time. */
#pragma once

#include <stdint.h>

/* Time since boot, for leases and deadlines. It never steps, and it runs on through a suspend. */
uint64_t clock_now_ms(void);
uint64_t clock_now_us(void);
/* Time since 1970, for people and certificates. It can step either way. */
uint64_t clock_wall_ms(void);
uint64_t clock_wall_us(void);
