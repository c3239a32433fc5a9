pawl_unit_tests(store pawl_store)
