//! A private key holds its public half, which must not count as a copy of the secret.

use super::yaml_project;

#[test]
fn public_keys_and_certificates_stay_public_and_a_copy_of_a_private_key_does_not() {
    let mut resources = String::new();
    let mut outputs = String::new();
    for name in ["RSA", "ED25519", "P224", "P256", "P384", "P521"] {
        let algorithm =
            if name.starts_with('P') { format!("ECDSA, ecdsaCurve: {name}") } else { name.into() };
        let key = format!("'${{key{name}.privateKeyPem}}'");
        let terms = "validityPeriodHours: 1, allowedUses: [cert_signing]";
        resources += &format!(
            "
  key{name}: {{type: tls:PrivateKey, properties: {{algorithm: {algorithm}}}}}
  ca{name}:
    type: tls:SelfSignedCert
    properties: {{privateKeyPem: {key}, isCaCertificate: true, {terms},
      subjects: [{{commonName: ca.test}}]}}
  request{name}: {{type: tls:CertRequest, properties: {{privateKeyPem: {key}}}}}
  leaf{name}:
    type: tls:LocallySignedCert
    properties: {{caPrivateKeyPem: {key}, caCertPem: '${{ca{name}.certPem}}', {terms},
      certRequestPem: '${{request{name}.certRequestPem}}'}}
  bundle{name}:
    type: pulumi:index:Stash
    properties: {{input: {{fn::secret: [{key}, '${{leaf{name}.certPem}}']}}}}"
        );
        outputs += &format!(
            "
  public{name}: ['${{key{name}.publicKeyPem}}', '${{key{name}.publicKeyOpenssh}}',
    {{fn::toBase64: '${{leaf{name}.certPem}}'}}]"
        );
    }
    let program = |more: &str| format!("resources:{resources}{more}\noutputs:{outputs}");
    let Some(sandbox) = yaml_project(&["tls"], &program("")) else { return };
    sandbox.up().success().never_says("unmarked-secret").never_says("[secret]");
    let state = sandbox.state();
    for record in state["resources"].as_array().unwrap() {
        for (key, value) in record["outputs"].as_object().into_iter().flatten() {
            let is_private = key.contains("rivateKey") || record["type"] == "pulumi:index:Stash";
            assert_eq!(value["ciphertext"].is_string(), is_private, "{key} of {}", record["urn"]);
        }
    }

    let copy = "
  copy:
    type: pulumi:index:Stash
    properties: {input: {fn::unsecret: 'key: ${keyP256.privateKeyPem}'}}";
    sandbox.write("Main.yaml", program(copy));
    sandbox.up().success().stdout_has("unmarked-secret");
    assert!(sandbox.resource("copy")["inputs"]["input"]["ciphertext"].is_string());
}
