pawl_part(pawl_client_core core pawl_wire)
target_include_directories(pawl_client_core PUBLIC include)
pawl_part(pawl_client_results results pawl_client_core)
pawl_part(pawl_client_json json pawl_client_results PkgConfig::jansson)
pawl_part(pawl_client_loop loop pawl_client_core pawl_net)

# The library, built once: static for our own programs, and shared for everyone else's.
file(GLOB library_sources CONFIGURE_DEPENDS library/*.c recipes/*.c)
list(FILTER library_sources EXCLUDE REGEX "/libev_link\\.c$")
set(library_needs pawl_client_results pawl_client_loop Threads::Threads)
add_library(pawl_objects OBJECT ${library_sources})
target_link_libraries(pawl_objects PRIVATE ${library_needs})

# See library/reserve.h.
set(use_reserve LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free)

add_library(pawl_static STATIC $<TARGET_OBJECTS:pawl_objects>)
target_link_options(pawl_static INTERFACE ${use_reserve} LINKER:--undefined=__wrap_malloc)
target_link_libraries(pawl_static PUBLIC ${library_needs})

add_library(pawl_shared SHARED $<TARGET_OBJECTS:pawl_objects> library/libev_link.c)
target_link_libraries(pawl_shared PRIVATE ${library_needs})
target_include_directories(pawl_shared INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common/api/include>)
# It is never unloaded, because the thread of an abandoned job may still be inside it.
target_link_options(pawl_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete
  LINKER:--wrap=stderr ${use_reserve})
set_target_properties(pawl_shared PROPERTIES
  OUTPUT_NAME pawl VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

if(BUILD_TESTING)
  file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
  foreach(source ${examples})
    get_filename_component(name ${source} NAME_WE)
    add_executable(example-${name} ${source})
    target_link_libraries(example-${name} PRIVATE pawl_shared)
    set_target_properties(example-${name} PROPERTIES
      OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/examples)
  endforeach()
endif()
