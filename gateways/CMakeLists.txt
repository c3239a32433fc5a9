pawl_part(pawl_gateway_tasks tasks pawl_base)
pawl_part(pawl_http_core http/core pawl_gateway_tasks pawl_client_json)
pawl_part(pawl_zookeeper_wire zookeeper/wire pawl_api)
pawl_part(pawl_zookeeper_core zookeeper/core pawl_zookeeper_wire pawl_gateway_tasks pawl_client_core)

pawl_part(pawl_http_shell http/shell pawl_http_core pawl_service ${MICROHTTPD_LIBRARY})
file(GLOB_RECURSE console_files CONFIGURE_DEPENDS http/console/*)
set(embed ${CMAKE_CURRENT_SOURCE_DIR}/http/shell/embed.cmake)
add_custom_command(OUTPUT compiled_pages.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=compiled_pages.c -P ${embed}
  DEPENDS ${embed} ${console_files} http/openapi.json http/shell/sign-in.html VERBATIM)
target_sources(pawl_http_shell PRIVATE compiled_pages.c)

file(GLOB gateway_sources CONFIGURE_DEPENDS *.c frame/*.c http/*.c zookeeper/*.c zookeeper/import/*.c)
add_executable(pawl-gateway ${gateway_sources})
target_link_libraries(pawl-gateway PRIVATE pawl_http_shell pawl_zookeeper_core pawl_client_loop
  pawl_command pawl_service PkgConfig::jansson)
