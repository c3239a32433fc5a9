# Five replicas on one host, for trying Pawl. docs/operate/containers.md has the commands.
name: pawl

x-locked-down: &locked-down
  image: ${PAWL_IMAGE:-pawl}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-replica: &replica
  <<: *locked-down
  restart: unless-stopped

x-settings: &settings
  PAWLD_MEMBERS: pawl-1:7400,pawl-2:7400,pawl-3:7400,pawl-4:7400,pawl-5:7400
  PAWLD_ADMIN: operator
  PAWLD_CELL: ${PAWL_CELL:-}
  PAWLD_DATA: /var/lib/pawl/data
  PAWLD_AUTHORITY: external
  PAWLD_CA: /etc/pawl/ca.crt
  PAWLD_CERTIFICATE: /etc/pawl/client.crt
  PAWLD_KEY: /etc/pawl/client.key
  PAWLD_LISTEN: ":7400"
  PAWLD_METRICS: ":7480"

# Only the replicas' own folder: they have no use for the CA's key.
x-certificates: &certificates
  type: volume
  source: certificates
  target: /etc/pawl
  read_only: true
  volume: {subpath: cell/replicas}

services:
  pawl-1:
    <<: *replica
    environment: {<<: *settings, PAWLD_ADDRESS: "pawl-1:7400"}
    volumes: [*certificates, "pawl-1:/var/lib/pawl"]
  pawl-2:
    <<: *replica
    environment: {<<: *settings, PAWLD_ADDRESS: "pawl-2:7400"}
    volumes: [*certificates, "pawl-2:/var/lib/pawl"]
  pawl-3:
    <<: *replica
    environment: {<<: *settings, PAWLD_ADDRESS: "pawl-3:7400"}
    volumes: [*certificates, "pawl-3:/var/lib/pawl"]
  pawl-4:
    <<: *replica
    environment: {<<: *settings, PAWLD_ADDRESS: "pawl-4:7400"}
    volumes: [*certificates, "pawl-4:/var/lib/pawl"]
  pawl-5:
    <<: *replica
    environment: {<<: *settings, PAWLD_ADDRESS: "pawl-5:7400"}
    volumes: [*certificates, "pawl-5:/var/lib/pawl"]

  # The command, as the administrator: docker compose run --rm pawl status
  pawl:
    <<: *locked-down
    profiles: [command]
    entrypoint: [/usr/local/bin/pawl]
    environment: {PAWL_CONFIG: /etc/pawl/cell/client.conf}
    volumes: ["certificates:/etc/pawl"]

volumes:
  certificates:
  pawl-1:
  pawl-2:
  pawl-3:
  pawl-4:
  pawl-5:
