pawl_unit_tests(net pawl_net ${CMAKE_DL_LIBS})
