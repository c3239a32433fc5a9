file(GLOB sources CONFIGURE_DEPENDS world/*.c cell/*.c model/*.c referee/*.c campaign/*.c)
add_library(pawl_simulation STATIC ${sources})
target_link_libraries(pawl_simulation PUBLIC pawl_cell_core pawl_client_core)

file(GLOB gateway_sources CONFIGURE_DEPENDS zookeeper/*.c http/*.c)
add_executable(pawl-simulate main.c ${gateway_sources})
target_link_libraries(pawl-simulate PRIVATE pawl_simulation pawl_zookeeper_core pawl_http_core)
add_test(NAME simulation-campaign COMMAND pawl-simulate --seeds 1-100)
add_dependencies(test-programs pawl-simulate)
set_tests_properties(simulation-campaign PROPERTIES TIMEOUT 300)

add_subdirectory(stories)
