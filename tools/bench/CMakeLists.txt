file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(pawl-bench ${sources})
target_link_libraries(pawl-bench PRIVATE pawl_static pawl_base PkgConfig::jansson Threads::Threads)

add_library(pawl-slow MODULE slow/slow.c)
target_link_libraries(pawl-slow PRIVATE Threads::Threads)
