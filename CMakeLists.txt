cmake_minimum_required(VERSION 3.20)
project(pawl VERSION 1.0.0 DESCRIPTION "A replicated lock service" LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(PAWL_WERROR "Treat warnings as errors" OFF)
option(PAWL_STATIC "Build only the programs, with every library inside them" OFF)
set(PAWL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE PAWL_RELEASE="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 -Wvla
                    -Wno-missing-field-initializers $<$<BOOL:${PAWL_WERROR}>:-Werror>)
if(PAWL_SANITIZE)
  add_compile_options(-fsanitize=${PAWL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PAWL_SANITIZE})
endif()

if(PAWL_STATIC)
  if(BUILD_TESTING OR PAWL_SANITIZE)
    message(FATAL_ERROR "PAWL_STATIC needs -DBUILD_TESTING=OFF, and goes with no sanitizer")
  endif()
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
pkg_search_module(msgpack REQUIRED IMPORTED_TARGET msgpack-c msgpack)
# Static, so that its allocations too can come from the client library's reserve.
find_library(MSGPACK_ARCHIVE NAMES libmsgpack-c.a libmsgpackc.a HINTS ${msgpack_LIBRARY_DIRS} REQUIRED)
set_target_properties(PkgConfig::msgpack PROPERTIES INTERFACE_LINK_LIBRARIES ${MSGPACK_ARCHIVE})
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
# The rest ship no usable package files. Debian's shared libev also exports libevent's names, which
# would replace libevent in a program that links libpawl; the static one stays hidden in libpawl.
find_library(EV_ARCHIVE libev.a REQUIRED)
find_library(LEVELDB_LIBRARY leveldb REQUIRED)
# Its package file would bring in all that GnuTLS needs.
find_library(MICROHTTPD_LIBRARY microhttpd REQUIRED)
if(PAWL_STATIC)
  find_library(SNAPPY_ARCHIVE snappy REQUIRED)
  list(APPEND LEVELDB_LIBRARY ${SNAPPY_ARCHIVE} stdc++ m)
endif()

# pawl_part(TARGET FOLDER [LIBRARY...]): a static library of the C files in and below FOLDER.
function(pawl_part target folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(${target} STATIC ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PUBLIC ${ARGN})
endfunction()

foreach(folder common paxos handles sessions cell client gateways tools)
  add_subdirectory(${folder})
endforeach()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
