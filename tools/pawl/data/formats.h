/* tools/pawl/data/formats.h: the formats that an import reads. Each takes the whole stream. */
#pragma once

#include "tools/pawl/data/reader.h"

/* What "pawl export" prints. */
void format_read_export(struct reader *reader);
/* What "etcdctl get --prefix -w json" prints. */
void format_read_etcd(struct reader *reader);
/* What "consul kv export" prints, or Consul's /v1/kv/?recurse. */
void format_read_consul(struct reader *reader);
