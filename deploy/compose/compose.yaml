# Three pds, three kvnodes and two sqlnodes on one machine. See docs/operations.md.
# Each node advertises its host name, so containers may get new addresses at any time.

x-container: &container
  build:
    context: ../..
    dockerfile: deploy/compose/Dockerfile
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *container
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    secrets:
      condition: service_completed_successfully

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 60s

x-secrets: &secrets secrets:/etc/shoal/secrets:ro

x-pd: &pd
  <<: *node
  entrypoint:
    - shoal-pd
    - --data=/var/lib/shoal
    - --listen=0.0.0.0:2379
    - --http=0.0.0.0:8379
    - --dashboard-password-file=/etc/shoal/secrets/dashboard-password
    - --tls-dir=/etc/shoal/secrets/tls
  healthcheck:
    <<: *health
    test: [CMD, curl, --silent, --fail-with-body, --noproxy, "*", "http://127.0.0.1:8379/health"]

x-kvnode: &kvnode
  <<: *node
  entrypoint:
    - shoal-kvnode
    - --data=/var/lib/shoal
    - --listen=0.0.0.0:20160
    - --http=0.0.0.0:8160
    - --pd=pd1:2379,pd2:2379,pd3:2379
    - --tls-dir=/etc/shoal/secrets/tls
  healthcheck:
    <<: *health
    test: [CMD, curl, --silent, --fail-with-body, --noproxy, "*", "http://127.0.0.1:8160/health"]

x-sqlnode: &sqlnode
  <<: *node
  entrypoint:
    - shoal-sqlnode
    - --listen=0.0.0.0:4000
    - --http=0.0.0.0:8040
    - --pd=pd1:2379,pd2:2379,pd3:2379
    - --tls-dir=/etc/shoal/secrets/tls
    - --root-password-file=/etc/shoal/secrets/root-password
  # Large sorts and joins spill there, since the root is read-only.
  environment: {TMPDIR: /var/lib/shoal}
  healthcheck:
    <<: *health
    test: [CMD, curl, --silent, --fail-with-body, --noproxy, "*", "http://127.0.0.1:8040/health"]

services:
  # Makes the certificates and random passwords on the first start, and then exits.
  secrets:
    <<: *container
    entrypoint: [shoal, secrets, --dir=/etc/shoal/secrets]
    network_mode: none
    volumes: ["secrets:/etc/shoal/secrets"]

  # A pd that has lost its volume comes back with --join in place of --members.
  pd1:
    <<: *pd
    hostname: pd1
    command: ["--members=pd1:2379,pd2:2379,pd3:2379"]
    volumes: [*secrets, "pd1:/var/lib/shoal"]
    ports: ["127.0.0.1:8379:8379"]
  pd2:
    <<: *pd
    hostname: pd2
    command: ["--members=pd1:2379,pd2:2379,pd3:2379"]
    volumes: [*secrets, "pd2:/var/lib/shoal"]
    ports: ["127.0.0.1:8380:8379"]
  pd3:
    <<: *pd
    hostname: pd3
    command: ["--members=pd1:2379,pd2:2379,pd3:2379"]
    volumes: [*secrets, "pd3:/var/lib/shoal"]
    ports: ["127.0.0.1:8381:8379"]

  kvnode1:
    <<: *kvnode
    hostname: kvnode1
    volumes: [*secrets, "kvnode1:/var/lib/shoal"]
  kvnode2:
    <<: *kvnode
    hostname: kvnode2
    volumes: [*secrets, "kvnode2:/var/lib/shoal"]
  kvnode3:
    <<: *kvnode
    hostname: kvnode3
    volumes: [*secrets, "kvnode3:/var/lib/shoal"]

  sqlnode1:
    <<: *sqlnode
    hostname: sqlnode1
    volumes: [*secrets, "sqlnode1:/var/lib/shoal"]
    ports: ["127.0.0.1:4000:4000"]
  sqlnode2:
    <<: *sqlnode
    hostname: sqlnode2
    volumes: [*secrets, "sqlnode2:/var/lib/shoal"]
    ports: ["127.0.0.1:4001:4000"]

volumes:
  secrets:
  pd1:
  pd2:
  pd3:
  kvnode1:
  kvnode2:
  kvnode3:
  sqlnode1:
  sqlnode2:
