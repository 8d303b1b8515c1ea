//! The vocabulary that every other module shares: values, resources, snapshots, steps and events.
//!
//! Nothing here does I/O.

pub(crate) mod advice;
mod amendment;
mod answer;
mod basis;
mod compact;
mod config;
mod durations;
mod error;
mod event;
mod go;
mod instances;
mod name_map;
mod options;
mod package;
mod path;
mod plan;
mod rename;
mod resource;
mod risk;
mod run_info;
mod run_spec;
mod run_state;
mod scrub;
mod secret;
mod snapshot;
mod steering;
mod step;
mod step_dependencies;
mod summary;
mod text;
mod upstream;
mod urn;
mod value;
mod value_json;
mod vanished;

pub use amendment::Amendment;
pub use answer::{Answer, ApprovalRequest, Counted, Signer};
pub use config::{Config, ConfigValue};
pub use error::{Error, ErrorKind, Result};
pub use event::{
    DebugTarget, Diagnostic, Enforcement, Event, FailureKind, Finding, HoldReason, LogRecord,
    Operation, PERMALINK, Progress, Severity, Violation, Wait,
};
pub use name_map::NameMap;
pub use options::{Alias, AliasParent, AliasSpec, HookBindings, ResourceOptions, Timeouts};
pub use package::{PackageSpec, Parameterization};
pub use path::{PropertyPath, Segment};
pub use plan::{Approval, Plan};
pub use rename::Rename;
pub use resource::{ProviderRef, Resource, StackFrame};
pub use risk::{Risk, RiskKind};
pub use run_info::{RunInfo, RunStatus};
pub use run_spec::{ImportSpec, Options, PendingCreates, PolicyPack};
pub use run_state::{Hold, Interval, Messages, RunState, Status, StepState, Timeline};
pub use secret::Secret;
pub use snapshot::{Fault, Manifest, PendingKind, PendingOperation, SecretsProvider, Snapshot};
pub use steering::{Cancel, Confirm, Decision, Pace, RunCommand};
pub use step::{
    Action, ChangeKind, Drift, NotApplied, Op, PropertyChange, Reason, ReplaceOrder, Seed, Step,
    StepKey,
};
pub use summary::{RunResult, Summary};
pub use upstream::Reader;
pub use urn::{StackIdentity, Urn};
pub use value::{
    Archive, ArchiveSource, Asset, AssetSource, OutputValue, PropertyMap, Reference, Value,
};

pub(crate) use advice::shell_word;
pub(crate) use amendment::{changed_keys, drops_a_dependency};
pub(crate) use basis::{Basis, PinnedPack, Settings, outdated};
pub(crate) use durations::{Call, Durations};
pub(crate) use error::Context;
pub(crate) use event::{BySeverity, EventSink};
pub(crate) use go::{go_bool, go_json, is_truthy, or_default};
pub(crate) use instances::{Change, Instance, InstanceId, Instances, Layout, OperationId};
pub(crate) use plan::Followers;
pub(crate) use run_info::is_run_id;
pub(crate) use run_state::subject;
pub(crate) use scrub::{Scrubber, StreamScrubber};
pub(crate) use secret::{DEEPEST_JSON, HoldsSecrets, MASK};
pub(crate) use step_dependencies::StepDependencies;
pub(crate) use text::{printable, printable_json};
pub(crate) use upstream::{Baseline, ConfigCause, OutputCause, Stranded};
pub(crate) use urn::{PROVIDER_TYPE_PREFIX, ROOT_STACK_TYPE, STACK_REFERENCE, check_name, is_name};
pub(crate) use value::same_properties;
pub(crate) use value_json::{UNKNOWN, tag};
pub(crate) use vanished::Vanished;

/// The Pulumi release whose behaviour and formats plumb follows.
pub const PULUMI_VERSION: &str = "3.260.0";
