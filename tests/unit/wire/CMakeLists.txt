pawl_unit_tests(wire pawl_wire)
