//! `Pulumi.yaml` and stack config.
