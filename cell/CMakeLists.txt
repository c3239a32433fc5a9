pawl_part(pawl_cell_core core pawl_paxos pawl_sessions pawl_handles)
file(GLOB core_parts CONFIGURE_DEPENDS core/*/*.c)
target_sources(pawl_cell_core PRIVATE ${core_parts})

file(GLOB store_sources CONFIGURE_DEPENDS shell/store*.c)
add_library(pawl_store STATIC ${store_sources})
target_link_libraries(pawl_store PUBLIC pawl_cell_core pawl_net ${LEVELDB_LIBRARY})

pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
file(GLOB shell_sources CONFIGURE_DEPENDS shell/*.c)
list(REMOVE_ITEM shell_sources ${store_sources})
add_executable(pawld ${shell_sources})
target_link_libraries(pawld PRIVATE pawl_store PkgConfig::microhttpd PkgConfig::systemd)
