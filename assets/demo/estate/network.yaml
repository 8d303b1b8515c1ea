name: network
description: The first of three stacks. Its outputs are what the others are built on
runtime: yaml

config:
  cidr: { type: string, default: 10.0.0.0/16 }
  domain: { type: string, default: shop.example }

resources:
  cloud:
    type: plumb:Directory
    properties: { path: "../cloud/${pulumi.stack}/network" }
  vpc:
    type: plumb:RandomId
    properties:
      byteLength: 4
      keepers: { cidr: "${cidr}" }
  routes:
    type: plumb:File
    properties:
      path: ${cloud.path}/routes.json
      content: { fn::toJSON: { cidr: "${cidr}", gateway: internet } }

outputs:
  vpcId: ${vpc.result}
  domain: ${domain}
  region: eu-central
