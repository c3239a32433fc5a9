pawl_unit_tests(handles pawl_handles)
