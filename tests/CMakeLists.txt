pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)

# Builds what ctest runs, and no more.
add_custom_target(test-programs)

# pawl_unit_tests(NAME [LIBRARY...]): the Criterion program test-NAME, from the C files in the
# calling folder.
function(pawl_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_executable(test-${name} ${sources})
  set_target_properties(test-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
  target_link_libraries(test-${name} PRIVATE PkgConfig::criterion ${ARGN})
  # The code under test is optimised as it ships. To optimise the tests too only slows the build.
  target_compile_options(test-${name} PRIVATE -Og)
  add_test(NAME ${name} COMMAND test-${name})
  add_dependencies(test-programs test-${name})
  # Without abort_on_error, Criterion prints a leak and still passes.
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT ASAN_OPTIONS=abort_on_error=1)
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt unit/*/CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
