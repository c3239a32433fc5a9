# The Debian packages, which tools/package builds.

# debian_package(COMPONENT NAME SECTION DESCRIPTION)
macro(debian_package component name section description)
  string(TOUPPER ${component} upper)
  list(APPEND CPACK_COMPONENTS_ALL ${component})
  set(CPACK_DEBIAN_${upper}_PACKAGE_NAME ${name})
  set(CPACK_DEBIAN_${upper}_PACKAGE_SECTION ${section})
  set(CPACK_DEBIAN_${upper}_DESCRIPTION ${description})
  if(NOT ${component} STREQUAL client)
    install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${share}/doc/${name} RENAME copyright
      COMPONENT ${component} EXCLUDE_FROM_ALL)
  endif()
endmacro()

debian_package(client pawl admin "The pawl command, the benchmark and the manual.")
debian_package(server pawld admin "The replica, with its systemd unit and alert rules.")
debian_package(gateway pawl-gateway admin "The console and the gateways for HTTP and ZooKeeper, with their systemd units.")
debian_package(library libpawl1 libs "The client library.")
debian_package(development libpawl-dev libdevel "The client library's headers, examples and package files.")
debian_package(python python3-pawl python "The Python client.")

# passwd has useradd.
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS "passwd")
set(CPACK_DEBIAN_SERVER_PACKAGE_RECOMMENDS pawl)
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_LIST_DIR}/postinst ${CMAKE_CURRENT_LIST_DIR}/prerm)
set(CPACK_DEBIAN_GATEWAY_PACKAGE_DEPENDS "passwd")
set(CPACK_DEBIAN_GATEWAY_PACKAGE_RECOMMENDS pawl)
set(CPACK_DEBIAN_GATEWAY_PACKAGE_CONTROL_EXTRA
  ${CMAKE_CURRENT_LIST_DIR}/gateway/postinst ${CMAKE_CURRENT_LIST_DIR}/gateway/prerm)
set(CPACK_DEBIAN_CLIENT_PACKAGE_SUGGESTS pawld)
# For pawl ui.
set(CPACK_DEBIAN_CLIENT_PACKAGE_RECOMMENDS pawl-gateway)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "libpawl1 (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_PYTHON_PACKAGE_DEPENDS "python3 (>= 3.10), libpawl1 (>= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_PYTHON_PACKAGE_ARCHITECTURE all)
set(CPACK_DEBIAN_PYTHON_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/python/prerm)

# Only the Debian package has these. Anywhere else, pip knows where Python wants them.
set(python ${PROJECT_SOURCE_DIR}/client/python)
set(modules lib/python3/dist-packages)
install(DIRECTORY ${python}/pawl DESTINATION ${modules} COMPONENT python EXCLUDE_FROM_ALL
  PATTERN __pycache__ EXCLUDE)
install(FILES ${python}/pytest_pawl.py DESTINATION ${modules} COMPONENT python EXCLUDE_FROM_ALL)
file(WRITE ${made}/METADATA "Metadata-Version: 2.1\nName: pawl\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${made}/entry_points.txt "[pytest11]\npytest_pawl = pytest_pawl\n")
install(FILES ${made}/METADATA ${made}/entry_points.txt
  DESTINATION ${modules}/pawl-${PROJECT_VERSION}.dist-info COMPONENT python EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Pawl project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Pawl, a replicated lock service")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
