pawl_unit_tests(base pawl_base)
