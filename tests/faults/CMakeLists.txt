add_executable(fault-client client.c)
target_link_libraries(fault-client PRIVATE pawl_static Threads::Threads)

# Built without sanitizers, because it is loaded before their runtime.
add_library(faulty-disk MODULE faulty_disk.c)
target_link_libraries(faulty-disk PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faulty-disk PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")

set_target_properties(fault-client faulty-disk PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
