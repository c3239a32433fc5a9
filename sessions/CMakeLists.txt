pawl_part(pawl_sessions . pawl_wire)
