# Each C file in programs/ is a client of libpawl that a test runs, as tests/bin/NAME.
file(GLOB sources CONFIGURE_DEPENDS programs/*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(program-${name} ${source})
  set_target_properties(program-${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
  target_include_directories(program-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(program-${name} PRIVATE pawl_static Threads::Threads)
endforeach()

# It is preloaded into shells too, which have no sanitizer's runtime.
add_library(test-resolver MODULE resolver.c)
set_target_properties(test-resolver PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS ""
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
target_link_libraries(test-resolver PRIVATE ${CMAKE_DL_LIBS})

add_executable(zookeeper_c_client zookeeper/clients/zookeeper_c_client.c)
set_target_properties(zookeeper_c_client PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
target_link_libraries(zookeeper_c_client PRIVATE zookeeper_mt Threads::Threads)
