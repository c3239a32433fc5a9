pawl_part(pawl_cell_core core pawl_paxos pawl_sessions pawl_handles)
pawl_part(pawl_store store pawl_cell_core pawl_net ${LEVELDB_LIBRARY})

file(GLOB daemon_sources CONFIGURE_DEPENDS daemon/*.c)
add_executable(pawld ${daemon_sources})
target_link_libraries(pawld PRIVATE pawl_store pawl_service)
