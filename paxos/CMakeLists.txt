pawl_part(pawl_paxos . pawl_wire)
