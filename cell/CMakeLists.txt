pawl_part(pawl_cell_core core pawl_paxos pawl_sessions pawl_handles)
file(GLOB core_parts CONFIGURE_DEPENDS core/*/*.c)
target_sources(pawl_cell_core PRIVATE ${core_parts})

file(GLOB store_sources CONFIGURE_DEPENDS shell/store*.c)
add_library(pawl_store STATIC ${store_sources})
target_link_libraries(pawl_store PUBLIC pawl_cell_core pawl_net ${LEVELDB_LIBRARY})

pkg_check_modules(microhttpd REQUIRED libmicrohttpd)
pkg_check_modules(systemd REQUIRED libsystemd)
file(GLOB shell_sources CONFIGURE_DEPENDS shell/*.c)
list(REMOVE_ITEM shell_sources ${store_sources})
add_library(pawl_shell OBJECT ${shell_sources})
# Headers only: shell/on_demand.h loads these two libraries when they are needed.
target_include_directories(pawl_shell PRIVATE ${microhttpd_INCLUDE_DIRS} ${systemd_INCLUDE_DIRS})
target_link_libraries(pawl_shell PUBLIC pawl_store ${CMAKE_DL_LIBS})
add_executable(pawld)
target_link_libraries(pawld PRIVATE pawl_shell)
