pawl_part(pawl_cell_core core pawl_paxos pawl_sessions pawl_handles)
pawl_part(pawl_store store pawl_cell_core pawl_net ${LEVELDB_LIBRARY})

pkg_check_modules(microhttpd REQUIRED libmicrohttpd)
pkg_check_modules(systemd REQUIRED libsystemd)
file(GLOB daemon_sources CONFIGURE_DEPENDS daemon/*.c)
add_executable(pawld ${daemon_sources})
# Headers only: daemon/on_demand.h loads these two libraries when they are needed.
target_include_directories(pawld PRIVATE ${microhttpd_INCLUDE_DIRS} ${systemd_INCLUDE_DIRS})
target_link_libraries(pawld PRIVATE pawl_store ${CMAKE_DL_LIBS})
