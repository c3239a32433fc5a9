pawl_unit_tests(loop pawl_client_loop)
target_sources(test-loop PRIVATE ../net/fixture.c)
