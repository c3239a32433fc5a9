"""Real replicas and real clients under real faults; see docs/internals/testing.md."""
