//! The Pulumi Cloud API client.
