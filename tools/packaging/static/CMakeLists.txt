# What PAWL_STATIC builds and installs: the programs, each with every library inside it.
add_library(pawl_no_plugins OBJECT no_plugins.c)
foreach(program pawl pawld pawl-gateway pawl-bench)
  target_sources(${program} PRIVATE $<TARGET_OBJECTS:pawl_no_plugins>)
  target_link_options(${program} PRIVATE -static-pie)
  install(TARGETS ${program})
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE BIN)
set_target_properties(pawl_shared pawl-slow PROPERTIES EXCLUDE_FROM_ALL ON)

# See no_gnutls.c.
execute_process(COMMAND ${CMAKE_NM} --undefined-only ${MICROHTTPD_LIBRARY} OUTPUT_VARIABLE undefined
  ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "gnutls_[a-z0-9_]+" references "${undefined}")
list(FILTER references EXCLUDE REGEX "^gnutls_global_(de)?init$")
list(TRANSFORM references REPLACE ".+" "LINKER:--defsym=\\0=gnutls_absent")
add_library(pawl_no_gnutls OBJECT no_gnutls.c)
target_sources(pawl-gateway PRIVATE $<TARGET_OBJECTS:pawl_no_gnutls>)
target_link_options(pawl-gateway PRIVATE ${references})
