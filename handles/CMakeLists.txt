pawl_part(pawl_handles . pawl_wire)
