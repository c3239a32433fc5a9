/* What a cell costs when it has nothing to do. */
#include "tools/bench/cluster.h"
#include "tools/bench/meter.h"

json_t *workload_idle(struct bench *bench)
{
    struct meter meter = {0};
    meter_run(&meter, bench);
    json_t *line = meter_report(&meter, bench, NULL);
    json_object_set_new(line, "first_write_ms", json_integer((json_int_t)bench->first_write_ms));
    return line;
}
