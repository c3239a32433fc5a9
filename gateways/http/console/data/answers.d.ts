// The parts of openapi.json that the console reads. Revisions, tokens and sessions are bigints.

interface Origin {
  session: bigint;
  principal: string;
  host: string;
  pid: number;
  label: string;
  age_ms: number;
}

interface Claim extends Origin {
  path: string;
  state: "holding" | "waiting" | "delayed" | "frozen";
  mode: "exclusive" | "shared";
  limit: number;
  token: bigint;
  delay_left_ms: number;
}

interface Session extends Origin {
  evicted: boolean;
  lease_ms: number;
  lease_left_ms: number;
  handles: number;
}

interface Account {
  principal: string;
  used: Record<string, number>;
  limit: Record<string, number>;
}

interface Whoami {
  principal: string;
  certificate_expires_at: string;
  roles: string[];
  root: string;
}

interface Stat {
  path: string;
  name: string;
  kind: "file" | "directory";
  denied?: boolean;
  lifetime: string;
  owner?: bigint;
  revision: bigint;
  acl_generation: number;
  length: number;
  child_count: number;
  created_at: string;
  modified_at: string;
  writer?: string;
  value?: string;
  value_base64?: string;
}

interface AuditEvent {
  revision: bigint;
  type: string;
  principal: string;
  session?: bigint;
  time?: string;
  token?: bigint;
}

interface Traffic {
  changes: number;
  reads: number;
  lock_grants: number;
  latency_sum_ms: number;
  latency_counts: number[];
}

interface Replica {
  id: number | null;
  address: string;
  role: string;
  reachable: boolean;
  lag?: number;
  caught_up?: boolean;
  sessions?: number;
  nodes?: number;
  release?: string;
  certificate_expires_at?: string;
  ca_expires_at?: string;
  traffic?: Traffic;
}

interface Cell {
  cell: string | null;
  cell_id: string | null;
  master: number | null;
  epoch: number;
  revision: bigint;
  healthy: boolean;
  failures_tolerated: number;
  memory_budget_bytes: number | null;
  memory_used_bytes: number | null;
  problems: string[];
  warnings: string[];
  replicas: Replica[];
  time_ms: number;
}
