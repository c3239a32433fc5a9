# install_manual(SOURCE DESTINATION) runs at install time. It copies the manual, and replaces each
# link that leaves it with the place to look, since no source tree lies beside the copy.
function(install_manual source destination)
  get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
  cmake_path(ABSOLUTE_PATH destination BASE_DIRECTORY "${prefix}")
  file(INSTALL "${source}/" DESTINATION "${destination}")
  set(CMAKE_INSTALL_MANIFEST_FILES "${CMAKE_INSTALL_MANIFEST_FILES}" PARENT_SCOPE)

  file(GLOB_RECURSE pages RELATIVE "${source}" "${source}/*.md")
  foreach(page IN LISTS pages)
    file(READ "${source}/${page}" text)
    set(link "\\[([^][]*)\\]\\(\\.\\./")
    if(page MATCHES "/")
      string(APPEND link "\\.\\./")
    endif()
    string(REGEX REPLACE "${link}client/examples/?([^)]*)\\)"
      "\\1 (in `share/doc/libpawl-dev/examples/\\2`)" text "${text}")
    string(REGEX REPLACE "${link}(client|common/api)/include/?([^)]*)\\)"
      "\\1 (in `include/\\3`)" text "${text}")
    string(REGEX REPLACE "${link}([^)#]*)[^)]*\\)" "\\1 (`\\2` in Pawl's source)" text "${text}")
    file(WRITE "$ENV{DESTDIR}${destination}/${page}" "${text}")
  endforeach()
endfunction()
