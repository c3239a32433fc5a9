"""ZooKeeper's clients against pawl-gateway. conftest.py has the servers."""
