pawl_part(pawl_base base PkgConfig::inih PkgConfig::xxhash Threads::Threads)
pawl_part(pawl_wire wire pawl_base PkgConfig::msgpack)
target_include_directories(pawl_wire PUBLIC wire/include)
pawl_part(pawl_net net pawl_wire OpenSSL::SSL ${EV_ARCHIVE})
