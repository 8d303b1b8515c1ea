name: platform
description: Reads the network, and gives the apps a cluster and a database
runtime: yaml

resources:
  network:
    type: pulumi:pulumi:StackReference
    properties: { name: "organization/network/${pulumi.stack}" }
  cloud:
    type: plumb:Directory
    properties: { path: "../cloud/${pulumi.stack}/platform" }
  cluster:
    type: plumb:RandomId
    properties:
      byteLength: 4
      keepers: { vpc: "${network.outputs[\"vpcId\"]}" }
  registry:
    type: plumb:File
    properties:
      path: ${cloud.path}/registry.json
      content: { fn::toJSON: { region: "${network.outputs[\"region\"]}" } }
  db-password:
    type: plumb:RandomPassword
    properties: { length: 24 }

outputs:
  clusterId: ${cluster.result}
  databasePassword: ${db-password.result}
