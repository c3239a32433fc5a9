# What PAWL_STATIC builds and installs: the programs, each with every library inside it.
add_library(pawl_no_plugins OBJECT no_plugins.c)
foreach(program pawl pawld pawl-gateway pawl-bench)
  target_sources(${program} PRIVATE $<TARGET_OBJECTS:pawl_no_plugins>)
  target_link_options(${program} PRIVATE -static-pie)
  install(TARGETS ${program})
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE BIN)
set_target_properties(pawl_shared pawl-slow PROPERTIES EXCLUDE_FROM_ALL ON)
