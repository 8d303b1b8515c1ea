name: shop
description: A small shop whose "cloud" is a folder of real files
runtime: yaml

config:
  domain: { type: string, default: shop.example }
  paymentsKey: { type: string, secret: true }

variables:
  release: 2.3.0
  databaseZone: eu-1a

resources:
  cloud:
    type: plumb:Directory
    properties: { path: cloud }

  # The network
  network:
    type: plumb:Directory
    properties: { path: "${cloud.path}/network" }
  vpc:
    type: plumb:File
    options: { parent: "${network}" }
    properties:
      path: ${network.path}/vpc.json
      content: { fn::toJSON: { cidr: 10.0.0.0/16, dnsHostnames: true } }
  public-subnet:
    type: plumb:File
    options: { parent: "${network}" }
    properties:
      path: ${network.path}/public-eu-1a.json
      content: { fn::toJSON: { vpc: "${vpc.id}", cidr: 10.0.1.0/24, public: true } }
  private-subnet:
    type: plumb:File
    options: { parent: "${network}" }
    properties:
      path: ${network.path}/private-${databaseZone}.json
      content: { fn::toJSON: { vpc: "${vpc.id}", cidr: 10.0.2.0/24, public: false } }
  firewall:
    type: plumb:File
    options: { parent: "${network}" }
    properties:
      path: ${network.path}/firewall.yaml
      content: |
        vpc: ${vpc.id}
        ingress:
          - { port: 443, from: anywhere }
          - { port: 22, from: 10.0.0.0/16 }

  # What holds data
  data:
    type: plumb:Directory
    properties: { path: "${cloud.path}/data" }
  db-password:
    type: plumb:RandomPassword
    options: { parent: "${data}" }
    properties: { length: 24 }
  db-suffix:
    type: plumb:RandomId
    options: { parent: "${data}" }
    properties:
      byteLength: 3
      keepers: { subnet: "${private-subnet.id}" }
  database:
    type: plumb:File
    options: { parent: "${data}" }
    properties:
      path: ${data.path}/orders-${db-suffix.result}.json
      content: { fn::toJSON: { engine: postgres, version: 17, storageGb: 100 } }
  migrations:
    type: plumb:Command
    options: { parent: "${data}" }
    properties:
      create: sleep 1; echo "applied 42 migrations to $DATABASE"
      environment: { DATABASE: "${database.id}" }
      triggers: ["${database.id}"]
  backups:
    type: plumb:File
    options: { parent: "${data}", protect: true }
    properties:
      path: ${data.path}/backups.json
      content: { fn::toJSON: { schedule: 0 3 * * *, keepDays: 30 } }
  uploads:
    type: plumb:Directory
    options: { parent: "${data}", protect: true }
    properties: { path: "${data.path}/uploads" }
  uploads-policy:
    type: plumb:File
    options: { parent: "${data}" }
    properties:
      path: ${data.path}/uploads-policy.json
      content:
        fn::toJSON:
          Version: "2012-10-17"
          Statement:
            - Sid: ApiReadsUploads
              Effect: Allow
              Principal: { Service: api.shop.example }
              Action: [s3:GetObject, s3:ListBucket]
              Resource: ${uploads.id}/*
            - Sid: OnlyOverTls
              Effect: Deny
              Principal: "*"
              Action: s3:*
              Condition: { Bool: { aws:SecureTransport: "false" } }

  # What runs
  services:
    type: plumb:Directory
    properties: { path: "${cloud.path}/services" }
  db-credentials:
    type: plumb:File
    options: { parent: "${services}" }
    properties:
      path: ${services.path}/db-credentials
      content: shop:${db-password.result}
  payments-key:
    type: plumb:File
    options: { parent: "${services}" }
    properties:
      path: ${services.path}/payments-key
      content: ${paymentsKey}
  api:
    type: plumb:File
    options: { parent: "${services}", dependsOn: ["${migrations}", "${uploads-policy}"] }
    properties:
      path: ${services.path}/api.yaml
      content: |
        image: shop/api:${release}
        replicas: 2
        database: ${database.path}
        mounts:
          - ${db-credentials.id}
          - ${payments-key.id}
  web:
    type: plumb:File
    options: { parent: "${services}" }
    properties:
      path: ${services.path}/web.yaml
      content: |
        image: shop/web:${release}
        replicas: 2
        backend: ${api.id}
        resources:
          cpu: 250m
          memory: 256Mi
  nightly-export:
    type: plumb:File
    options: { parent: "${services}" }
    properties:
      path: ${services.path}/nightly-export.cron
      content: |
        0 2 * * * export-orders --to ${uploads.id}

  # Who is woken up
  alarm-cpu:
    type: plumb:File
    properties: { path: "${cloud.path}/alarm-cpu.yaml", content: "notify: ops" }
  alarm-disk:
    type: plumb:File
    properties: { path: "${cloud.path}/alarm-disk.yaml", content: "notify: ops" }
  alarm-errors:
    type: plumb:File
    properties: { path: "${cloud.path}/alarm-errors.yaml", content: "notify: ops" }
  alarm-latency:
    type: plumb:File
    properties: { path: "${cloud.path}/alarm-latency.yaml", content: "notify: ops" }
  alarm-memory:
    type: plumb:File
    properties: { path: "${cloud.path}/alarm-memory.yaml", content: "notify: ops" }

  # The way in
  certificate-serial:
    type: plumb:RandomId
    properties: { byteLength: 8 }
  certificate:
    type: plumb:File
    properties:
      path: ${network.path}/certificate.json
      content: { fn::toJSON: { domain: "${domain}", serial: "${certificate-serial.result}" } }
  load-balancer:
    type: plumb:File
    properties:
      path: ${network.path}/load-balancer.json
      content:
        fn::toJSON:
          subnet: ${public-subnet.id}
          firewall: ${firewall.id}
          certificate: ${certificate.id}
          routes: { /: "${web.id}", /api: "${api.id}" }
  dns:
    type: plumb:File
    properties:
      path: ${network.path}/${domain}.zone
      content: |
        ${domain}. 300 IN CNAME ${load-balancer.id}
  cache-warmer:
    type: plumb:Command
    properties: { create: echo "loaded the catalogue into the cache" }
  smoke-test:
    type: plumb:Command
    options: { dependsOn: ["${dns}"] }
    properties:
      create: sleep 1; echo "release $RELEASE answers"
      environment: { RELEASE: "${release}" }

outputs:
  url: https://${domain}
  release: ${release}
  database: ${database.path}
  databasePassword: ${db-password.result}
  smokeTest: ${smoke-test.stdout}
