pawl_unit_tests(paxos pawl_paxos)
