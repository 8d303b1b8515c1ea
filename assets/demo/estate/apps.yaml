name: apps
description: Reads the network and the platform
runtime: yaml

config:
  replicas: { type: integer, default: 1 }

resources:
  network:
    type: pulumi:pulumi:StackReference
    properties: { name: "organization/network/${pulumi.stack}" }
  platform:
    type: pulumi:pulumi:StackReference
    properties: { name: "organization/platform/${pulumi.stack}" }
  cloud:
    type: plumb:Directory
    properties: { path: "../cloud/${pulumi.stack}/apps" }
  web:
    type: plumb:File
    properties:
      path: ${cloud.path}/web.yaml
      content: |
        cluster: ${platform.outputs["clusterId"]}
        replicas: ${replicas}
  dns:
    type: plumb:File
    properties:
      path: ${cloud.path}/dns.yaml
      content: |
        name: www.${network.outputs["domain"]}
        ttl: 300
  worker:
    type: plumb:File
    properties:
      path: ${cloud.path}/worker.env
      content: DATABASE_PASSWORD=${platform.outputs["databasePassword"]}
