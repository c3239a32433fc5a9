file(GLOB command_sources CONFIGURE_DEPENDS pawl/*.c pawl/*/*.c)
add_executable(pawl ${command_sources})
target_link_libraries(pawl PRIVATE pawl_static pawl_command pawl_net pawl_wire PkgConfig::jansson OpenSSL::Crypto)

add_subdirectory(bench)
add_subdirectory(packaging)
