# What `cmake --install` puts where. Each component is one Debian package.
include(CMakePackageConfigHelpers)

set(made ${CMAKE_CURRENT_BINARY_DIR})
set(docs ${PROJECT_SOURCE_DIR}/docs)
set(share ${CMAKE_INSTALL_DATADIR})

# manual_page(PAGE COMPONENT SUMMARY SOURCE): SOURCE is a page of docs/, or a program with --help.
function(manual_page page component summary source)
  string(REGEX MATCH "^(.*)\\.([0-9])$" _ ${page})
  set(section ${CMAKE_MATCH_2})
  set(convert awk -f ${CMAKE_CURRENT_SOURCE_DIR}/manual.awk -v name=${CMAKE_MATCH_1}
    -v section=${section} -v summary=${summary} -v release=${PROJECT_VERSION})
  if(source MATCHES "^pawl(-gateway)?$")
    set(command ${source} manual)
  elseif(TARGET ${source})
    set(command ${source} --help > ${page}.txt && ${convert} -v verbatim=1 ${page}.txt)
  else()
    set(command ${convert} ${source})
  endif()
  add_custom_command(OUTPUT ${page} COMMAND ${command} > ${page} DEPENDS ${source} manual.awk VERBATIM)
  add_custom_target(manual-${page} ALL DEPENDS ${page})
  install(FILES ${made}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

# The unit names its program by its full path, which is known only once the prefix is.
function(systemd_unit name executable component)
  string(CONFIGURE [[
    set(program "@CMAKE_INSTALL_BINDIR@/@executable@")
    get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    cmake_path(ABSOLUTE_PATH program BASE_DIRECTORY "${prefix}")
    string(REPLACE "%" "%%" program "${program}")
    file(READ "@CMAKE_CURRENT_SOURCE_DIR@/@name@.service" unit)
    string(REPLACE "ExecStart=@executable@" "ExecStart=\"${program}\"" unit "${unit}")
    set(folder "${prefix}/lib/systemd/system")
    file(INSTALL "@CMAKE_CURRENT_SOURCE_DIR@/@name@.service" DESTINATION "${folder}")
    file(WRITE "$ENV{DESTDIR}${folder}/@name@.service" "${unit}")
  ]] install_unit @ONLY)
  install(CODE "${install_unit}" COMPONENT ${component})
endfunction()

set(PAWL_ZSH_FOLDER site-functions CACHE STRING "Where under share/zsh the completion goes")
function(shell_completion name component)
  install(FILES completion.bash DESTINATION ${share}/bash-completion/completions RENAME ${name}
    COMPONENT ${component})
  install(FILES completion.zsh DESTINATION ${share}/zsh/${PAWL_ZSH_FOLDER} RENAME _${name}
    COMPONENT ${component})
endfunction()

# The client host.
install(TARGETS pawl pawl-bench COMPONENT client)
manual_page(pawl.1 client "the command" pawl)
manual_page(pawl-bench.1 client "measure a Pawl cell" pawl-bench)
manual_page(pawl-client.conf.5 client "the config files of Pawl" ${docs}/operate/configuration.md)
shell_completion(pawl client)
install(SCRIPT install_manual.cmake CODE "install_manual([[${docs}]] [[${share}/doc/pawl]])" COMPONENT client)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${share}/doc/pawl RENAME copyright COMPONENT client)

# The replica's host.
install(TARGETS pawld COMPONENT server)
manual_page(pawld.8 server "a replica of a Pawl cell" pawld)
manual_page(pawld.conf.5 server "the config files of Pawl" ${docs}/operate/configuration.md)
install(FILES alerts.yml DESTINATION ${share}/pawl COMPONENT server)
systemd_unit(pawld pawld server)

# A gateway's host.
install(TARGETS pawl-gateway COMPONENT gateway)
manual_page(pawl-gateway.8 gateway "the gateways" pawl-gateway)
shell_completion(pawl-gateway gateway)
systemd_unit(pawl-gateway pawl-gateway gateway)
systemd_unit(pawl-gateway-http pawl-gateway gateway)

# The library. Both package files find the prefix from where they lie, so it can be moved.
install(TARGETS pawl_shared EXPORT pawl
  LIBRARY COMPONENT library NAMELINK_COMPONENT development
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/include/ ${PROJECT_SOURCE_DIR}/common/api/include/
  TYPE INCLUDE COMPONENT development)
manual_page(libpawl.3 development "the C library of Pawl" ${docs}/use/library.md)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/client/examples DESTINATION ${share}/doc/libpawl-dev
  COMPONENT development)

set_target_properties(pawl_shared PROPERTIES EXPORT_NAME pawl)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pawl)
install(EXPORT pawl NAMESPACE pawl:: FILE pawlConfig.cmake DESTINATION ${cmake_folder} COMPONENT development)
write_basic_package_version_file(pawlConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${made}/pawlConfigVersion.cmake DESTINATION ${cmake_folder} COMPONENT development)

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(pawl.pc.in pawl.pc @ONLY)
install(FILES ${made}/pawl.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

include(debian/packages.cmake)
