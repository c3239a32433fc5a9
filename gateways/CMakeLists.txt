pawl_part(pawl_zookeeper_wire zookeeper/wire pawl_api)
