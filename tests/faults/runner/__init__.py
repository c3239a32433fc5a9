"""Real replicas and real clients under real faults; see docs/testing.md."""
