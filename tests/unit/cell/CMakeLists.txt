pawl_unit_tests(cell pawl_cell_core)
