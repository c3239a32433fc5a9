pawl_part(pawl_gateway_tasks tasks pawl_base)
pawl_part(pawl_http_core http/core pawl_gateway_tasks pawl_client_json)
pawl_part(pawl_zookeeper_wire zookeeper/wire pawl_api)
pawl_part(pawl_zookeeper_core zookeeper/core pawl_zookeeper_wire pawl_gateway_tasks pawl_client_core)

file(GLOB gateway_sources CONFIGURE_DEPENDS *.c frame/*.c zookeeper/*.c zookeeper/import/*.c)
add_executable(pawl-gateway ${gateway_sources})
target_link_libraries(pawl-gateway PRIVATE pawl_zookeeper_core pawl_client_loop pawl_command
  pawl_service PkgConfig::jansson)
